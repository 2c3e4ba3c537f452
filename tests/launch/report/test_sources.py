"""The `report` command, and all that it can be given."""

import os
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread
from support import command

from peermeans import KMeans


@pytest.fixture
def result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    KMeans(3).fit(np.random.default_rng(0).normal(size=(200, 2))).save("points.clusters.h5")
    return "points.clusters.h5"


def test_the_page_is_named_after_the_result_and_the_plot_has_red_centers(result, tmp_path):
    assert command("report", result, "--plot", "a.png").stdout == "Wrote a.png\n"
    red, green, blue = imread("a.png")[..., :3].transpose(2, 0, 1)
    assert ((red > 0.8) & (green < 0.15) & (blue < 0.2)).sum() > 300
    assert command("report", result).returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", result, "points.clusters.html"]


def test_a_log_with_only_the_fixed_columns(result, tmp_path):
    (tmp_path / "log.csv").write_text(
        "iteration,wcss,mse,moved,sent,seconds\n0,212,42.4,5,0,0.1\n1,64.75,12.95,1,0,0.2\n"
    )
    assert command("report", "log.csv").returncode == 0
    assert "<dd>64.75<" in (tmp_path / "log.csv.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.h5"], "no file or job absent.h5"),
        (["table.csv"], "neither a result nor a WCSS log"),
        (["table.h5"], "not a peermeans result"),
        (["points.clusters.h5", "-o", "points.clusters.h5"], "must end in .html"),
        (["points.clusters.h5", "--plot", "table.csv"], "must end in .png"),
        (["points.clusters.h5", "-o", "absent/a.html", "--plot", "a.png"], "folder does not exist"),
        (["points.clusters.h5", "points.clusters.h5", "--plot", "a.png"], "--plot takes one result"),
    ],
)
def test_what_cannot_be_done_is_said_and_changes_no_file(result, tmp_path, arguments, cause):
    for name in ("table.csv", "table.h5"):
        (tmp_path / name).write_text("a,b\n1,2\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = command("report", *arguments)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_job_while_it_runs_after_a_kill_and_when_it_is_done(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.random.default_rng(0).uniform(size=(20_000, 2)))
    os.mkfifo("a.png")  # the job waits at its plot, with all its log lines written, until someone reads the pipe
    fit = ["fit", "a.npy", "-k", "7", "--init", "random", "--job", "slow", "--checkpoint-every", "0", "--plot", "a.png"]

    def page(source):
        done = command("report", source, "-o", "a.html")
        return (tmp_path / "a.html").read_text() if done.returncode == 0 else ""

    with subprocess.Popen([sys.executable, "-m", "peermeans", *fit], stdout=subprocess.DEVNULL) as job:
        try:
            while "running (writing)" not in command("status", "slow").stdout:
                assert job.poll() is None
                with pytest.raises(subprocess.TimeoutExpired):
                    job.wait(0.2)
            running = page("slow")
        finally:
            job.kill()
    assert "The job is running" in running
    assert all(f'id="{part}"' in running for part in ("points", "sizes", "progress"))
    assert "The job is lost" in page("slow")
    assert all(text in page("a.clusters.h5.checkpoint") for text in ("This is a checkpoint", 'id="progress"'))
    assert command(*fit[:-2]).returncode == 0
    assert 'id="clusters"' in page("slow")
