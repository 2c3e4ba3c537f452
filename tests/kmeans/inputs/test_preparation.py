"""Choosing columns, and what is done to their values."""

import pickle

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.preprocessing import StandardScaler
from tables import collect, cut_small, read, read_data, refusal, write

from peermeans import bsp
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs import InputOptions, Preparation, open_data, prepare, table_input
from peermeans.kmeans.inputs.categories import Category
from peermeans.kmeans.inputs.centers import read_centers, write_centers

PEOPLE = "CustomerID,age,town,Income (k$),w\n3,20,Oslo,10,1\n1,30,Rome,,2\n2,70,Oslo,40,1\n"


@pytest.mark.parametrize(
    ("name", "cells", "is_id"),
    [
        *((name, "3 1 2", True) for name in ("id", "user_id", "CustomerID", "Order No.", "", "Unnamed: 0", "index")),
        *((name, "1 2 3", False) for name in ("acid", "paid", "year", "Number of rooms", "price index")),
        ("id", "1 2 1", False),
        ("id", "1 2 2.5", False),
        ("id", "1152921504606846977 1152921504606846978 5", True),
        ("id", "1 C2 3", True),
    ],
)
def test_an_id_needs_its_name_and_distinct_whole_numbers(tmp_path, name, cells, is_id):
    path = write(tmp_path, f"{name},x\n" + "".join(f"{cell},0.5\n" for cell in cells.split()))
    assert len(read(path, peers=2).names) == 2 - is_id


def test_ids_are_compared_across_peers(tmp_path, monkeypatch):
    cut_small(monkeypatch)
    for ids in (np.arange(300), np.random.default_rng(0).permutation(300)):
        text = "id,x\n" + "".join(f"{number},1\n" for number in ids)
        assert read(write(tmp_path, text), peers=3).names == ["x"]
        assert read(write(tmp_path, text + f"{ids[0]},1\n"), peers=3).names == ["id", "x"]


def test_choosing_columns(tmp_path):
    path = write(tmp_path, PEOPLE)
    assert read(path).names == ["age", "Income (k$)", "w"]
    assert read(path, columns=("income (k$), AGE", "1")).names == ["Income (k$)", "age", "CustomerID"]
    assert read(path, ignore=("4-5",)).names == ["age"]
    assert "the closest is 'age'" in refusal(path, columns=("agee",))
    assert "line 2, column 'town': 'Oslo' is not a number" in refusal(path, columns=("town",))
    assert "only one of" in refusal(path, weights="w", ignore=("w",))
    array = write(tmp_path, np.array([[1, 2, 7], [3, 4, 9]], np.float32))
    table = read(array, weights="1", categorical=("3",), peers=2)
    assert (table.values.tolist(), table.weights.tolist()) == ([[2, 1, 0], [4, 0, 1]], [1, 3])


def test_missing_values_and_weights(tmp_path):
    path = write(tmp_path, PEOPLE)
    assert read(path).values[1, 1] == 25
    assert read(path, missing="drop").values[:, 0].tolist() == [20, 70]
    assert "line 3, column 'Income (k$)': the value is missing" in refusal(path, missing="error")
    assert "line 3, column 'Income (k$)': the weight is missing" in refusal(path, weights="4")
    assert read(path, weights="4", missing="drop").weights.tolist() == [10, 40]
    assert read(write(tmp_path, "x,w\n0,3\n4,1\n,1\n900,0\n"), weights="w").values[2] == 1
    assert "line 3, column 'w': the weight is -1" in refusal(write(tmp_path, "x,w\n0,3\n4,-1\n"), weights="w")
    assert "all weights are zero" in refusal(write(tmp_path, "x,w\n0,0\n"), weights="w")
    assert "leaves no row" in refusal(write(tmp_path, "x,y\n1,NA\nNA,1\n"), missing="drop")
    assert "'column_2' has no values" in refusal(write(tmp_path, np.array([[1, np.nan]])))


@pytest.mark.parametrize("missing", ["mean", "drop"])
@pytest.mark.parametrize("weighted", [False, True])
def test_statistics_have_the_same_bits_in_any_format_and_split(tmp_path, monkeypatch, missing, weighted):
    cut_small(monkeypatch)
    draw = np.random.default_rng(1)
    cells = np.column_stack([draw.normal(size=(333, 2)) + np.array([1.7e12, 0]), np.full(333, 0.1), draw.random(333)])
    cells[draw.random(333) < 0.2, 1] = cells[100:190, 0] = np.nan
    pl.DataFrame(cells).write_csv(tmp_path / "a.csv")
    pl.DataFrame(cells).write_parquet(tmp_path / "a.parquet")
    options = {"standardize": True, "missing": missing, "weights": "4" if weighted else None}
    first = read_data(cells, **options)
    sources = (write(tmp_path, cells), 7), (tmp_path / "a.csv", 4), (tmp_path / "a.parquet", 3)
    tables = [read(path, peers=peers, **options) for path, peers in sources]
    assert all(table.values.tobytes() == first.values.tobytes() for table in tables)
    assert len({table.dataset.fingerprint for table in tables}) == 1
    kept = cells[~np.isnan(cells).any(axis=1)] if missing == "drop" else cells
    shifted = kept[:, :2] - [1.7e12, 0]
    scaler = StandardScaler().fit(shifted, sample_weight=kept[:, 3] if weighted else None)
    np.testing.assert_allclose(first.preparation.means[:2], scaler.mean_ + np.array([1.7e12, 0]), rtol=1e-14)
    np.testing.assert_allclose(first.preparation.scales[:2], scaler.scale_, rtol=1e-6)
    assert not first.values[:, 2].any()
    assert first.dataset.kept.flags(0, 333).sum() == len(kept) == len(first.values)


def test_the_fingerprint_sees_every_change(tmp_path):
    cells = np.arange(1.0, 13).reshape(6, 2)
    changed = cells.copy()
    changed[5, 1] = np.nextafter(12, 13)
    tables = [read(write(tmp_path, array)) for array in (cells[::-1], changed, cells.reshape(4, 3), cells)]
    tables += [read(tmp_path / "table.npy", **option) for option in ({"standardize": True}, {"metric": "cosine"})]
    assert len({table.dataset.fingerprint for table in tables}) == len(tables)


def test_cosine_scales_rows_to_length_one(tmp_path):
    cells = np.array([[3, 4], [-3e-200, 4e-200], [3e90, 4e90], [0, 0]])
    path = write(tmp_path, cells)
    np.testing.assert_allclose(
        read(path, metric="cosine", missing="drop").values, [[0.6, 0.8], [-0.6, 0.8], [0.6, 0.8]]
    )
    assert "row 4: the row is all zeros" in refusal(path, metric="cosine", peers=2)
    wide = np.random.default_rng(0).normal(size=(5, 131)).astype(np.float32)
    unit = read_data(wide, metric="cosine").values
    np.testing.assert_allclose(unit, wide / np.linalg.norm(wide, axis=1, keepdims=True), rtol=1e-6)


def test_levels(tmp_path):
    text = "sign,code\n+,1\n-, 1.0\n-,e\u0301\n?,\u00e9\n-,1\n"
    table = read(write(tmp_path, text), categorical=("sign,code",), peers=2)
    assert [category.levels for category in table.preparation.categories] == [("-", "+"), ("1", "\u00e9")]
    assert table.values[[0, 3]].tolist() == [[0, 1, 1, 0], [0.75, 0.25, 0, 1]]


def test_many_levels_take_64_columns_and_stay_apart():
    category = Category.counted("c", dict.fromkeys(map(str, range(200_000)), 1))
    numbers = np.r_[0:64, np.random.default_rng(0).choice(np.arange(64, 200_000), 1500, replace=False)]
    category.encode(numbers.astype(float), vectors := np.empty((len(numbers), 64)))
    distances = (2 - 2 * vectors @ vectors.T)[np.triu_indices(len(numbers), 1)]
    assert np.array_equal(vectors[:64] @ vectors[:64].T, np.eye(64))
    assert (distances.min(), distances.max()) == (1, 3) and abs(distances.mean() - 2) < 0.05


def test_too_many_levels(tmp_path, monkeypatch):
    monkeypatch.setattr(table_input, "MOST_LEVELS", 2)
    assert "more than 2 levels" in refusal(write(tmp_path, "c\na\nb\nc\n"), categorical=("c",))


def test_the_most_frequent_levels_are_the_true_ones(monkeypatch):
    cut_small(monkeypatch)
    draw = np.random.default_rng(2)
    frame = pd.DataFrame({"many": draw.integers(150, size=900), "few": draw.choice(["a", "b", None], 900)})
    labels = draw.integers(5, size=900).astype(np.int32)

    def program(peer):
        with open_data(peer, frame, InputOptions(categorical=("many", "few"))) as dataset:
            return dataset.preparation, dataset.top_levels(peer, lambda start, stop: labels[start:stop], 6)

    preparation, top = bsp.run(program, bsp.Threads(3))[0]
    assert top[5].tolist() == [-1, -1]
    for cluster, numbers in enumerate(top[:5]):
        for category, number in zip(preparation.categories, numbers, strict=True):
            counts = frame[category.name][labels == cluster].dropna().astype(str).value_counts()
            assert counts[category.levels[number]] == counts.max()


def test_a_stored_preparation_finds_its_columns(tmp_path):
    fitted = read(write(tmp_path, PEOPLE), categorical=("town",), weights="w", standardize=True)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        fitted.preparation.save(file)
        stored = pickle.loads(pickle.dumps(Preparation.load(file)))
        del file["means"]
        file["means"] = [1.0]
        with pytest.raises(ValueError, match="do not fit"):
            Preparation.load(file)
    assert np.array_equal(read(tmp_path / "table.csv", preparation=stored).values, fitted.values)
    new = read(write(tmp_path, "TOWN;extra;Income (k$);Age\nRome;x;NA;30\nBern;y;40;70\n"), preparation=stored)
    assert new.values.tolist() == [fitted.values[1].tolist(), [*fitted.values[2, :2], 0, 0]]
    assert "'Bern'" in new.dataset.summary.notes[-1]
    assert "no column 'age'" in refusal(write(tmp_path, "town,Income (k$)\nRome,1\n"), preparation=stored)
    assert np.array_equal(read(write(tmp_path, PEOPLE.partition("\n")[2]), preparation=stored).values, fitted.values)
    assert "has 4 numeric columns, but 3" in refusal(write(tmp_path, np.ones((2, 4))), preparation=stored)


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"metric": "cosine"}, {"categorical": ("town",)}])
def test_centers_come_back_exactly(tmp_path, options):
    preparation = read(write(tmp_path, PEOPLE.replace("age", "=age")), **options).preparation
    centers = np.random.default_rng(0).normal(size=(4, preparation.width))
    write_centers(path := tmp_path / "centers.csv", centers, preparation)
    assert np.array_equal(read_centers(path, preparation), centers)
    pl.read_csv(path).with_columns(w=pl.lit(9.0)).write_csv(path)
    if "metric" not in options:
        np.testing.assert_allclose(preparation.to_input_units(read_centers(path, preparation))[:, 2], 9)
    with pytest.raises(InputError, match="starting centers"):
        read_centers(write(tmp_path, "1,2\n3,4\n"), preparation)


def test_a_clean_array_is_not_copied_and_no_array_is_changed():
    cells = np.array([[1, 2], [3, 4]], np.float32)
    preparation = read_data(cells).preparation
    assert np.shares_memory(prepare(cells, preparation)[0], cells)
    cells[0, 0] = np.nan
    assert prepare(cells, preparation)[0][0, 0] == 2
    read_data(cells, standardize=True, metric="cosine")
    np.testing.assert_array_equal(cells, [[np.nan, 2], [3, 4]])


def test_frames_and_sparse_matrices():
    cells = {"id": [1, 2, 3], "x": [1.0, None, 3.0], "town": ["a", None, "b"]}
    for frame in (
        pd.DataFrame(cells),
        pd.DataFrame(cells).convert_dtypes(),
        pd.DataFrame(cells, dtype=object),
        pl.DataFrame(cells),
    ):
        table = read_data(frame, peers=2, sample_weight=[1, 1, 3], categorical=("town",))
        assert table.values.tolist() == [[1, 1, 1, 0], [2, 2.5, 0.5, 0.5], [3, 3, 0, 1]]
        assert read_data(frame[["x", "id"]]).values.tolist() == [[1, 1], [2, 2], [3, 3]]
    assert read_data(pd.DataFrame({"v": list(np.eye(2))})).values.tolist() == [[1, 0], [0, 1]]
    assert read_data(scipy.sparse.eye(3), peers=2).values.tolist() == np.eye(3).tolist()


def test_peers_that_hold_their_own_rows_of_different_types():
    parts = [np.array([0, 1, np.nan, 11, 20], np.float32), np.array([2**24 + 1]), np.empty(0), np.empty(0, np.uint8)]

    def program(peer):
        with open_data(peer, parts[peer.rank], InputOptions(missing="drop"), partial=True) as dataset:
            return collect(peer, dataset).values.ravel().tolist(), dataset.held

    results = bsp.run(program, bsp.Threads(4))
    assert results[0][0] == [0, 1, 11, 20, 2**24 + 1]
    assert [len(held) for _, held in results] == [4, 1, 0, 0]
