"""Status, cancel, signals and checkpoints."""

import json
import shutil
import signal

import h5py
import numpy as np
import pytest
from rig import errands, format_1
from rig.jobs import MANY_ITERATIONS
from rig.processes import messages, wait_until
from support import BIN, command

from peermeans.bsp import state
from peermeans.kmeans.progress import PHASES
from peermeans.kmeans.results.file import load_model
from peermeans.launch.fitting import checkpoint, monitor

KEPT = [f"points.clusters.h5.kept-{number}.checkpoint" for number in (1, 2, 3)]


def interrupted(site, iteration, *options):
    run = errands.interrupted(iteration, "fit", site.input, "-o", site.result, *MANY_ITERATIONS, *options)
    run.stderr = messages(run.stderr)
    return run


@pytest.fixture
def stopped(site):
    run = interrupted(site, 4, "--threads", 2)
    assert run.returncode == 130
    assert f"interrupted. The model so far is in {site.checkpoint};" in run.stderr
    assert not site.result.exists()
    return site


def test_the_same_command_resumes_on_other_peers(stopped):
    assert stopped.status()["state"] == "stopped"
    run = stopped.fit_here("--threads", 3)
    assert run.stderr == f"peermeans: resuming from {stopped.checkpoint} after iteration 5\n"
    assert next(line for line in run.stdout.splitlines() if line.endswith("lloyd")).split()[0] == "6"
    stopped.assert_undisturbed()


@pytest.mark.parametrize(
    "options",
    [
        ("--init", "auto", "--restarts", 2, "--tol", 1e-3),
        ("--init", "auto", "-k", "2..7", "--tol", 1e-3, "--standardize"),
        ("--init", "random", "--restarts", 3, "--max-iter", 6, "--memory", "1M", "--metric", "cosine"),
    ],
)
def test_any_kind_of_fit_resumes_from_seeded_random_lines(site, options):
    assert site.fit_here(*options).returncode == 0
    lines, rng = site.status()["progress"]["iteration"], np.random.default_rng(0)
    site.result.unlink()
    for line in np.sort(rng.choice(np.arange(0, lines - 2, 2), 5, replace=False)):
        assert interrupted(site, line, *options, "--threads", rng.integers(1, 4)).returncode == 130
        assert len(load_model(site.checkpoint).centers) > 1
    assert "resuming" in site.fit_here(*options).stderr
    site.assert_undisturbed((*MANY_ITERATIONS, *options))


def test_the_model_so_far_can_be_used(stopped, tmp_path):
    assert command("predict", stopped.checkpoint, stopped.input, "-o", tmp_path / "labels.npy").returncode == 0
    sizes = np.bincount(np.load(tmp_path / "labels.npy").ravel())
    assert sizes.tolist() == stopped.status()["progress"]["sizes"]


def test_restart_passes_over_the_checkpoint(stopped):
    assert stopped.fit_here("--restart").stderr == ""
    stopped.assert_undisturbed()


@pytest.mark.parametrize("option", [("--seed", 2), ("-k", 23), ("--tol", 0.1), ("--max-iter", 9), ("--columns", "1-2")])
def test_other_settings_are_never_resumed(stopped, option):
    assert "belongs to other" in stopped.fit_here(*option).stderr
    stopped.assert_undisturbed((*MANY_ITERATIONS, *option), beside=KEPT[:1])


@pytest.mark.parametrize("mistake", [("--seed", 2), ("--seed", 2, "--restart"), ("-k", 24_000_000), ("-k", 240_000)])
def test_a_mistyped_command_does_not_cost_the_checkpoint(stopped, mistake):
    stopped.fit_here(*mistake)
    assert stopped.fit_here().stderr == f"peermeans: resuming from {stopped.checkpoint} after iteration 5\n"
    stopped.assert_undisturbed()


def test_restart_under_a_supervisor_spares_the_checkpoint_of_other_settings(stopped):
    assert stopped.fit("--ranks", 2, "--restart", "--max-iter", 1).finish() == 0
    assert "resuming" in stopped.fit_here().stderr
    stopped.assert_undisturbed()


def test_the_newest_and_the_longest_of_other_checkpoints_are_kept(stopped):
    origin, saved = checkpoint.read(stopped.checkpoint)
    hours = saved | {"history.seconds": saved["history.seconds"] + 36_000}
    checkpoint.write(stopped.checkpoint, load_model(stopped.checkpoint), origin, hours)
    for seed in range(2, 8):
        assert "it is kept as" in interrupted(stopped, 1, "--seed", seed).stderr
    assert sorted(path.name for path in stopped.folder.glob("*.kept-*")) == KEPT
    for seed in (6, 1):
        assert "resuming" in stopped.fit_here("--seed", seed).stderr


def test_a_run_that_cannot_confirm_its_lock_spares_a_checkpoint_that_is_not_its_own(site, monkeypatch):
    def unreachable(job):
        raise state.UnreachableError("away")

    def taken_over(screen, step):
        if step.iteration == 3:
            monkeypatch.setattr(state.Job, "confirm", unreachable)
            site.checkpoint.write_bytes(b"another run's")
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(monitor.Screen, "line", taken_over)
    assert site.fit_here("--checkpoint-every", "inf").returncode == 130
    assert site.checkpoint.read_bytes() == b"another run's"


def test_other_data_is_never_resumed(stopped):
    rows = np.load(stopped.input)
    rows[-1, -1] += 1e-9
    np.save(stopped.input, rows)
    assert "belongs to other data" in stopped.fit_here().stderr
    stopped.assert_undisturbed(beside=KEPT[:1])


@pytest.mark.parametrize("damage", ["cut", "empty", "one bit", "newer"])
def test_a_damaged_checkpoint_is_passed_over(stopped, damage):
    if damage in ("cut", "empty"):
        stopped.checkpoint.write_bytes(stopped.checkpoint.read_bytes()[: 3000 * (damage == "cut")])
    else:
        with h5py.File(stopped.checkpoint, "r+") as file:
            if damage == "newer":
                file["checkpoint"].attrs["version"] = 2
            else:
                file["checkpoint/centers"][0, 0] = np.nextafter(file["checkpoint/centers"][0, 0], 9)
    reason = "has format version 2" if damage == "newer" else "is damaged, and is passed over"
    assert reason in stopped.fit_here().stderr
    stopped.assert_undisturbed(beside=KEPT[: damage == "newer"])


def test_a_checkpoint_of_format_1_still_opens_and_resumes(site):
    assert load_model(format_1.CHECKPOINT).centers.shape == (12, 2)
    assert PHASES[checkpoint.read(format_1.CHECKPOINT)[1]["history.phase"][-1]] == "refine"
    format_1.write_input(site.input)
    shutil.copy(format_1.CHECKPOINT, site.checkpoint)
    assert "resuming" in command("fit", site.input, "-o", site.result, *format_1.SETTINGS, "--threads", 2).stderr
    site.assert_undisturbed(format_1.SETTINGS)


@pytest.mark.parametrize("peers", ["threads", pytest.param("supervisor", marks=pytest.mark.long)])
def test_status_a_second_run_and_cancel(site, zookeeper, peers):
    cluster = ("--zookeeper", zookeeper.hosts) if peers == "threads" else ()
    job = site.fit("--job", "nightly", "--threads" if peers == "threads" else "--ranks", 2, *cluster).reach_gate()
    progress = wait_until(lambda: site.status(*cluster).get("progress"), "progress")
    assert (sum(progress["sizes"]), np.shape(progress["centers"])) == (20_000, (24, 3))
    listed = json.loads(command("status", "--json", *cluster).stdout)
    assert [(one["name"], len(one["members"])) for one in listed if one["state"] == "running"] == [("nightly", 2)]
    assert ["nightly", "running"] in [line.split()[:2] for line in command("status", *cluster).stdout.splitlines()]
    assert "column_3" in command("status", "nightly", *cluster).stdout

    for options in (("--job", "nightly", "-o", site.folder / "other.h5"), ()):
        second = site.fit_here(*options, *cluster)
        assert second.returncode == 2
        assert f"already: process {job.process.pid} on" in second.stderr

    assert "will stop at its next superstep" in command("cancel", "nightly", "--timeout", 2, *cluster).stdout
    job.wait_for(lambda: site.status(*cluster)["stopping"], "the request reached the job")
    assert job.finish() == 130
    assert "cancelled. The model so far is in" in job.stderr
    assert site.status(*cluster)["checkpoint"] == str(site.checkpoint)
    assert "is not running: it is stopped" in command("cancel", "nightly", *cluster).stderr
    assert "resuming" in site.fit_here().stderr
    site.assert_undisturbed()


def test_large_centers_are_shown_from_the_checkpoint(request, monkeypatch):
    monkeypatch.setattr(monitor, "_MOST_NUMBERS", 10)
    site = request.getfixturevalue("stopped")
    assert site.status()["progress"]["centers"] == load_model(site.checkpoint).centers.tolist()


def test_an_unknown_job_is_named():
    run = command("status", "../absent")
    assert (run.returncode, run.stderr) == (
        2,
        "peermeans: there is no job ../absent; 'peermeans status' lists the jobs\n",
    )


@pytest.mark.parametrize(
    ("launcher", "number"),
    [
        ("supervisor", signal.SIGINT),
        ("mpirun", signal.SIGTERM),
        pytest.param("supervisor", signal.SIGTERM, marks=pytest.mark.long),
        pytest.param("mpirun", signal.SIGINT, marks=pytest.mark.long),
        pytest.param("threads", signal.SIGTERM, marks=pytest.mark.long),
    ],
)
def test_a_signal_stops_all_peers_and_keeps_a_checkpoint(site, launcher, number):
    options, prefix = ("--ranks", 2) if launcher == "supervisor" else (), ()
    if launcher == "mpirun":  # it would take in all the output itself, so the ranks get the pipe past it
        prefix = "sh", "-c", 'exec 9>&1; GATE=/proc/$$/fd/9 exec "$@" > /dev/null', "sh", BIN / "mpirun", "-n", 2
        prefix += "sh", "-c", 'exec "$@" > $GATE', "sh"
    job = site.fit(*options, prefix=prefix).reach_gate()
    job.process.send_signal(number)
    job.wait_for(lambda: site.status()["stopping"], "the signal reached rank 0")
    assert job.finish() == 128 + number
    assert job.stderr.count("The model so far is in") == 1
    assert "resuming" in site.fit_here().stderr
    site.assert_undisturbed()
