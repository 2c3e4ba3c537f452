"""A job whose ZooKeeper fails."""

import socket
import time

import pytest
from rig.zookeeper import Ensemble

PEERS = pytest.mark.parametrize("peers", [("--threads", 2), pytest.param(("--ranks", 2), marks=pytest.mark.long)])


def test_unreachable_at_the_start(site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hosts = f"127.0.0.1:{closed.getsockname()[1]}"
        run = site.fit_here("--zookeeper", hosts, "--timeout", 1)
    assert (run.returncode, run.stderr) == (1, f"peermeans: ZooKeeper at {hosts} did not answer within 1 s\n")
    assert not site.result.exists()


@PEERS
def test_its_leader_is_killed_and_then_all_of_it_is_away_for_a_while(site, tmp_path, peers):
    with Ensemble(tmp_path, size=3) as ensemble:
        cluster = "--zookeeper", ensemble.hosts, "--timeout", 30
        job = site.fit(*peers, *cluster).reach_gate()
        ensemble.kill(ensemble.leader())
        assert site.status(*cluster)["state"] == "running"
        ensemble.kill()
        job.release()
        job.wait_for(lambda: site.drafts(site.result), "the result's draft")  # no superstep waits for ZooKeeper
        time.sleep(0.5)
        assert not site.result.exists()
        ensemble.start()
        assert job.finish() == 0
        assert site.status(*cluster)["state"] == "done"
    site.assert_undisturbed()


@pytest.mark.long
def test_away_for_good(site, tmp_path):
    with Ensemble(tmp_path) as ensemble:
        job = site.fit("--zookeeper", ensemble.hosts, "--timeout", 2, "--checkpoint-every", 0).reach_gate()
    assert job.finish() == 1
    assert "so the result was not written" in job.stderr
    assert not site.result.exists()
    assert "resuming" in site.fit_here().stderr
    site.assert_undisturbed()


@PEERS
def test_a_run_whose_lock_expired_does_not_publish(site, zookeeper, peers):
    cluster = "--zookeeper", zookeeper.hosts
    stale = site.fit(*peers, *cluster, "--timeout", 3, "--checkpoint-every", 0, "--centers", "stale.csv").reach_gate()
    stale.process.suspend()
    stale.wait_for(lambda: site.status(*cluster)["state"] == "lost", "the lock expired", interval=0.2)
    other = ("--max-iter", 2)
    assert site.fit_here(*cluster, *other).returncode == 0
    published = site.result.read_bytes()
    stale.process.resume()
    assert stale.finish() == 1
    assert "has expired, and another run may have taken over" in stale.stderr.splitlines()[-1]
    assert site.result.read_bytes() == published
    assert site.status(*cluster)["settings"]["max_iter"] == 2
    kept = f"{site.result.name}.kept-1.checkpoint"  # the stale run's, which the other run set aside
    assert {path.name for path in site.folder.iterdir()} == {site.input.name, site.result.name, kept}
