"""One thread's means of giving rows their nearest centers."""

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Values
from peermeans.kmeans.buffers import frozen, zeros
from peermeans.kmeans.kernels.compiler import pinned
from peermeans.kmeans.kernels.cpu import LANES
from peermeans.kmeans.kernels.reassign import aim, reassign
from peermeans.kmeans.kernels.several import Ranking, rank_centers
from peermeans.kmeans.kernels.state import SIFTED, UNSIFTED, WORK, Points
from peermeans.kmeans.kernels.sums import Grid, Tally
from peermeans.kmeans.shape import Shape
from peermeans.kmeans.workspace import new_filters, new_work

NO_TALLY = Tally(np.empty((0, 0), np.int64), np.empty(0, np.bool_), np.empty(0, np.int64))
NO_GRID = Grid(np.empty(0), np.empty(0), np.empty(0))
NO_MOVERS: Ints = np.empty(0, np.int32)

_MOST_UNSIFTED = 0.4  # of the due rows
_FEW_COLUMNS = 12  # with more, all centers are about equally far apart


class Assigner:
    def __init__(self, centers: Doubles, sample: Values, largest: float, shape: Shape) -> None:
        """`sample` shows the rows' type and, for a sieve, their spread. No center will hold more than `largest`."""
        self.shape = shape
        self._filters, self._work = new_filters(centers, sample, largest, shape), new_work(centers.shape[1], shape)
        self._count = self._work.scratch.counts.item
        self._aim, self._reassign = pinned(aim, sample.dtype), pinned(reassign, sample.dtype)
        self._aim(self._filters, frozen(centers), True, False)

    @property
    def work_done(self) -> int:
        """A count of the work so far, weighted to come near CPU cycles."""
        sifting = 8 + self.shape.group_size * (self.shape.sieve_words + 2) // 32
        return self._count(WORK) + self._count(SIFTED) * sifting

    @property
    def sieve_is_too_coarse(self) -> bool:
        return self._count(UNSIFTED) > _MOST_UNSIFTED * self._count(SIFTED)

    def move_to(self, centers: Doubles, rows: int) -> None:
        """Each move must be followed by one `reassign` of all points that keep their bounds."""
        k, width = centers.shape
        by_neighbors = self.shape.groups == 1 and width <= _FEW_COLUMNS and rows >= 8 * k * k
        self._aim(self._filters, frozen(centers), False, by_neighbors)

    def reassign(self, points: Points, tally: Tally = NO_TALLY, grid: Grid = NO_GRID, movers: Ints = NO_MOVERS) -> int:
        return self._reassign(points, self._filters, self._work, tally, grid, movers)

    def rank(self, values: Values, out: Ranking) -> None:
        table, frame = self._filters.table, self._filters.frame
        rank_centers(values, table, frame, self._work.scratch, zeros(len(table.cluster) * LANES, np.float32), out)
