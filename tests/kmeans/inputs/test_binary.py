import os
import resource

import h5py
import numpy as np
import polars as pl
import psutil
import pytest
from tables import cut_small, read, refusal, write

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs import default_name

VALUES = np.arange(60).reshape(20, 3) % 17


@pytest.mark.parametrize("stored", ["f2", "f4", ">f4", "u1", "i1", "<i2", "f8", ">f8", "i4", "u8"])
@pytest.mark.parametrize("order", "CF")
def test_types_and_orders(tmp_path, monkeypatch, stored, order):
    cut_small(monkeypatch)
    values = np.asarray(VALUES, stored, order)
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512) as file:
        file.create_dataset("x", data=values, **({"compression": "gzip", "chunks": (3, 2)} if order == "F" else {}))
    for path in (write(tmp_path, values), tmp_path / "a.h5"):
        rows = read(path, peers=3).values
        assert np.array_equal(rows, VALUES)
        assert rows.dtype == (np.float32 if values.itemsize <= 2 or "f4" in stored else np.float64)


def test_compressed_chunks_read_in_any_order(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=VALUES, compression="gzip", chunks=(7, 2))
    dataset = read(tmp_path / "a.h5").dataset
    for start, stop in ((0, 2), (2, 5), (5, 16), (3, 4), (4, 4), (16, 20), (0, 20)):
        assert np.array_equal(dataset.read(start, stop).values, VALUES[start:stop])


def test_wide_integers_keep_every_digit_and_one_dimension_is_one_column(tmp_path):
    assert read(write(tmp_path, np.array([2**24 + 1, 3], np.int32))).values.tolist() == [[2**24 + 1], [3]]


def test_arrays_that_cannot_be_used(tmp_path):
    whole = write(tmp_path, VALUES).read_bytes()
    assert "truncated" in refusal(write(tmp_path, whole[:-1], "cut.npy"))
    assert "truncated" in refusal(write(tmp_path, whole[:20], "cut.npy"))
    assert "several" in refusal(write(tmp_path, whole * 2, "twice.npy"))
    assert "No such file" in refusal(tmp_path / "absent.npy")
    assert "not real numbers" in refusal(write(tmp_path, np.array([{}, {}])))
    assert "reshape" in refusal(write(tmp_path, np.zeros((2, 2, 2))))
    assert "no rows" in refusal(write(tmp_path, np.zeros((0, 2))), peers=2)
    assert "row 2, column 'column_1': infinity" in refusal(write(tmp_path, np.array([1, -np.inf, np.inf])), peers=3)


def test_blocks_are_mapped_hold_no_descriptor_and_are_unmapped(tmp_path):
    path = write(tmp_path, np.ones((1 << 16, 4), np.float32))
    dataset, process = read(path).dataset, psutil.Process()
    descriptors = process.num_fds()
    held = [dataset.read(1, 1 << 15).values for _ in range(20)]
    assert process.num_fds() <= descriptors
    assert sum(mapping.path == str(path) for mapping in process.memory_maps(grouped=False)) == len(held)
    del held
    assert all(mapping.path != str(path) for mapping in process.memory_maps())
    os.truncate(path, 1000)
    with pytest.raises(InputError, match="changed while"):
        dataset.read(0, 1 << 15)


def test_hdf5_names(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["group/x"], file["other"] = VALUES, VALUES[:2]
        file.create_dataset("unwritten", (4, 2), "f4")
        file.create_dataset("half", (4, 2), "f4", chunks=(2, 2))[:2] = 1
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["y"] = h5py.ExternalLink("a.h5", "/group/x")
    for name in (f"{path}:/group/x", f"{path}:group", tmp_path / "link.h5:/y"):
        assert np.array_equal(read(name).values, VALUES)
    assert "/group/x, /half, /other" in refusal(path)
    assert "no data set /z" in refusal(f"{path}:/z")
    assert "never written" in refusal(f"{path}:/unwritten")
    assert "never written" in refusal(f"{path}:/half")
    assert "truncated" in refusal(write(tmp_path, path.read_bytes()[:-50], "cut.h5"))


def test_a_virtual_data_set_needs_all_its_shards(tmp_path):
    layout = h5py.VirtualLayout(VALUES.shape, "f8")
    for start in (0, 10):
        with h5py.File(tmp_path / f"{start}.h5", "w") as file:
            file["x"] = VALUES[start : start + 10]
        layout[start : start + 10] = h5py.VirtualSource(f"{start}.h5", "x", (10, 3))
    with h5py.File(path := tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    assert np.array_equal(read(path, peers=2).values, VALUES)
    with h5py.File(tmp_path / "10.h5", "w") as file:
        file["x"] = VALUES[:4]
    assert "lacks rows" in refusal(path)
    (tmp_path / "10.h5").unlink()
    assert "shard 10.h5 is missing" in refusal(path)


@pytest.mark.parametrize(("name", "stored"), [("a.fvecs", "<f4"), ("a.bvecs", "u1"), ("a.ivecs", "<i4")])
def test_vector_files(tmp_path, name, stored):
    content = b"".join(np.int32(3).tobytes() + row.tobytes() for row in VALUES.astype(stored))
    assert np.array_equal(read(write(tmp_path, content, name), peers=2).values, VALUES)
    assert "truncated" in refusal(write(tmp_path, content[:-1], name))
    last = len(content) // 20 * 19
    assert "row 20" in refusal(write(tmp_path, content[:last] + b"\x02" + content[last + 1 :], name), peers=2)


@pytest.mark.parametrize("kind", [pl.List(pl.Float32), pl.Array(pl.Float16, 3), pl.List(pl.UInt8)])
def test_parquet_vectors_stay_float32_beside_an_id(tmp_path, monkeypatch, kind):
    cut_small(monkeypatch)
    frame = pl.DataFrame({"id": range(20), "text": ["a"] * 20, "tokens": [7] * 20, "v": VALUES.tolist()})
    frame.cast({"v": kind}).write_parquet(path := tmp_path / "[a].parquet", row_group_size=6)
    table = read(path, peers=3)
    assert table.values.dtype == np.float32 and np.array_equal(table.values, VALUES)
    assert read(path, columns=("tokens,v[2]",)).values.tolist() == [[7, row[2]] for row in VALUES]


def test_parquet_with_plain_columns_gaps_and_faults(tmp_path):
    path = tmp_path / "a.parquet"
    pl.DataFrame({"row_id": [5, 3, 4], "x": [1, None, 3], "flag": [True, False, True]}).write_parquet(path)
    assert read(path).values.tolist() == [[1, 1], [2, 0], [3, 1]]
    pl.DataFrame({"v": [[1.0, 2.0], None, [3.0, None]]}).write_parquet(path)
    assert read(path).values.tolist() == [[1, 2], [2, 2], [3, 2]]
    pl.DataFrame({"v": [[1.0, 2.0], [1.0], [3.0, 4.0]]}).write_parquet(path)
    assert "row 2, column 'v': this vector has 1 values, not 2" in refusal(path)
    assert "truncated" in refusal(write(tmp_path, path.read_bytes()[:-9], "cut.parquet"))


@pytest.mark.parametrize("suffix", [".npy", ".csv", ".parquet"])
def test_shards_come_in_natural_order(tmp_path, monkeypatch, suffix):
    cut_small(monkeypatch)
    (folder := tmp_path / "shards").mkdir()
    for number, part in zip((1, 2, 3, 10), np.split(VALUES, [7, 7, 12]), strict=True):
        frame = pl.DataFrame(part, ["a", "b", "c"], orient="row").select("c", "a", "b") if number > 1 else None
        frame = pl.DataFrame(part, ["a", "b", "c"], orient="row") if frame is None else frame
        path = folder / f"part-{number}{suffix}"
        {".npy": lambda to: np.save(to, part), ".csv": frame.write_csv, ".parquet": frame.write_parquet}[suffix](path)  # noqa: B023
    for litter in ("_SUCCESS", "README.txt", ".hidden.npy", "shards.clusters.h5"):
        write(folder, "litter", litter)
    for name, peers in ((folder, 1), (folder / "part-*", 3)):
        assert np.array_equal(read(name, peers=peers).values, VALUES)
        assert default_name([str(name)]) == "shards"


def test_shards_that_do_not_fit(tmp_path):
    first, second = write(tmp_path, VALUES, "a"), write(tmp_path, VALUES[:, :2], "b")
    assert "b.npy has 2 columns" in refusal(first, second)
    assert "given twice" in refusal(first, tmp_path / "a.*")
    assert "no file matches" in refusal(tmp_path / "c*")
    one, other = write(tmp_path, "x,y\n1,2\n", "a.csv"), write(tmp_path, "x,z\n1,2\n", "b.csv")
    assert "only one has 'y', 'z'" in refusal(one, other)
    assert "differ in format" in refusal(one, first)
    assert "c.csv, line 3, column 'y'" in refusal(one, write(tmp_path, "y,x\n1,2\ninf,3\n", "c.csv"))


def test_more_shards_than_open_files(tmp_path):
    for number in range(150):
        write(tmp_path, np.array([[number]]), str(number))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 60, limits[1]))
    try:
        assert read(tmp_path).values.ravel().tolist() == list(range(150))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
