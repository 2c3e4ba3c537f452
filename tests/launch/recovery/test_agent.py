"""What an agent and a supervisor ask of each other."""

import contextlib
import dataclasses
import threading

import pytest

from peermeans.bsp.state.folder import FolderStore
from peermeans.launch.recovery import agent, keeper

SECRET = b"the cluster's secret"


@pytest.fixture
def serving():
    with agent.Agent("127.0.0.1", 0, SECRET) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_only_agents_with_the_secret_count_as_listed(serving, tmp_path):
    with contextlib.closing(FolderStore(tmp_path)) as store, agent.Agent("127.0.0.1", 0, b"another secret") as other:
        for one in (serving, other):
            one.list_in(store)
        store.claim("agents/unsigned", dataclasses.asdict(other.listing))
        store.claim("agents/malformed", {"proof": "é"})
        assert agent.listed(store, SECRET) == [serving.listing]


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"first": 0}, "rank 0, which alone writes files"),
        ({"size": 1}, "not among the job's"),
        ({"count": 2}, "not among the job's"),
        ({"count": 0}, "not among the job's"),
        ({"group": "*"}, "not plain"),
    ],
)
def test_even_a_signed_order_is_checked(serving, change, refusal):
    order = keeper.Order("group", "job/run", ["points.npy"], ".", first=1, count=1, size=2, timeout=60)
    call = agent.Call(serving.listing, 60)
    with contextlib.closing(call.wire), pytest.raises(ValueError, match=refusal):
        call.place(dataclasses.replace(order, **change), SECRET)
    assert not serving.keepers
