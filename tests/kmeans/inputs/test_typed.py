"""Files and frames whose columns have types, as other programs write them."""

from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from support import command
from tables import cut_small, read, read_data, write

from peermeans import InputError, KMeans, load
from peermeans.kmeans.inputs import binary


def test_parquet_with_tensors_and_wide_decimals(tmp_path):
    vectors = np.arange(6, dtype="f4").reshape(3, 2)
    columns = {
        "e": pa.FixedShapeTensorArray.from_numpy_ndarray(vectors),
        "price": pa.array([Decimal("1.25")] * 3, pa.decimal256(76, 38)),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    assert read(path, columns=("e", "price")).values.tolist() == [[0, 1, 1.25], [2, 3, 1.25], [4, 5, 1.25]]


@pytest.mark.parametrize(("dtype", "mark"), [("i2", -999), ("f2", -99.9), ("f4", -999.9), (">f8", -999.9)])
def test_a_number_may_mark_a_missing_cell(tmp_path, dtype, mark):
    cells, filled = np.array([[1, 2], [mark, 3], [5, 4]], dtype), [[1, 2], [3, 3], [5, 4]]
    assert read(write(tmp_path, cells), missing_values=(str(mark),)).values.tolist() == filled
    with h5py.File(path := tmp_path / "a.nc", "w") as file:
        file["x"] = cells
        file["x"].attrs["_FillValue"] = cells[1, :1]
    assert read(path).values.tolist() == filled


def test_the_marks_of_a_missing_cell_are_stored_with_the_model(tmp_path):
    table, result = write(tmp_path, "x,y\n0,0\n0,1\n9,-999\n9,n.d.\n9,8\n9,9\n"), tmp_path / "result.h5"
    assert command("fit", table, "-k", 2, "-o", result, "--missing-values", "-999,n.d.").returncode == 0
    assert command("predict", result, table, "-o", tmp_path / "labels.npy").returncode == 0
    model = load(result)
    assert np.load(tmp_path / "labels.npy").tolist() == model.labels_.tolist() == [0, 0, 1, 1, 1, 1]
    assert model.predict(pd.DataFrame({"x": [9.0], "y": [-999.0]})).tolist() == [1]


@pytest.mark.parametrize("peers", [1, 3])
def test_compressed_hdf5_is_unpacked_once(tmp_path, monkeypatch, peers):
    cut_small(monkeypatch)
    values, unpacked, unpack = np.random.default_rng(0).random((500, 3)), [], binary._Chunked.read
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(64, 3), compression="gzip")

    def counted(self, start, stop):
        unpacked.append(stop - start)
        return unpack(self, start, stop)

    monkeypatch.setattr(binary._Chunked, "read", counted)
    table = read(path, peers=peers)
    assert np.array_equal(table.values, values) and sum(unpacked) == len(values)
    assert table.dataset.fingerprint == read(write(tmp_path, values)).dataset.fingerprint


def test_a_frame_from_a_database_keeps_its_decimals():
    frame = pd.DataFrame({"name": ["a", "b", "c"], "price": [Decimal("1.5"), None, Decimal("2.5")]})
    assert read_data(frame).values.tolist() == [[1.5], [2], [2.5]]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_stray_word_in_a_frame_is_named(library):
    frame = library.DataFrame({"x": [1, 2, 3], "y": ["1", "oops", "3"], "zip": ["01", "02", "03"]})
    with pytest.raises(InputError, match=r"row 1 .*column 'y': 'oops'"):
        KMeans(2).fit(frame)
    assert read_data(frame, ignore=("y",)).names == ["x"]


def test_an_arrow_table_can_be_prepared():
    table = pa.table({"x": [0, 1, 10, 11], "kind": ["a", "a", "b", "b"]})
    assert KMeans(2, categorical="kind").fit(table).top_levels_ == {"kind": ["a", "b"]}


def test_a_large_and_nearly_empty_sparse_matrix_is_refused():
    with pytest.raises(InputError, match="TruncatedSVD"):
        KMeans(2).fit(sparse.eye_array(50_000, format="csr"))
