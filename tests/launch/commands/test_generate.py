import numpy as np
import pytest
from support import command
from tables import cut_small, read

SHAPE = ("--points", 600, "--dimensions", 3, "--clusters", 6, "--noise", 0.01)


def test_every_format_holds_the_same_rows(tmp_path, monkeypatch):
    assert command("generate", tmp_path / "a.npy", *SHAPE).returncode == 0
    rows = np.load(tmp_path / "a.npy")
    cut_small(monkeypatch)
    for name in ("b.npy", "a.h5", "b.h5:/in/here", "a.csv", "a.tsv.gz", "a.parquet", "a.fvecs"):
        assert command("generate", tmp_path / name, *SHAPE).returncode == 0
        assert np.array_equal(read(tmp_path / name).values, rows.astype("f4") if "fvecs" in name else rows)


@pytest.mark.parametrize("pattern", ["sphere", "cube", "random"])
def test_rows_lie_around_the_true_centers(tmp_path, pattern):
    command("generate", tmp_path / "a.npy", *SHAPE, "--pattern", pattern, "--centers", tmp_path / "c.csv")
    centers = read(tmp_path / "c.csv").values
    assert len(np.unique(centers, axis=0)) == 6 and np.abs(centers).max() <= 1
    assert (np.load(tmp_path / "a.npy") - np.tile(centers, (100, 1))).std() == pytest.approx(0.01, rel=0.1)
    assert pattern != "sphere" or np.allclose(np.linalg.norm(centers, axis=1), 1)
    assert pattern != "cube" or (np.abs(centers) == 1).all()


def test_a_cube_with_too_few_corners_becomes_a_grid(tmp_path):
    command("generate", tmp_path / "a.npy", "--points", 9, "--clusters", 9, "--pattern", "cube", "--noise", 0)
    assert sorted(np.load(tmp_path / "a.npy").tolist()) == [[x, y] for x in (-1, 0, 1) for y in (-1, 0, 1)]


@pytest.mark.parametrize("name", ["a.h5", "a.csv.gz", "a.parquet"])
def test_other_data_is_replaced_only_on_request(tmp_path, name):
    path = tmp_path / name
    assert [command("generate", path, *SHAPE).returncode for _ in range(2)] == [0, 0]
    before = path.read_bytes()
    assert "--force" in command("generate", path, *SHAPE, "--seed", 1).stderr
    assert path.read_bytes() == before
    assert command("generate", path, *SHAPE, "--seed", 1, "--force").returncode == 0
    assert path.read_bytes() != before
