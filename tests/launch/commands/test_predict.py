"""`predict`, and the tables that `fit --labels` writes."""

import csv
import gzip
import io
import subprocess

import h5py
import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook
from support import BIN, command, mpirun
from tables import cut_small, write

from peermeans.kmeans.inputs import Preparation
from peermeans.kmeans.results.file import save_result
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.settings import Settings

POINTS = np.random.default_rng(0).normal(size=(300, 3)).round(3)
CENTERS = POINTS[:7] + 0.25
DISTANCES = np.linalg.norm(POINTS[:, None] - CENTERS, axis=2)


@pytest.fixture
def result(tmp_path):
    save_result(path := tmp_path / "result.h5", Model(CENTERS, Preparation.plain(3), Settings(len(CENTERS))))
    return path


def succeed(*arguments):
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fit(folder, text, *options, labels="labels.csv"):
    succeed("fit", write(folder, text), "-o", folder / "result.h5", "--labels", folder / labels, *options)
    return folder / labels


def load(path):
    """Clusters and distances, as rows x top."""
    if path.suffix == ".npy":
        return np.load(path).reshape(len(POINTS), -1), None
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return tuple(file[name][:].reshape(len(POINTS), -1) for name in ("labels", "distances"))
    cells = (pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path)).to_numpy()
    return cells[:, ::2], cells[:, 1::2]


@pytest.mark.parametrize("name", ["l.csv", "l.csv.gz", "l.npy", "l.h5", "l.parquet"])
@pytest.mark.parametrize("top", [1, 3])
def test_every_output_holds_the_nearest_centers(tmp_path, monkeypatch, result, name, top):
    cut_small(monkeypatch)
    for threads in (1, 3):  # the second run replaces the first one's file
        succeed("predict", result, write(tmp_path, POINTS), "-o", tmp_path / name, "--top", top, "--threads", threads)
        clusters, distances = load(tmp_path / name)
        assert np.array_equal(clusters, DISTANCES.argsort(axis=1)[:, :top])
        assert distances is None or np.allclose(distances, np.sort(DISTANCES, axis=1)[:, :top], rtol=1e-14)


def test_ranks_share_a_pipe_and_print_one_table(tmp_path, result):
    text = "\n".join(" ".join(map(str, row)) for row in POINTS)
    arguments = [BIN / "mpirun", "-n", "3", BIN / "peermeans", "predict", result, "-", "--with-rows"]
    done = subprocess.run(arguments, input=text, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    table = pl.read_csv(io.StringIO(done.stdout))
    assert np.array_equal(table[:, :3].to_numpy(), POINTS)
    assert np.array_equal(table["cluster"], DISTANCES.argmin(axis=1))


def test_a_bad_cell_that_only_the_last_rank_reads(tmp_path, result):
    path = write(tmp_path, "1.5,2.25,3.125\n" * 900_000 + "1,oops,3\n")  # enough for three ranks to parse
    done = mpirun(3, BIN / "peermeans", "predict", result, path, "-o", tmp_path / "l.npy")
    assert done.returncode == 2 and done.stderr.count("line 900001, column 'column_2': 'oops'") == 1
    assert not (tmp_path / "l.npy").exists()


def test_nothing_else_is_overwritten(tmp_path, result):
    points = write(tmp_path, POINTS)
    (tmp_path / "link.npy").hardlink_to(points)
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["x"] = [1]
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for target in (*before, tmp_path / "absent" / "l.csv", tmp_path / "l.json"):
        done = command("predict", result, points, "-o", target)
        assert done.returncode == 2 and "cannot write" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert "only 7 clusters" in command("predict", result, points, "--top", 8).stderr


def test_rows_come_back_as_they_were_written(tmp_path):
    text = "\ufeffCode;cluster;x\n007;é;0,0\n008;b;2,0\n\n009;c;NA\n010;d;10\n011;e;12\n"
    lines = fit(tmp_path, text, "--init", write(tmp_path, "x\n0\n9\n", "c.csv"), "--missing", "drop", "--columns", "x")
    expected = ["\ufeffCode;cluster;x;new_cluster;new_distance", "007;é;0,0;0;1,0", "008;b;2,0;0;1,0", "009;c;NA;-1;"]
    assert lines.read_text().splitlines()[:4] == expected


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-A$5", "{=A1}", "-", "-1.5e3", "a=b"]
    text = "=note,x\n" + "".join(f'"{cell}",-{number}.5\n' for number, cell in enumerate(cells))
    packed = fit(tmp_path, text, "-k", 2, labels="l.csv.gz").read_bytes()
    rows = list(csv.reader(gzip.decompress(packed).decode().splitlines()))
    assert [row[0] for row in rows] == ["'=note", *("'" + cell for cell in cells[:7]), *cells[7:]]
    assert rows[1][1] == "-0.5"
    sheet = CalamineWorkbook.from_path(fit(tmp_path, text, "-k", 2, labels="l.xlsx"))
    rows = sheet.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[:2] for row in rows[1:]] == [[cell, -number - 0.5] for number, cell in enumerate(cells)]


def test_a_guarded_level_is_known_again(tmp_path):
    labeled = fit(tmp_path, "age,x\n+65 years,0\n@home,1\n", "-k", 2, "--categorical", "age", labels="l.csv")
    succeed("predict", next(tmp_path.glob("*.h5")), labeled, "--with-rows", "-o", again := tmp_path / "again.csv")
    table = pl.read_csv(again)
    assert table["age"].to_list() == ["'+65 years", "'@home"] and table["new_distance"].to_list() == [0, 0]


def test_typed_columns_survive_in_parquet_and_become_text_in_csv(tmp_path):
    frame = pl.DataFrame({"id": [2**60 + 1, 5], "v": [[3.0, 4.0], [0.0, 2.0]], "raw": [b"a", None]})
    frame.write_parquet(path := tmp_path / "a.parquet")
    common = (path, "-k", 1, "--metric", "cosine", "-o", tmp_path / "r.h5", "--labels")
    succeed("fit", *common, tmp_path / "l.parquet")
    succeed("fit", *common, tmp_path / "l.csv")
    labeled = pl.read_parquet(tmp_path / "l.parquet")
    assert labeled[:, :3].equals(frame)
    np.testing.assert_allclose(labeled["distance"], 1 - np.sqrt(0.9))
    assert (tmp_path / "l.csv").read_text().splitlines()[1].startswith(f'{2**60 + 1},"[3.0,4.0]",61,0,')


def test_new_rows_are_prepared_as_the_fit_s_were(tmp_path):
    text = "town,x,y,w\n" + "a,0,0,1\na,2,100,2\nb,10,300,1\nb,12,NA,1\n"
    fitted = pl.read_csv(fit(tmp_path, text, "-k", 2, "--standardize", "--categorical", "town", "--weights", "w"))
    new = write(tmp_path, "Y\ttown\tx\n\tb\t12\n0\ta\t0\n0\tz\t1\n", "new.tsv")
    printed = succeed("predict", tmp_path / "result.h5", new, "-o", tmp_path / "new.csv")
    found = pl.read_csv(tmp_path / "new.csv")
    assert found[:2].equals(fitted[[3, 0], -2:]) and found["cluster"][2] == fitted["cluster"][0]
    assert "such as 'z'" in printed
    assert "no column 'x'" in command("predict", tmp_path / "result.h5", write(tmp_path, "town,y\na,1\n")).stderr
