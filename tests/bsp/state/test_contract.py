"""One contract for both homes of the job state."""

import contextlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from kazoo.exceptions import NoAuthError
from rig.processes import wait_until
from rig.zookeeper import plain_client

from peermeans.bsp import state
from peermeans.bsp.state import job as job_module
from peermeans.bsp.state.folder import FolderStore
from peermeans.bsp.state.zookeeper import ZooKeeperStore

HOLD = """
import sys
from pathlib import Path
from peermeans.bsp import state
from peermeans.bsp.state.folder import FolderStore
from peermeans.bsp.state.zookeeper import ZooKeeperStore
home = sys.argv[1]
store = FolderStore(Path(home)) if home.startswith("/") else ZooKeeperStore(home, timeout=2)
state.Job.begin(store, "a", "/a.h5")
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(params=["folder", "zookeeper"])
def home(request, tmp_path):
    return tmp_path / "state" if request.param == "folder" else request.getfixturevalue("zookeeper").empty_part()


@pytest.fixture
def connect(home):
    with contextlib.ExitStack() as stack:
        kind = ZooKeeperStore if isinstance(home, str) else FolderStore
        yield lambda: stack.enter_context(contextlib.closing(kind(home)))


def test_records_are_read_listed_and_deleted(connect):
    one, other = connect(), connect()
    assert (one.read("things/a"), one.names("things")) == (None, [])
    for name in ("b.v2", "a"):
        one.update(f"things/{name}", lambda _: {"text": "é\n", "number": 0.1})
    assert (other.read("things/a"), other.names("things")) == ({"text": "é\n", "number": 0.1}, ["a", "b.v2"])
    other.delete("things/a")
    other.delete("things/a")
    assert one.names("things") == ["b.v2"]


def test_no_update_is_lost(connect):
    def count(store):
        for _ in range(20):
            store.update("things/count", lambda found: {"n": (found or {"n": 0})["n"] + 1})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, [connect(), connect()] * 2))
    assert connect().read("things/count") == {"n": 80}


def test_one_of_several_claims_wins_until_its_store_closes(connect):
    stores = [connect() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: stores[n].claim("locks/x", {"n": n}), range(4)))
    (winner,) = [n for n in range(4) if answers[n] == {"n": n}]
    assert stores[winner - 1].holder("locks/x") == {"n": winner}
    stores[winner].close()
    assert stores[winner - 1].holder("locks/x") is None


def test_a_second_run_or_writer_is_told_who_holds_the_job(connect):
    state.Job.begin(connect(), "a", "/a.h5")
    with pytest.raises(state.BusyError, match=f"job a is running already: process {os.getpid()} on .*cancel a"):
        state.Job.begin(connect(), "a", "/other.h5")
    with pytest.raises(state.BusyError, match=rf"/a\.h5 is being written already: process {os.getpid()} on .*cancel a"):
        state.Job.begin(connect(), "b", "/a.h5")
    assert [record["name"] for record in state.jobs(connect())] == ["a"]


def test_the_lock_of_a_killed_run_frees_itself(home, connect):
    with subprocess.Popen([sys.executable, "-c", HOLD, home], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        assert state.find(connect(), "a")["state"] == "running"
        run.kill()
    store = connect()
    wait_until(lambda: state.find(store, "a")["state"] == "lost", "the lock to go")
    assert state.Job.begin(store, "a", "/a.h5", patience=60).confirm()["state"] == "running"


def test_a_stale_run_cannot_move_the_checkpoint_pointer(connect):
    first = state.Job.begin(connect(), "a", "/a.h5")
    stale = state.Job(connect(), "a", first.run)
    assert stale.update(checkpoint="first")["checkpoint"] == "first"
    first.store.close()
    with pytest.raises(state.LockLostError):
        stale.confirm()
    second = state.Job.begin(connect(), "a", "/a.h5", checkpoint="second")
    with pytest.raises(state.LockLostError):
        stale.update(checkpoint="stale")
    assert second.confirm()["checkpoint"] == "second"


def test_the_first_error_and_the_cancel_request_are_kept(connect):
    job, other = state.Job.begin(connect(), "a", "/a.h5"), connect()
    state.cancel(other, state.find(other, "a"))
    job.update(error="first")
    record = job.update(error="second", wcss=2.0)
    assert (record["error"], record["cancel"], record["wcss"]) == ("first", True, 2.0)


def test_a_late_cancel_spares_the_next_run(connect):
    first, other = state.Job.begin(connect(), "a", "/a.h5"), connect()
    seen = state.find(other, "a")
    first.store.close()
    second = state.Job.begin(connect(), "a", "/a.h5")
    state.cancel(other, seen)
    assert not second.confirm()["cancel"]


def test_ended_jobs_do_not_pile_up(connect, monkeypatch):
    monkeypatch.setattr(job_module, "KEPT_JOBS", 2)
    state.Job.begin(connect(), "live", "/live.h5")
    for number in range(8):
        job = state.Job.begin(connect(), f"job{number}", f"/{number}.h5")
        job.update(state="done")
        job.store.close()
    names = [record["name"] for record in state.jobs(connect())]
    assert len(names) <= 4
    assert [names[0], *names[-2:]] == ["live", "job6", "job7"]


def test_the_folder_is_private(tmp_path):
    assert FolderStore(tmp_path / "state").root.stat().st_mode & 0o077 == 0
    (tmp_path / "state").chmod(0o777)
    with pytest.raises(state.StateError, match="closed to others"):
        FolderStore(tmp_path / "state")


def test_a_secret_closes_new_and_earlier_nodes(zookeeper):
    hosts = zookeeper.empty_part()
    with contextlib.closing(ZooKeeperStore(hosts)) as store:
        store.update("jobs/earlier", lambda _: {})
    with contextlib.closing(ZooKeeperStore(hosts, b"the right secret")) as store:
        store.update("jobs/new", lambda _: {})
        with plain_client(hosts) as client:
            for attempt in (client.get, client.delete):
                for name in ("earlier", "new"):
                    with pytest.raises(NoAuthError):
                        attempt(f"/peermeans/jobs/{name}")
        assert store.names("jobs") == ["earlier", "new"]
    for secret in (None, b"another secret"):
        with (
            pytest.raises(state.StateError, match="closed to this user"),
            contextlib.closing(ZooKeeperStore(hosts, secret)) as store,
        ):
            store.names("jobs")
