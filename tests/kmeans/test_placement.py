"""Who holds which points."""

import numpy as np
import pytest
from engine import cluster

from peermeans.kmeans import post
from peermeans.kmeans.kernels import travel
from peermeans.kmeans.kernels.travel import Messages, Slots
from peermeans.kmeans.placement import Placement
from peermeans.kmeans.settings import MOST_CLUSTERS

ROWS = np.random.default_rng(0).normal(size=(30_000, 3))


def test_with_a_peer_for_each_cluster_every_move_is_a_message():
    found = cluster(ROWS[:3000], 6, peers=6, travel=True, restarts=2).clustering
    assert found.owner.tolist() == list(range(6))
    np.testing.assert_array_equal(found.peers["points"], found.sizes)
    np.testing.assert_array_equal(found.peers["wcss"], found.cluster_wcss)
    np.testing.assert_array_equal(found.history["sent"][1:], found.history["moved"][1:])


@pytest.mark.parametrize(("k", "peers"), [(40, 3), (2, 5), (1, 4)])
def test_otherwise_the_rows_are_shared_evenly_and_few_moves_cross_peers(k, peers):
    found = cluster(ROWS, k, init="random", peers=peers, travel=True, max_iter=20).clustering
    assert found.peers["points"].sum() == len(ROWS)
    assert found.peers["points"].max() < 1.4 * len(ROWS) / peers
    if k > peers:
        assert 0 < found.history["sent"][1:].sum() < 0.6 * found.history["moved"][1:].sum()


def test_a_giant_cluster_outgrows_its_peers_first_room_in_bounded_rounds(monkeypatch):
    monkeypatch.setattr(post, "_ROUND_BYTES", 20_000)
    rows = np.vstack([ROWS, 100.0 * np.arange(1, 6)[:, None] + np.zeros(3)])
    result = cluster(rows, init=rows[-6:], peers=6, travel=True)
    assert result.clustering.peers["points"].tolist() == [30_000, 1, 1, 1, 1, 1]
    assert result.bits() == cluster(rows, init=rows[-6:]).bits()


def test_the_cut_follows_the_work_once_waiting_has_cost_enough():
    placement, centers, sizes = Placement(10, 2), np.arange(10.0)[:, None], np.full(10, 10_000)
    rows, work = np.array([50_000, 50_000]), np.array([3_000_000, 1_000_000])
    assert placement.cut_again(centers, sizes, rows, work)
    assert np.bincount(placement.owner).tolist() == [5, 5]
    assert [placement.cut_again(centers, sizes, rows, work) for work in ([1_100_000, 900_000],) * 3] == [
        False,
        False,
        True,
    ]
    ((start, span),) = np.stack(placement.routes, axis=1)[placement.routes.span > 0]  # one cluster is shared
    assert 4 + (1 - start) / span == pytest.approx(5 * 50 / 55, abs=0.1)  # clusters that the busier peer keeps


def test_a_point_message_holds_a_row_number_beyond_32_bits():
    def slots(number, label):
        return Slots(np.array([number]), np.full((1, 1), 7.5), np.empty(0), np.array([label], "i4"), np.zeros(1, "f4"))

    records, first, arrived = np.zeros((1, 2), np.int64), np.zeros(1, "i4"), slots(0, 0)
    messages = Messages(records, records.view("f8"), records.view("f8"))
    travel.pack(slots(2**42 + 1, MOST_CLUSTERS - 1), first, first, np.zeros(1, np.int64), messages)
    travel.unpack(messages, arrived, np.zeros((1, 1), "f4"), first)
    assert (arrived.ids[0], arrived.labels[0]) == (2**42 + 1, MOST_CLUSTERS - 1)
