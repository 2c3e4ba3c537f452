"""The clusters' sums and means: changes go to a cluster's owner, and the owner broadcasts its new mean."""

from typing import NamedTuple

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.buffers import frozen, round_up
from peermeans.kmeans.kernels import means
from peermeans.kmeans.kernels.sums import WEIGHT, Grid, Tally
from peermeans.kmeans.placement import Placement


class Update(NamedTuple):
    """What moving to the new means would do, summed over the clusters."""

    excess: float  # WCSS beyond that about the exact means, with the present centers
    next_excess: float  # and with the next ones
    shift2: float
    empty: int


class Ledger:
    def __init__(self, peer: Peer, centers: Doubles, grid: Grid, spherical: bool) -> None:
        k, padded = len(centers), round_up(centers.shape[1], 8)
        self._grid, self._spherical, self._peers = grid, spherical, peer.size
        self._limbs, self._floats = WEIGHT + len(grid.weights) + len(grid.values) * padded, means.CENTER + padded
        self.tally, self._held = (
            Tally(np.zeros((k, self._limbs), np.int64), np.zeros(k, np.bool_), np.zeros(len(grid.squares), np.int64))
            for _ in range(2)
        )
        self.means = means.Means(centers.copy(), np.zeros(k, np.int64), np.zeros(k), np.ones(k))
        self._changes, self._news = peer.channel(np.int64), peer.channel(np.float64)
        self._arrived: Longs = frozen(np.empty((0, self._limbs), np.int64))
        self._outgoing, self._messages = np.empty_like(self.tally.sums), np.empty((k, self._floats))
        self._by_cluster = np.zeros((k, 3))

    def start_from(self, centers: Doubles) -> None:
        """The next centers are not the last means, so every mean must be looked at again."""
        self.means.centers[:] = centers
        self.tally.touched[:] = True

    def send_changes(self, placement: Placement) -> None:
        ends, start = np.zeros(self._peers, np.int64), 0
        means.drain(self.tally, placement.by_owner, placement.owner, self._outgoing, ends)
        for owner, end in enumerate(ends.tolist()):
            if end:
                self._changes.send(owner, self._outgoing[start:end])
                start = end

    def take_in_changes(self) -> None:
        if len(arrived := self._changes.inbox()):
            self._arrived = arrived.reshape(-1, self._limbs)

    def broadcast_means(self, centers: Doubles) -> None:
        arrived, self._arrived = self._arrived, self._arrived[:0]
        count = means.new_means(self._held, arrived, self._grid, frozen(centers), self._spherical, self._messages)
        self._news.broadcast(self._messages[:count])

    def take_in_means(self) -> Update:
        return Update(*means.take_means(self._news.inbox().reshape(-1, self._floats), self.means, self._by_cluster))

    @property
    def weight(self) -> float:
        """Of all rows."""
        return float(np.add.reduce(self.means.weights))

    def excess_about(self, centers: Doubles) -> tuple[float, float]:
        """The WCSS about any centers beyond that about the means, and its error from their rounding over 2**-52."""
        weights, means = self.means.weights[:, None], self.means.centers * self.means.lengths[:, None]
        gaps, blur = np.abs(centers - means), 4 * np.abs(means)
        return float((weights * gaps * gaps).sum()), float((weights * blur * (gaps + 2.0**-52 * blur)).sum())

    def hand_over(self) -> None:
        """The owners have changed: the held sums go out with the next changes."""
        held = np.flatnonzero(self._held.sums.any(1))
        self.tally.sums[held] += self._held.sums[held]
        self.tally.touched[held], self._held.sums[held] = True, 0
