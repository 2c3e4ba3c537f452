"""One iteration of k-means on peers: two supersteps."""

from typing import NamedTuple

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.assigner import NO_MOVERS, Assigner
from peermeans.kmeans.collective import add_across
from peermeans.kmeans.ledger import Ledger, Update
from peermeans.kmeans.placement import Placement
from peermeans.kmeans.post import Post
from peermeans.kmeans.shape import Shape
from peermeans.kmeans.store import Store
from peermeans.kmeans.survey import Survey
from peermeans.kmeans.totals import Squares, middle_of, read_limbs, sum_distances, sum_squares

# Beside its means each peer broadcasts these counts, and then the limbs of its change to the WCSS.
_MOVED, _SENT, _STOP, _ROWS, _WORK, _BYTES, _WAITED, _WCSS = range(8)
_SAMPLE = 256  # rows from which the sieve takes its scale


class Outcome(NamedTuple):
    moved: int
    sent: int
    wcss_change: float  # by the rows that moved, with the centers held still
    update: Update
    stop_wanted: bool
    bytes_sent: int
    seconds_waiting: float


class Loop:
    """One peer's part in the iterations for one k. Its rows keep their labels and bounds from call to call.

    A run is `start_from`, and then `iterate` with those centers and with each next `ledger.means.centers`.
    """

    def __init__(
        self, peer: Peer, store: Store, post: Post | None, survey: Survey, centers: Doubles, spherical: bool
    ) -> None:
        self.peer, self.store, self._post, self._survey = peer, store, post, survey
        self._spherical = spherical
        self.largest = survey.largest  # no center may hold a greater magnitude
        self.placement = Placement(len(centers), peer.size)
        self.ledger = Ledger(peer, centers, survey.grid, spherical)
        self._reports = peer.channel(np.int64)
        self._meters, self._fresh = self._read_meters(), True
        self._assigner: Assigner | None = None
        self._may_sieve = store.keeps_codes
        self._squares: Squares | None = None
        self.centers = centers  # those of the last iteration
        store.forget_labels()

    def start_from(self, centers: Doubles, regroup: bool) -> bool:
        """Say that the next centers are not the last means; with `regroup`, that they have nothing to do with them.

        Returns whether the rows have no clusters yet.
        """
        self.ledger.start_from(centers)
        if regroup:
            self._assigner = None
            self.placement.forget_neighbors()
        return self._fresh

    def iterate(self, centers: Doubles, wants_stop: bool = False) -> Outcome:
        """Assign all rows to these centers. Afterwards `ledger.means` holds the next ones."""
        moved, work = self._reassign(centers)
        sent = self._address(moved)
        self.ledger.send_changes(self.placement)
        self._trade_points()  # sync

        self.ledger.broadcast_means(centers)
        self._report(moved, sent, wants_stop, work)
        self.peer.sync()

        update = self.ledger.take_in_means()
        reports = self._reports.inbox().reshape(self.peer.size, -1)
        totals = np.add.reduce(reports)
        wcss_change = read_limbs(totals[None, _WCSS:], self._survey.grid.squares).item()
        total = totals.item
        sent, waited = total(_SENT) + self._rebalance(centers, reports), total(_WAITED) / 1e9 / self.peer.size
        return Outcome(total(_MOVED), sent, wcss_change, update, total(_STOP) > 0, total(_BYTES), waited)

    def squares(self, with_total: bool = False) -> Squares:
        """Collective: the last iteration's sums of squares, by a pass over the rows."""
        if self._squares is None or (with_total and self._squares.total is None):
            middle = middle_of(self.ledger.means, self._spherical) if with_total else None
            self._squares = sum_squares(self.peer, self.store, self.centers, middle, self._survey.grid.squares)
        return self._squares

    def distances(self) -> Doubles:
        """Collective: each cluster's weighted sum of distances to its center, not squared."""
        return sum_distances(self.peer, self.store, self.centers, self._survey.distance_rounders)

    def _aim(self, centers: Doubles) -> Assigner:
        """The first update moves the centers so far that no bound outlives it, so groups are formed only after it."""
        store, assigner = self.store, self._assigner
        if assigner is not None and assigner.sieve_is_too_coarse:
            self._may_sieve = False
        shape = Shape.of(len(centers), store.width, 1 if assigner is None else store.most_groups, self._may_sieve)
        if assigner is not None and assigner.shape == shape:
            assigner.move_to(centers, store.count)
            return assigner
        store.forget_bounds(shape.groups, shape.sieve_words)
        return Assigner(centers, store.some_rows(_SAMPLE if shape.sieve_words else 0), self._survey.largest, shape)

    def _reassign(self, centers: Doubles) -> tuple[int, int]:
        store, self._assigner = self.store, self._aim(centers)
        self.centers, self._squares, self._fresh = centers, None, False
        before, movers = self._assigner.work_done, NO_MOVERS if self._post is None else self._post.movers
        moved = sum(self._assigner.reassign(p, self.ledger.tally, self._survey.grid, movers) for p in store.visit())
        return moved, self._assigner.work_done - before

    def _address(self, moved: int) -> int:
        if self._post is None or not self.placement.settled:
            return 0
        return self._post.address(self._post.movers[:moved], self.placement.routes)

    def _trade_points(self) -> None:
        """One superstep, or a few bounded ones if very many points move."""
        post, more = self._post, True
        while more:
            more = self.peer.sync(more=post is not None and post.send_some())
            self.ledger.take_in_changes()
            if post is not None:
                post.take_in()
        if post is not None:
            post.tidy()

    def _report(self, moved: int, sent: int, wants_stop: bool, work: int) -> None:
        wcss, before, self._meters = self.ledger.tally.wcss, self._meters, self._read_meters()
        traffic = self._meters[0] - before[0], self._meters[1] - before[1]
        self._reports.broadcast([moved, sent, wants_stop, self.store.count, work, *traffic, *wcss.tolist()])
        wcss.fill(0)

    def _read_meters(self) -> tuple[int, int]:
        return self.peer.bytes_sent, int(self.peer.seconds_waiting * 1e9)

    def _rebalance(self, centers: Doubles, reports: Longs) -> int:
        """Move clusters between peers if the load has drifted. Returns the number of rows sent."""
        sizes, post = self.ledger.means.sizes, self._post
        if post is None or not self.placement.cut_again(centers, sizes, reports[:, _ROWS], reports[:, _WORK]):
            return 0
        self.ledger.hand_over()
        sent = post.address(np.arange(self.store.count, dtype=np.int32), self.placement.routes)
        self._trade_points()
        return int(add_across(self.peer, np.array([sent]))[0])
