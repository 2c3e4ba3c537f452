"""The arrays in which the kernels keep the centers and do their work."""

import math
from typing import Any

import numpy as np

from peermeans.kmeans.arrays import Doubles, Values
from peermeans.kmeans.buffers import round_up, zeros
from peermeans.kmeans.kernels.codes import CHUNK, Frame
from peermeans.kmeans.kernels.cpu import LANES, REGISTER, TILE
from peermeans.kmeans.kernels.prepare import PARTS
from peermeans.kmeans.kernels.reassign import Filters
from peermeans.kmeans.kernels.sieve import RADIUS, ROOM, Sieve
from peermeans.kmeans.kernels.state import COUNTS, FACTS, UNTOUCHED, Rivals, Scratch, Verdicts, Work
from peermeans.kmeans.kernels.table import PADDING2, PANEL, ByteTable, Table
from peermeans.kmeans.neighbors import neighbor_order
from peermeans.kmeans.shape import Shape

_FRAME_BITS = 40  # the largest value is about 2**40 in the frame: its square fits float32, and so do far smaller ones
_LEAST_CELL = 2.0**-50  # far above what underflows in the frame
_BATCH_NUMBERS = 2048


def new_filters(centers: Doubles, sample: Values, largest: float, shape: Shape) -> Filters:
    """To be filled by `aim`."""
    frame = _frame(centers, sample.dtype, largest)
    sieve = _sieve(len(centers), sample, frame, shape)
    return Filters(_table(centers, shape), _byte_table(centers, shape), sieve, frame, shape.directly)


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
        framed=zeros((positions, round_up(width, REGISTER)), np.float32),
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
    radius, positions, nobody = 0.0, shape.group_size if shape.sieve_words else 0, 2 ** k.bit_length() - 1
    if positions and len(sample):
        framed = sample.astype(np.float64) * frame.scale + frame.shift[: sample.shape[1]]
        radius = 2 * math.sqrt(np.sort(np.einsum("ij,ij->i", framed, framed))[-1 - len(sample) // 64])
    return Sieve(
        cell=np.float32(max(radius / RADIUS, _LEAST_CELL)),
        diagonal=np.float32(math.sqrt(sample.shape[1]) + 0.25),
        nobody=np.int32(nobody),
        words=np.zeros((positions // TILE, shape.sieve_words, TILE), np.int32),
        halves=np.full(positions, 2**31 - 1, np.int32),
        names=np.full(positions, nobody, np.int32),
        staged=zeros((shape.sieve_words + 2, ROOM), np.int32),
        spans=np.zeros(shape.block // REGISTER + 1, np.int32),
    )


def new_work(width: int, shape: Shape) -> Work:
    block, words, rivals = shape.block, round_up(width, 16) // 4 + FACTS, 4 * LANES * PANEL
    scratch = Scratch(
        due=np.zeros(block + LANES, np.int32),
        lowest=zeros(block, np.float32),
        own=zeros(block, np.int32),
        rows=zeros((min(REGISTER, _BATCH_NUMBERS // width + 1), round_up(width, REGISTER)), np.float32),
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
