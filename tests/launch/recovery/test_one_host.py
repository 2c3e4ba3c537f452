"""Faults under a supervisor on one host. Each ends in the undisturbed run's bits, or in one clear error."""

import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from rig.processes import kill, wait_until
from support import require

LONG_SEEDING = ("-k", 4000, "--init", "furthest", "--max-iter", 1)


def ranks(usual):
    """The usual test run kills one rank at each moment, and the long one the others too."""
    marked = [pytest.param(rank, marks=() if rank == usual else pytest.mark.long) for rank in range(2)]
    return pytest.mark.parametrize("rank", marked)


def mapped_shared_memory(process):
    """This job's files only: other jobs on the machine make and leave their own."""
    mapped = {Path(region.path) for region in process.memory_maps() if region.path.startswith("/dev/shm/mpich_")}
    assert mapped
    return mapped


def assert_recovered(job, cause):
    assert job.finish() == 0
    (message,) = [line for line in job.stderr.splitlines() if "restarting" in line]
    assert cause in message
    assert "Traceback" not in job.stderr


@ranks(1)
def test_a_rank_killed_while_seeding(site, rank):
    job = site.fit("--ranks", 2, settings=LONG_SEEDING)
    job.wait_for(lambda: site.status().get("stage") == "seeding", "seeding", interval=0)
    job.rank(rank).kill()
    assert_recovered(job, f"rank {rank} on")
    site.assert_undisturbed(LONG_SEEDING)


@ranks(1)
def test_a_rank_killed_in_an_iteration(site, rank):
    job = site.fit("--ranks", 3, "--checkpoint-every", 0, "--log", "log.csv", "--restart").reach_gate()
    memory = mapped_shared_memory(job.rank(0))
    job.rank(rank).kill()
    job.says("restarting")
    assert_recovered(job, "was killed by SIGKILL")
    assert "resuming from points.clusters.h5.checkpoint" in job.stderr
    assert not any(path.exists() for path in memory)
    lines = (site.folder / "log.csv").read_text().splitlines()[1:]
    assert [int(line.split(",")[0]) for line in lines] == list(range(len(lines)))
    status = site.status()
    assert (status["state"], status["restarts"], len(status["members"])) == ("done", 1, 3)
    assert f"rank {rank} on" in status["error"]
    site.assert_undisturbed(beside=["log.csv"])


@ranks(0)
def test_a_rank_killed_while_a_checkpoint_is_written(site, rank):
    job = site.fit("--ranks", 2, "--checkpoint-every", 0)
    writer = job.wait_for(lambda: job.rank(0), "rank 0")

    def caught():
        writer.resume()
        if not (site.checkpoint.exists() and site.drafts(site.checkpoint)):
            return False
        writer.suspend()
        wait_until(lambda: writer.status() == psutil.STATUS_STOPPED, "rank 0 to stop", 0.001)
        return site.drafts(site.checkpoint)

    job.release()
    job.wait_for(caught, "a checkpoint's draft", interval=0.001)
    job.rank(rank).kill()
    assert_recovered(job, f"rank {rank} on")
    assert "resuming" in job.stderr
    site.assert_undisturbed()


@ranks(0)
def test_a_rank_killed_while_the_result_is_written(site, zookeeper, rank):
    options = "--zookeeper", zookeeper.hosts, "--timeout", 60, "--checkpoint-every", "inf"
    job = site.fit("--ranks", 2, *options).reach_gate()
    server = zookeeper.processes[0]
    server.send_signal(signal.SIGSTOP)  # the draft is not published before the lock is confirmed
    try:
        job.release()
        job.wait_for(lambda: site.drafts(site.result), "the result's draft")
        writer = job.rank(0)
        job.rank(rank).kill()
        wait_until(lambda: not writer.is_running(), "the end of the group")
        assert not site.result.exists()
    finally:
        server.send_signal(signal.SIGCONT)
    assert_recovered(job, f"rank {rank} on")
    site.assert_undisturbed()


@ranks(1)
def test_a_slow_rank_is_waited_for_and_a_stopped_one_is_not(site, rank):
    job = site.fit("--ranks", 2, "--timeout", 2).reach_gate()
    time.sleep(7)  # longer than every limit, while rank 0 is busy with its log
    assert "restarting" not in job.stderr
    job.rank(rank).suspend()
    job.says("restarting")
    assert_recovered(job, "has been stopped for 2 s")
    site.assert_undisturbed()


def test_the_restart_budget_ends_in_one_error(site):
    job = site.fit("--ranks", 2, "--retries", 1)
    job.wait_for(lambda: job.rank(0), "rank 0").kill()
    job.says("restarting (1 of 1)")
    job.wait_for(lambda: job.rank(1), "rank 1").kill()
    assert job.finish() == 1
    assert "rank 1 on" in (last := job.stderr.splitlines()[-1])
    assert "no restart is left (--retries 1). The first failure: rank 0 on" in last
    assert site.status()["state"] == "failed"
    assert not site.result.exists()


def test_bad_input_is_not_tried_again(site):
    job = site.fit("--ranks", 2, settings=("-k", 30_000))
    assert job.finish() == 2
    assert job.stderr == "peermeans: k is 30,000, but there are only 20,000 rows; ask for fewer clusters\n"


def test_a_killed_supervisor_leaves_nothing_and_its_job_resumes(site):
    job = site.fit("--ranks", 2, "--checkpoint-every", 0).reach_gate()
    memory = mapped_shared_memory(job.rank(0))
    job.rank(1).suspend()
    job.process.kill()
    assert job.finish() == -signal.SIGKILL
    assert not any(path.exists() for path in memory)
    assert site.status()["state"] == "lost"
    assert "resuming" in site.fit_here().stderr
    site.assert_undisturbed()


@pytest.mark.long
def test_a_killed_keeper_is_replaced(site):
    job = site.fit("--ranks", 2).reach_gate()
    memory = mapped_shared_memory(job.rank(0))
    kill(job.process.children())
    job.says("restarting")
    assert_recovered(job, "lost the connection")
    assert not any(path.exists() for path in memory)
    site.assert_undisturbed()


@pytest.mark.parametrize("peers", [("--ranks", 2), ("--threads", 2)])
def test_a_full_disk_ends_in_one_error_and_spares_the_earlier_result(site, tmp_path, peers):
    possible = shutil.which("unshare") and not subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode
    require(possible, "mounting a small disk needs root")
    assert site.fit_here("--max-iter", 1).returncode == 0
    (disk := tmp_path / "disk").mkdir()
    script = """
        disk=$1; shift
        mount -t tmpfs -o size=1m tmpfs "$disk"
        cp points.clusters.h5 "$disk"
        cat /dev/zero > "$disk/filler" 2> /dev/null
        "$@"; status=$?
        cmp points.clusters.h5 "$disk/points.clusters.h5" && ls -A "$disk" > listing
        exit $status
    """
    prefix = "unshare", "-m", "sh", "-c", script, "sh", disk
    job = site.fit(*peers, "-o", disk / site.result.name, "--checkpoint-every", 0, prefix=prefix)
    assert job.finish() == 1
    assert job.stderr.splitlines() == [
        f"peermeans: going on without a new checkpoint: {disk / site.checkpoint.name}: No space left on device",
        f"peermeans: {disk / site.result.name}: No space left on device",
    ]
    assert (site.folder / "listing").read_text().split() == ["filler", site.result.name]
