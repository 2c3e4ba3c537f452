"""From a file to its clusters: published tables, and the cases on missing values, weights and narrow types."""

import h5py
import numpy as np
import pytest
from sklearn.cluster import KMeans
from support import command, public_data
from tables import read, write
from threadpoolctl import threadpool_limits

PUBLISHED = {  # rows, numeric columns, k and the least known WCSS
    "iris_wheader.csv": (150, 4, 3, 78.94084),
    "synthetic.txt": (3000, 2, None, None),
    "seeds_dataset.txt": (210, 8, 3, 625.72000),
    "penguins.csv": (344, 5, 3, 29_298_440.4),
    "penguins_raw.csv": (344, 7, None, None),
    "crx.csv": (690, 6, None, None),
    "winequality-red.csv": (1599, 12, 3, 396_289.253),
    "Mall_Customers.csv": (200, 3, 6, 58_300.443),
    "USArrests.csv": (50, 4, 4, 34_728.629),
    "AirQualityUCI.csv": (9357, 13, None, None),
    "siftsmall_query.fvecs": (100, 128, None, None),
}


def fit(folder, path, *options):
    done = command("fit", path, "-o", folder / "result.h5", "--tol", 0, *options)
    assert done.returncode == 0, done.stderr
    with h5py.File(folder / "result.h5") as file:
        return sorted(file["centers"][:].tolist()), file.attrs["wcss"], file["labels"][:], done.stdout


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tables(tmp_path, name):
    path, (rows, columns, k, wcss) = public_data(f"tables/{name}"), PUBLISHED[name]
    values = read(path, peers=2).values
    assert values.shape == (rows, columns)
    if k:  # the best start comes from elsewhere, so that only the reading is on trial
        with threadpool_limits(1):
            start = KMeans(k, n_init=100, tol=0, random_state=0).fit(values).cluster_centers_
        assert fit(tmp_path, path, "--init", write(tmp_path, start))[1] == pytest.approx(wcss, rel=1e-7)


@pytest.mark.parametrize(
    ("content", "options", "centers", "wcss"),
    [
        ("0,0\n2,\n10,4\n12,8\n", (), [[1, 2], [11, 6]], 20),
        ("0\n2\nNaN\n10\n12\n", ("--missing", "drop"), [[1], [11]], 4),
        ("x,w\n0,1\n2,1\n10,1\n12,1\n900,0\n", ("--weights", "w"), [[1], [11]], 4),
        ("x,w\n0,3\n4,1\n20,1\n24,3\n", ("--weights", "w"), [[1], [23]], 24),
        ("0\n2\n10\n12.0\n", (), [[1], [11]], 4),
        ("x\n0\n0\n8\n8\n", ("--standardize",), [[0], [8]], 0),
        (np.array([40000, 40032, -40000, -40032], np.float16), (), [[-40016], [40016]], 1024),
        (np.array([0, 2, 250, 252], np.uint8), (), [[1], [251]], 4),
    ],
)
def test_cases(tmp_path, content, options, centers, wcss):
    assert fit(tmp_path, write(tmp_path, content), "-k", 2, "--threads", 3, *options)[:2] == (centers, wcss)


def test_a_dropped_row_has_label_minus_one(tmp_path):
    labels, printed = fit(tmp_path, write(tmp_path, "0\n2\nNaN\n10\n12\n"), "-k", 2, "--missing", "drop")[2:]
    assert labels[2] == -1 and labels[0] == labels[1] != labels[3] == labels[4]
    assert "Rows dropped, with label -1: 1" in printed


def test_the_summary_shows_each_column(tmp_path):
    table = write(tmp_path, "id,[b]\x1b,day,x\n1,a,2020-01-02,-1.5\n2,b,,\n3,c,,4\n")
    printed = fit(tmp_path, table, "-k", 1, "--encoding", "utf-8")[3]
    assert [" ".join(line.split()) for line in printed.splitlines()[2:6]] == [
        "id number left out: an ID; --columns adds it",
        "[b]\\x1b text left out: not numeric",
        "day date left out: not numeric",
        "x number -1.5 4 1",
    ]
