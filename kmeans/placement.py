"""Which peer owns which cluster."""

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Longs
from peermeans.kmeans.kernels.travel import Routes
from peermeans.kmeans.neighbors import neighbor_order

_IMBALANCE = 1.06  # the busiest peer's work over the mean, above which the clusters are cut again
_SHARE_LIMITS = 0.7, 1.3  # of an equal share of the rows: memory must stay even too
_LEAST_MOVE = 1024  # rows


class Placement:
    """With as many peers as clusters, peer r owns cluster r.

    Otherwise the clusters stand in an order that keeps neighbors together, and that line of rows is cut into equal
    shares of work. Peers share a cluster that straddles a cut, and the first of them keeps its mean.
    """

    def __init__(self, k: int, peers: int) -> None:
        self._peers, self._fixed = peers, k == peers
        self._set(Routes((np.arange(k) * peers // k).astype(np.float64), np.zeros(k)))
        self.settled = self._fixed  # whether `routes` says where points live
        self._order: Longs | None = None
        self._move_work = 0.0
        self._work = np.zeros(peers)  # since the last cut

    def _set(self, routes: Routes) -> None:
        self.routes = routes
        self.owner: Ints = routes.start.astype(np.int32)
        self.by_owner: Ints = np.argsort(self.owner, kind="stable").astype(np.int32)

    def forget_neighbors(self) -> None:
        self._order = None

    def cut_again(self, centers: Doubles, sizes: Longs, rows: Longs, work: Longs) -> bool:
        """Cut anew if that is due, given each peer's rows and counted work in this iteration."""
        if self._fixed:
            return False
        self._work += work
        shares: Doubles | None
        if self._order is None:
            self._order = neighbor_order(centers, max(1, len(centers) // (8 * self._peers)))
            shares = np.ones(self._peers)
            self._move_work = (
                work.sum() / rows.sum() + 8 * centers.shape[1]
            )  # it is copied, and scored anew as all just were
        elif (shares := self._balanced(rows)) is None:
            return False
        cuts = np.concatenate([[0], np.cumsum(shares)]) * sizes.sum() / shares.sum()
        edges = np.interp(np.concatenate([[0], np.cumsum(sizes[self._order])]), cuts, np.arange(self._peers + 1))
        edges = np.minimum(edges, self._peers - 1e-9)
        start, span = np.empty((2, len(sizes)))
        start[self._order] = edges[:-1]
        span[self._order] = np.diff(edges) * (edges[:-1].astype(int) != edges[1:].astype(int))
        self._set(Routes(start, span))
        self._work, self.settled = np.zeros(self._peers), True
        return True

    def _balanced(self, rows: Longs) -> Doubles | None:
        """Shares of the rows that would even out the work, or None if the present ones are nearly as good."""
        fair = rows.mean()
        ends, effort = (np.concatenate([[0], np.cumsum(part)]) for part in (rows, self._work + 1))
        shares = np.diff(np.interp(np.linspace(0, effort[-1], self._peers + 1), effort, ends))
        shares = np.clip(shares, _SHARE_LIMITS[0] * fair, _SHARE_LIMITS[1] * fair)
        moving, waited = np.abs(np.cumsum(shares - rows)).max(), self._work.max() - self._work.mean()
        # Cut when the waiting so far has cost as much as the move would.
        pays = self._work.max() > _IMBALANCE * self._work.mean() and waited > moving * self._move_work
        crowded = rows.max() > (_SHARE_LIMITS[1] + 0.1) * fair
        return shares if moving > _LEAST_MOVE and (pays or crowded) else None
