"""Faults across hosts: network namespaces that talk over TCP."""

import contextlib
import json
import os
import re
import secrets
import shutil
import subprocess

import h5py
import pytest
from rig.jobs import bits
from rig.network import Network
from rig.processes import Running, wait_until
from rig.zookeeper import Ensemble
from support import BIN, ROOT, command, require

WORKERS = ("worker1", "worker2")
TIMEOUT = 3


@pytest.fixture
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    with Network(folder, ("zookeeper", "job", *WORKERS)) as made:
        (folder / "run" / "peermeans").mkdir()
        (folder / "run" / "peermeans" / "secret").write_text(secrets.token_hex(32))
        with Ensemble(folder, address=made.addresses["zookeeper"], port=2181, prefix=made.on("zookeeper")):
            yield made


class Cluster:
    def __init__(self, network, site):
        self.network, self.site, self.agents = network, site, {}
        self.env = {"PEERMEANS_ZOOKEEPER": "zookeeper:2181", "PEERMEANS_SECRET_FILE": "/run/peermeans/secret"}

    def start(self, host, *arguments):
        return self.site.start(*arguments, prefix=self.network.on(host), env=self.env)

    def start_agents(self):
        self.agents = {host: self.start(host, "agent", "--timeout", TIMEOUT) for host in WORKERS}
        for agent in self.agents.values():
            agent.says("listed")

    def fit(self, *options):
        return self.site.fit("--ranks", 3, *options, prefix=self.network.on("job"), env=self.env)

    def hosts_of_the_ranks(self):
        status = self.start("job", "status", self.site.result, "--json")
        assert status.finish() == 0
        return [member["host"] for member in json.loads(status.stdout)["members"]]

    def assert_idle(self, host):
        """Only the agent is left on a host."""
        wait_until(lambda: len(self.network.processes(host)) == (host in self.agents), f"the ranks on {host} to end")
        assert not self.network.leftovers(host)


@pytest.fixture
def cluster(network, site):
    return Cluster(network, site)


def test_compose_services_run_a_job_across_the_workers(network, tmp_path):
    status, version = subprocess.getstatusoutput("docker-compose version --short")
    require(status == 0 and not version.startswith("1."), "docker-compose 2 or later is missing; conda-forge has it")
    check = ["docker-compose", "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    settings = {**os.environ, "WORKERS": "2", "RANKS": "3"}
    services = json.loads(subprocess.run(check, env=settings, capture_output=True, check=True).stdout)["services"]
    assert not any(service.get("ports") for service in services.values())
    assert all(service["user"].split(":")[0] not in ("0", "root") for service in services.values())
    assert re.search(r":\d+\.\d+\.\d+$", services["zookeeper"]["image"])
    assert services["worker"]["deploy"]["replicas"] == 2

    with contextlib.ExitStack() as stack:

        def start(name, host, words=None):
            words = [word.replace("$$", "$") for word in words or services[name]["command"]]
            env = {**os.environ, **services[name]["environment"], "PATH": f"{BIN}:{os.environ['PATH']}"}
            running = Running([*network.on(host), *words], cwd=tmp_path, env=env)
            stack.callback(running.close)
            return running

        secret = network.folder / "run" / "peermeans" / "secret"
        secret.unlink()
        assert start("setup", "job").finish() == 0
        assert secret.stat().st_mode & 0o077 == 0
        workers = [start("worker", host) for host in WORKERS]
        for host, worker in zip(WORKERS, workers, strict=True):
            worker.says("listed")
            assert start("worker", host, services["worker"]["healthcheck"]["test"][1:]).finish() == 0
        assert start("job", "job").finish() == 0
        for worker in workers:
            assert "starting 1 of 3 ranks" in worker.stderr
            assert "refused" not in worker.stderr
            worker.process.terminate()
            assert worker.finish() == 143
    assert command("fit", tmp_path / "sample.npy", "-k", 24, "-o", tmp_path / "here.h5").returncode == 0
    assert bits(tmp_path / "sample.clusters.h5") == bits(tmp_path / "here.h5")
    with h5py.File(tmp_path / "sample.clusters.h5") as file:
        assert file.attrs["ranks"] == 3


def test_a_link_is_cut(cluster):
    cluster.start_agents()
    job = cluster.fit("--timeout", TIMEOUT, "--checkpoint-every", 0).reach_gate()
    cluster.network.link("worker1", up=False)
    job.says("restarting")
    assert job.finish() == 0
    assert f"worker1 (10.77.0.3) has been silent for {TIMEOUT} s" in job.stderr
    assert "resuming" in job.stderr
    for host in ("job", *WORKERS):
        cluster.assert_idle(host)  # the host that was cut off has ended its own ranks
    cluster.site.assert_undisturbed()


def test_an_agent_never_comes(cluster):
    absent = cluster.fit("--agents", 1, "--timeout", 2)
    assert absent.finish() == 1
    assert re.fullmatch(r"peermeans: only 0 of 1 agents came within 6 s; .*\n", absent.stderr)


def test_a_listed_agent_does_not_answer(cluster):
    cluster.agents = {"worker1": cluster.start("worker1", "agent", "--timeout", 60)}
    cluster.agents["worker1"].says("listed")
    cluster.agents["worker1"].process.suspend()
    job = cluster.fit("--timeout", TIMEOUT)
    assert job.finish() == 0
    assert "going on without the agent on worker1 (10.77.0.3): timed out" in job.stderr
    cluster.site.assert_undisturbed()


def test_a_launch_request_without_the_secret(cluster):
    agent = cluster.agents["worker1"] = cluster.start("worker1", "agent", "--port", 7400)
    agent.says("listed")
    request = """if True:
        from peermeans.launch.recovery import agent, keeper
        listing = agent.Listing("", "worker1", "10.77.0.3", 7400, 1, agent.version("peermeans"))
        order = keeper.Order("group", "job/run", ["points.npy"], ".", first=1, count=1, size=2, timeout=60)
        agent.Call(listing, 60).place(order, b"not the cluster's secret")
    """
    run = subprocess.run([*cluster.network.on("job"), BIN / "python", "-c", request], capture_output=True, text=True)
    assert "it refused the order: it does not prove the shared secret" in run.stderr
    assert "refused a request from 10.77.0.2" in agent.stderr
    assert "starting" not in agent.stderr
    cluster.assert_idle("worker1")


@pytest.mark.long
def test_a_host_that_lacks_the_input_is_named(cluster):
    shutil.copy(cluster.site.input, cluster.network.folder / "job" / "shm")  # each host has its own /dev/shm
    cluster.start_agents()
    job = cluster.start("job", "fit", "/dev/shm/points.npy", "-k", 2, "--ranks", 2)
    assert job.finish() == 2
    assert job.stderr.startswith("peermeans: on worker1: cannot read /dev/shm/points.npy")


@pytest.mark.long
def test_two_hosts_lose_only_each_other(cluster):
    cluster.start_agents()
    job = cluster.fit("--timeout", TIMEOUT, "--retries", 0).reach_gate()
    cluster.network.part(*WORKERS)
    assert job.finish() == 1
    assert "all ranks have waited for each other for 9 s" in job.stderr
    for host in ("job", *WORKERS):
        cluster.assert_idle(host)


@pytest.mark.parametrize("host", ["worker2", pytest.param("job", marks=pytest.mark.long)])
def test_a_host_is_killed(cluster, host):
    cluster.start_agents()
    options = "--timeout", TIMEOUT, "--checkpoint-every", 0
    job = cluster.fit(*options).reach_gate()
    assert cluster.hosts_of_the_ranks() == ["job", *WORKERS]
    cluster.network.power_off(host)
    if host == "job":  # with the supervisor: the command is given again when the host is back
        for worker in WORKERS:
            cluster.assert_idle(worker)
        cluster.network.clear(host)
        cluster.network.link(host, up=True)
        job.finish()
        job = cluster.fit(*options)
    else:
        job.says("restarting")
    assert job.finish() == 0
    assert "resuming" in job.stderr
    assert cluster.hosts_of_the_ranks() == ["job", "worker1", "worker1" if host == "worker2" else "worker2"]
    cluster.assert_idle("worker1")
    cluster.site.assert_undisturbed()
