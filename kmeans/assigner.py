"""The centers and working memory with which one thread gives rows their nearest centers."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Values
from peermeans.kmeans.buffers import frozen, round_up, zeros
from peermeans.kmeans.kernels.codes import CHUNK, MOST_COLUMNS, Frame
from peermeans.kmeans.kernels.cpu import HAS_AVX2, LANES, REGISTER, TILE
from peermeans.kmeans.kernels.prepare import PARTS
from peermeans.kmeans.kernels.reassign import Filters, aim, reassign
from peermeans.kmeans.kernels.several import Ranking, rank_centers
from peermeans.kmeans.kernels.sieve import RADIUS, ROOM, Sieve
from peermeans.kmeans.kernels.state import (
    COUNTS,
    FACTS,
    SIFTED,
    UNSIFTED,
    UNTOUCHED,
    WORK,
    Points,
    Rivals,
    Scratch,
    Verdicts,
    Work,
)
from peermeans.kmeans.kernels.sums import Grid, Tally
from peermeans.kmeans.kernels.table import PADDING2, PANEL, ByteTable, Table
from peermeans.kmeans.neighbors import neighbor_order

NO_TALLY = Tally(np.empty((0, 0), np.int64), np.empty(0, np.bool_), np.empty(0, np.int64))
NO_GRID = Grid(np.empty(0), np.empty(0), np.empty(0))
NO_MOVERS: Ints = np.empty(0, np.int32)
_NO_SIEVE = Sieve(
    np.float32(1),
    np.float32(1),
    np.int32(0),
    np.empty((0, 0, 0), np.int32),
    NO_MOVERS,
    NO_MOVERS,
    np.empty((0, 0), np.int32),
    NO_MOVERS,
)

_BYTES_PAY = 4096  # numbers in all centers, from which the kernel tries the byte filter
_LEAST_GROUP, _GROUP_STEPS = 24, 2048  # a smaller group costs more in listing and laying out its rows than it saves
_BLOCK_ROWS, _BLOCK_NUMBERS = 2048, 1 << 19  # a block's bytes stay in the second-level cache
_SIEVE_CLUSTERS, _SIEVE_COLUMNS, _SIEVE_WORDS = 767, 256, 6400  # beyond these, bounds for groups or bytes do better
_SIEVE_BLOCK = 4
_MOST_UNSIFTED = 0.4  # of the rows: beyond that the grid is too coarse for the data, and the sieve is put away
_FEW_COLUMNS = 12  # with more, all centers are about equally far apart
_FRAME_BITS = 40  # the largest value is about 2**40 in the frame: its square fits float32, and so do far smaller ones


class Shape(NamedTuple):
    """How the kernels cut up a problem. It changes their speed, never a label."""

    in_bytes: bool  # where that pays, block by block
    group_size: int
    groups: int
    block: int  # rows
    sieve_words: int = 0  # in a row's code; 0 without the sieve

    @staticmethod
    @functools.lru_cache
    def of(k: int, width: int, most_groups: int, may_sieve: bool = False) -> "Shape":
        block, words = round_up(min(_BLOCK_ROWS, _BLOCK_NUMBERS // width + 1), LANES), -(-width // 2)
        if (
            may_sieve
            and HAS_AVX2
            and 1 < k <= _SIEVE_CLUSTERS
            and width <= _SIEVE_COLUMNS
            and k * words <= _SIEVE_WORDS
        ):
            return Shape(
                False,
                round_up(k, TILE),
                1,
                round_up(min(_SIEVE_BLOCK * _BLOCK_ROWS, (1 << 17) // width + 2 * LANES), LANES),
                words,
            )
        in_bytes = HAS_AVX2 and min(k, width) >= 16 and k * width >= _BYTES_PAY and width <= MOST_COLUMNS
        steps = width // 2 if in_bytes else width  # the time for one center and vector of rows
        worth_a_bound = max(_LEAST_GROUP, _GROUP_STEPS // (steps + 4))
        groups = max(1, min(most_groups, k // worth_a_bound))
        group_size = round_up(-(-k // groups), TILE)
        return Shape(in_bytes, group_size, -(-k // group_size), block)


class Assigner:
    def __init__(
        self, centers: Doubles, dtype: np.dtype[Any], largest: float, shape: Shape, sample: Values | None = None
    ) -> None:
        """`largest` is the greatest magnitude that a center will hold. A shape with a sieve needs a sample of rows."""
        self.shape, frame = shape, _frame(centers, dtype, largest)
        sieve = _NO_SIEVE if sample is None else _sieve(len(centers), sample, frame, shape)
        self._filters = Filters(_table(centers, shape), _byte_table(centers, shape), sieve, frame)
        self._work = _work(centers.shape[1], shape)
        aim(self._filters, frozen(centers), True, False)

    @property
    def work_done(self) -> int:
        """A count of the work so far, weighted to come near CPU cycles."""
        counts, shape = self._work.scratch.counts.tolist(), self.shape
        return int(counts[WORK] + counts[SIFTED] * (8 + shape.group_size * (shape.sieve_words + 2) // 32))

    def move_to(self, centers: Doubles, rows: int) -> None:
        """Each move must be followed by one `reassign` of all points that keep their bounds."""
        counts, (k, width) = self._work.scratch.counts.tolist(), centers.shape
        if counts[UNSIFTED] > _MOST_UNSIFTED * counts[SIFTED]:
            self._filters = self._filters._replace(sieve=_NO_SIEVE)
        aim(
            self._filters,
            frozen(centers),
            False,
            self.shape.groups == 1 and width <= _FEW_COLUMNS and rows >= 8 * k * k,
        )

    def reassign(self, points: Points, tally: Tally = NO_TALLY, grid: Grid = NO_GRID, movers: Ints = NO_MOVERS) -> int:
        return reassign(points, self._filters, self._work, tally, grid, movers)

    def rank(self, values: Values, out: Ranking) -> None:
        table, _, _, frame = self._filters
        rank_centers(values, table, frame, self._work.scratch, zeros(len(table.cluster) * LANES, np.float32), out)


def _frame(centers: Doubles, dtype: np.dtype[Any], largest: float) -> Frame:
    """The origin is the mean of the centers less their outliers, as rounding errors grow with the distance from it."""
    some = centers[:: -(-len(centers) // 128)]
    middle = np.partition(some, len(some) // 2, axis=0)[len(some) // 2]
    spread = np.abs(some - middle).max(1)
    origin = some[spread <= 4 * np.sort(spread)[len(some) // 2]].mean(0)
    scale = 2.0 ** min(_FRAME_BITS - math.frexp(largest)[1], 126 if dtype == np.float32 else 400)
    shift = np.zeros(round_up(len(origin), REGISTER), dtype)
    shift[: len(origin)] = -scale * origin
    return Frame(scale, shift)


def _table(centers: Doubles, shape: Shape) -> Table:
    (k, width), positions = centers.shape, round_up(len(centers), TILE)
    cluster, position = np.full(positions, -1, np.int32), np.empty(k, np.int32)
    cluster[:k] = neighbor_order(centers, shape.group_size)
    position[cluster[:k]] = np.arange(k)
    return Table(
        centers=centers.copy(),
        framed=zeros((k, round_up(width, REGISTER)), np.float32),
        lengths=np.zeros(k, np.float32),
        motion=np.zeros(k + 1 + REGISTER, np.int32),
        drift=np.zeros(k, np.float32),
        group_drift=np.zeros(shape.groups, np.float32),
        position=position,
        group=position // np.int32(shape.group_size),
        cluster=cluster,
        norm2=np.full(positions, PADDING2),
        floats=np.zeros((positions // TILE, width, TILE), np.float32),
        group_size=shape.group_size,
        # Each column rounds a partial sum of up to 2 (|x|^2 + |c|^2) and one of |x|^2; the 16 covers all other steps.
        margin=np.float32(1.1 * (3 * width + 16) * 2.0**-24),
    )


def _byte_table(centers: Doubles, shape: Shape) -> ByteTable:
    width, tiles = centers.shape[1], -(-len(centers) // TILE) * shape.in_bytes
    return ByteTable(
        words=np.zeros((tiles, -(-width // 4), TILE), np.int32),
        bias=np.zeros((tiles, -(-width // CHUNK), TILE), np.int32),
        step=np.zeros(tiles * TILE, np.float32),
        coarsest=np.zeros(tiles, np.float32),
        limits=np.zeros(2, np.float32),
        scratch=np.zeros(round_up(width, REGISTER) // 4, np.int32),
    )


def _sieve(k: int, sample: Values, frame: Frame, shape: Shape) -> Sieve:
    """The ball reaches twice as far as nearly all of a sample of the rows."""
    framed = sample.astype(np.float64) * frame.scale + frame.shift[: sample.shape[1]]
    lengths2 = np.sort(np.einsum("ij,ij->i", framed, framed))
    radius, nobody = 2 * math.sqrt(lengths2[-1 - len(sample) // 64]), 2 ** k.bit_length() - 1
    return Sieve(
        cell=np.float32(max(radius / RADIUS, 2.0**-50)),
        diagonal=np.float32(math.sqrt(sample.shape[1]) + 0.25),
        nobody=np.int32(nobody),
        words=np.zeros((shape.group_size // TILE, shape.sieve_words, TILE), np.int32),
        halves=np.full(shape.group_size, 2**31 - 1, np.int32),
        names=np.full(shape.group_size, nobody, np.int32),
        staged=zeros((shape.sieve_words + 2, ROOM), np.int32),
        spans=np.zeros(2 * shape.block // REGISTER + 2, np.int32),
    )


def _work(width: int, shape: Shape) -> Work:
    block, words, rivals = shape.block, round_up(width, 16) // 4 + FACTS, 4 * LANES * PANEL
    scratch = Scratch(
        due=np.zeros(block + LANES, np.int32),
        lowest=zeros(block, np.float32),
        own=zeros(block, np.int32),
        rows=zeros((REGISTER, round_up(width, REGISTER)), np.float32),
        partial=zeros((PARTS * REGISTER, REGISTER), np.float32),
        codes=zeros((block * shape.in_bytes, words), np.int32),
        tile=zeros(max(width + 3, words) * LANES, np.float32),
        scores=zeros(PANEL * LANES, np.float32),
        lanes=zeros(4 * LANES, np.float32),
        places=zeros(LANES, np.int64),
        counts=np.zeros(COUNTS, np.int64),
    )
    return Work(
        scratch,
        Rivals(np.empty(rivals, np.int32), np.empty(rivals, np.int32), np.empty(rivals, np.float32)),
        Verdicts(
            was=np.full(block, UNTOUCHED, np.int32),
            was2=np.empty(block),
            now2=np.empty(block),
            changes=np.empty(block + 8),
            touched=np.empty(block + LANES, np.int32),
        ),
    )
