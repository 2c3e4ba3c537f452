"""The `fit` command, from arguments to files."""

import csv
import os
import pty
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest
from rig.jobs import bits
from rig.processes import messages
from support import BIN, command, mpirun, public_data

H2O_LOG = [
    (1.9077333333333335, [66, 34, 50]),
    (0.6794683457919871, [60, 40, 50]),
    (0.604730388888889, [54, 46, 50]),
    (0.5870257150458589, [51, 49, 50]),
    (0.5828039837094235, [50, 50, 50]),
    (0.5823599999999998, [50, 50, 50]),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    group = np.arange(300) % 3
    rows = np.array([[0, 0], [20, 0], [0, 20]])[group] + rng.normal(size=(300, 2))
    lines = [
        f"{x!r},{y!r},{('red', 'green', '[bold]blue')[g]}\n" for (x, y), g in zip(rows.tolist(), group, strict=True)
    ]
    (tmp_path / "t.csv").write_text("x,y,color\n" + "".join(lines))
    np.save(tmp_path / "t.npy", rows)
    return tmp_path


def fit(*arguments):
    run = command("fit", *arguments)
    assert run.returncode == 0, run.stderr
    return run


def read_log(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_one_cluster_on_each_of_15_ranks(folder):
    run = mpirun(
        15, BIN / "peermeans", "fit", public_data("tables/synthetic.txt"), "--init", "random", "--log", "l.csv"
    )
    assert run.returncode == 0, run.stderr
    log = read_log(folder / "l.csv")
    assert [line["sent"] for line in log[1:]] == [line["moved"] for line in log[1:]]
    assert sum(int(line["sent"]) for line in log[1:]) > 0
    assert run.stdout.count("Wrote synthetic.clusters.h5") == 1
    with h5py.File("synthetic.clusters.h5") as file:
        assert (file.attrs["ranks"], file["owner"][:].tolist(), file["sizes"][:].sum()) == (15, [*range(15)], 3000)


def test_the_published_iris_log(folder):
    with public_data("tables/iris_wheader.csv").open() as file:
        _, *rows = filter(None, csv.reader(file))
    classes = list(dict.fromkeys(row[4] for row in rows))
    table = np.array([[*map(float, row[:4]), classes.index(row[4])] for row in rows])
    np.savetxt("iris.csv", table, delimiter=",")
    np.savetxt("start.csv", table[[74, 90, 14]], delimiter=",")
    run = fit("iris.csv", "--init", "start.csv", "--tol", 0, "--log", "log.csv")
    errors = pytest.approx([mse for mse, _ in H2O_LOG], rel=1e-12)
    assert [float(line["mse"]) for line in read_log(folder / "log.csv")] == errors
    assert [float(line.split()[2]) for line in run.stdout.splitlines() if line.endswith("lloyd")] == errors
    with h5py.File("iris.clusters.h5") as file:
        assert file["history/sizes"][:].tolist() == [sizes for _, sizes in H2O_LOG]


def test_a_small_job_compiles_nothing_again_and_imports_no_more_than_it_needs():
    fit("t.npy", "-k", 3)
    script = "import sys; from peermeans.launch import cli; cli.run(sys.argv[1:]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script, "fit", "t.npy", "-k3", "-q"], capture_output=True, text=True)
    assert run.stderr == ""
    loaded = set(run.stdout.split())
    assert "numba" in loaded
    assert not loaded & {"sklearn", "pandas", "polars", "matplotlib", "kazoo", "mpi4py", "jinja2"}


def test_the_screen_shows_columns_log_and_clusters(folder):
    out = fit("t.csv", "-k", 3, "--categorical", "color", "--validation", "t.csv", "--restarts", 2, "--seed", 7).stdout
    assert "t.csv: 300 rows, 3 of 3 columns used" in out
    assert re.search(r"iteration +wcss +mse +moved +sent +seconds +phase +restart\n +0 ", out)
    assert re.search(r"seed +wcss\n +7 +[\d.]+ +kept\n +\d+ +[\d.]+\n", out)
    assert re.search(r"cluster +owner +size +wcss +mse +validation size .* top color\n", out)
    assert re.search(r" 100 .* 100 .* \[bold\]blue\n", out)
    with h5py.File("t.clusters.h5") as file:
        wcss = float(file.attrs["wcss"])
    assert f"WCSS {wcss!r}, MSE {wcss / 300:.7g}" in out
    assert float(re.search(r"Validation on 300 rows: WCSS ([\d.]+),", out)[1]) == pytest.approx(wcss)


def test_a_range_of_k_is_scored_and_one_recommended():
    out = fit("t.npy", "-k", "2..6").stdout
    assert re.search(r"k +wcss +Calinski-Harabasz +Davies-Bouldin +silhouette\n +2 .*\n +3 .* recommended\n", out)
    with h5py.File("t.clusters.h5") as file:
        assert len(file["centers"]) == 3
        assert file["k_scores"].attrs["rule"] in out


def test_the_last_lines_say_which_run_they_describe():
    assert (
        "\nStopped after 1 iteration: --max-iter" in fit("t.npy", "-k", 9, "--init", "random", "--max-iter", 1).stdout
    )
    assert "\nThe Lloyd run that gave these centers stopped after " in fit("t.npy", "-k", 9).stdout


def test_a_large_table_shows_only_its_ends():
    out = fit("t.npy", "-k", 200, "--init", "random").stdout
    table = out[out.index("cluster  owner") :].split("\n\n")[0].splitlines()[1:]
    assert [line.split()[0] for line in table] == [*map(str, range(10)), "...", *map(str, range(190, 200))]


def test_all_outputs_are_written_and_quiet_is_quiet(folder):
    names = {"--log": "l.csv", "--centers": "c.csv", "--labels": "r.csv", "--report": "r.html", "--plot": "p.png"}
    run = fit("t.csv", "-k", 3, "-q", *(word for pair in names.items() for word in pair))
    assert run.stdout == ""
    assert {path.name for path in folder.iterdir()} == {"t.csv", "t.npy", "t.clusters.h5", *names.values()}
    with h5py.File("t.clusters.h5") as file:
        assert [float(line["wcss"]) for line in read_log(folder / "l.csv")] == file["history/wcss"][:].tolist()
        assert [int(line["cluster"]) for line in read_log(folder / "r.csv")] == file["labels"][:].tolist()


@pytest.mark.parametrize("start", ["c.csv", "t.clusters.h5"])
def test_centers_and_results_start_the_next_fit_exactly(start):
    fit("t.csv", "-k", 7, "--centers", "c.csv")
    first = bits("t.clusters.h5")
    fit("t.csv", "--init", start, "--max-iter", 0)
    assert all(bits("t.clusters.h5")[name] == first[name] for name in ("centers", "labels", "wcss"))


def test_an_earlier_result_starts_a_fit_on_other_columns_by_name():
    fit("t.csv", "-k", 3, "--standardize", "-o", "both.h5")
    fit("t.csv", "--init", "both.h5", "--columns", "y", "--max-iter", 0, "-o", "one.h5")
    with h5py.File("both.h5") as both, h5py.File("one.h5") as one:
        assert one["centers"][:, 0].tolist() == both["centers"][:, 1].tolist()
    assert "have no column 'x'" in command("fit", "t.csv", "--init", "one.h5").stderr


def test_travel_changes_the_traffic_and_not_the_bits():
    np.save("big.npy", np.random.default_rng(1).random((100_000, 4)))
    options, sent = ("big.npy", "-k", 5, "--init", "random", "--max-iter", 5), {}
    for name, more in {"default": (), "travel": ("--travel",)}.items():
        assert mpirun(2, BIN / "peermeans", "fit", *options, "-o", f"{name}.h5", *more).returncode == 0
        with h5py.File(f"{name}.h5") as result:
            sent[name] = result["history/sent"][:].all()
    assert sent == {"default": False, "travel": True}
    assert bits("default.h5") == bits("travel.h5")
    assert "points moving" in fit(*options, "--dry-run", "--ranks=5").stdout
    assert "points moving" not in fit(*options, "--dry-run", "--ranks=5", "--no-travel").stdout


def test_a_small_budget_streams_to_the_same_bits(folder):
    np.save("big.npy", np.random.default_rng(1).random((50_000, 4)))
    options = "big.npy", "-k", 5, "--init", "random", "--max-iter", 5
    assert "in memory\n" in fit(*options, "--dry-run").stdout
    assert re.search(
        r"Plan: +4 ranks, streaming.*\nMemory: .* per rank",
        fit(*options, "--dry-run", "--memory=2M", "--ranks=4").stdout,
    )
    assert not list(folder.glob("big.clusters*"))
    fit(*options, "-o", "whole.h5")
    fit(*options, "-o", "streamed.h5", "--memory", "2M", "--threads", 3)
    assert bits("whole.h5") == bits("streamed.h5")


def test_a_closed_pipe_does_not_cost_the_result(folder):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([BIN / "peermeans", "fit", "t.npy", "-k3"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert run.returncode == 0, run.stderr
    assert (folder / "t.clusters.h5").exists()


def test_a_terminal_gets_a_progress_bar_beside_the_log():
    screen, terminal = pty.openpty()
    arguments, env = [BIN / "peermeans", "fit", "t.npy", "-k3"], {**os.environ, "TERM": "xterm"}
    run = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=terminal, env=env, text=True)
    assert "━" in os.read(screen, 1 << 16).decode()
    assert "lloyd" in run.stdout
    assert "\x1b" not in run.stdout
    os.close(screen)
    os.close(terminal)


BAD = [
    ("absent.csv -k 3", "cannot read absent.csv"),
    ("empty.csv -k 3", "empty.csv is empty"),
    ("cut.npy -k 3", "cut.npy is truncated"),
    ("t.csv -k 301", "only 300 rows"),
    ("t.csv -k 301 --dry-run", "only 300 rows"),
    ("inf.csv -k 1", "inf.csv.*column 'b'"),
    ("t.csv --init wide.csv", "wide.csv"),
    ("t.csv --init start.csv -k 3", "-k is 3, but start.csv holds 2 centers"),
    ("t.csv --init kmeans++ -k 3", r"--init is auto, k-means\+\+"),
    ("t.csv -k 3 --validation wide.csv", "wide.csv"),
    ("t.csv", "give the number of clusters"),
    ("t.csv -k 0", "k must be a whole number from 1"),
    ("t.csv -k 2-5", "nor a range, such as 2..12"),
    ("t.csv -k 5..2", "the end of the range"),
    ("t.csv -k 3 --tol nan", "tol must be"),
    ("t.csv -k 3 --memory 4", "not a size with a unit"),
    ("t.csv -k 3 --job a/b", "a job's name"),
    ("t.csv -k 3 --zookeeper 127.0.0.1:x", "is not a list of ZooKeeper servers"),
    ("t.csv -k 3 --agents 2", "--agents needs"),
    ("- -k 3 --ranks 2", "must read standard input again"),
    ("t.csv -k 3 -o absent/r.h5", "its folder does not exist"),
    ("t.csv -k 3 -o start.csv", "is not a peermeans result"),
    ("t.csv -k 3 --centers absent/c.csv", "its folder does not exist"),
    ("t.csv -k 3 --centers ./t.csv", "--centers would be written over the input t.csv"),
    ("t.csv -k 3 --labels link.csv", "over the input t.csv"),
    ("t.csv -k 3 --validation start.csv --centers start.csv", "over the input start.csv"),
    ("t.csv --init start.csv --centers start.csv", "over the input start.csv"),
    ("t.csv -k 3 --centers log.csv", "--log and --centers are both log.csv"),
    ("t.csv -k 3 --centers t.clusters.h5", "the result and --centers are both"),
    ("t.csv -k 3 -o new.h5 --centers t.clusters.h5", "over the result t.clusters.h5"),
    ("t.csv -k 3 --plot p.csv", "must end in .png"),
    ("t.csv -k 3 --centers codebook.npy", "must end in .csv, .tsv"),
    ("t.csv -k 3 --log log.xlsx", "must end in .csv, .txt or .log"),
]


@pytest.mark.parametrize(("arguments", "message"), BAD, ids=[arguments for arguments, _ in BAD])
def test_bad_input_gets_one_message_and_changes_no_file(folder, arguments, message):
    fit("t.csv", "-k", 2, "--init", "random", "--log", "log.csv", "--centers", "start.csv", "-q")
    (folder / "empty.csv").touch()
    (folder / "cut.npy").write_bytes((folder / "t.npy").read_bytes()[:-20])
    (folder / "inf.csv").write_text("a,b\n1,2\n3,inf\n")
    (folder / "wide.csv").write_text("1,2,3,4\n5,6,7,8\n")
    (folder / "link.csv").hardlink_to("t.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run = command("fit", "-o", "t.clusters.h5", "--log", "log.csv", *arguments.split())
    assert run.returncode == 2
    assert re.fullmatch(f"peermeans: .*{message}.*\n", messages(run.stderr))
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
