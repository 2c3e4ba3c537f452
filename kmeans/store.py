"""The rows that one peer works on, with their labels and bounds."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Ints, Longs, Values
from peermeans.kmeans.buffers import NO_CODES, NO_WEIGHTS, frozen, round_up, zeros
from peermeans.kmeans.kernels.cpu import LANES
from peermeans.kmeans.kernels.state import NO_CLUSTER, Points
from peermeans.kmeans.kernels.table import FAR
from peermeans.kmeans.plan import Plan
from peermeans.kmeans.rows import Block, Rows
from peermeans.kmeans.shelf import OnDisk, Shelf, Shelved, in_memory

_TURNS = 4  # pieces for each peer, dealt in turn, so that sorted rows spread the work evenly
_LEAST_PIECE = 1 << 21  # numbers: a smaller piece is not worth a call


@dataclass
class Piece:
    """Some rows. Its arrays may be on disk, so they are fetched for each use."""

    count: int
    slots: int  # room in its arrays
    numbers: int | Longs  # by slot, each row's number in the input; or the first one's, if they follow each other
    read: Callable[[], Block]
    labels: Shelved
    upper: Shelved
    lower: Shelved
    codes: Ints = field(default_factory=NO_CODES.copy)

    def ids(self) -> Longs:
        if isinstance(self.numbers, int):
            return np.arange(self.numbers, self.numbers + self.count)
        return self.numbers[: self.count]

    def points(self) -> Points:
        values, weights = self.read()
        weights = NO_WEIGHTS if weights is None else frozen(weights)
        return Points(frozen(values), weights, self.labels(), self.upper(), self.lower(), self.slots, self.codes)


class Store:
    def __init__(self, rows: Rows, plan: Plan) -> None:
        self.total_count, self.width, self.dtype, self.weighted = rows.count, rows.width, rows.dtype, rows.weighted
        self.most_groups, self.keeps_codes = plan.most_groups, plan.keeps_codes
        self.pieces: list[Piece] = []
        self._on_disk = plan.bounds_on_disk
        self.groups, self.code_words = 1, 0

    @property
    def count(self) -> int:
        return sum(piece.count for piece in self.pieces)

    def new_shelf(self) -> Shelf:
        return OnDisk() if self._on_disk else in_memory

    def visit(self) -> Iterator[Points]:
        return (piece.points() for piece in self.pieces)

    def forget_labels(self) -> None:
        for piece in self.pieces:
            piece.labels()[: piece.count] = NO_CLUSTER

    def forget_bounds(self, groups: int, code_words: int) -> None:
        """The next pass scores every row against every center, and sets this many lower bounds."""
        shelf = self.new_shelf()
        for piece in self.pieces:
            piece.upper()[: piece.count] = FAR
            piece.lower = shelf(groups * piece.slots, np.float32)
            if len(piece.codes) != code_words * piece.slots:
                piece.codes = zeros(code_words * piece.slots, np.int32)
        self.groups, self.code_words = groups, code_words

    def some_rows(self, count: int) -> Values:
        """Up to about so many of this peer's rows, evenly spaced."""
        parts = [piece.read().values[:: self.count // count + 1].copy() for piece in self.pieces if count]
        return np.concatenate([np.empty((0, self.width), self.dtype), *parts])


def slots_for(count: int) -> int:
    """An odd number of vectors, so that one row's bounds do not fall into one cache set."""
    return round_up(count, 2 * LANES) + LANES


def share_of(peer: Peer, rows: Rows) -> range:
    if rows.held is not None:
        return rows.held
    return range(rows.count * peer.rank // peer.size, rows.count * (peer.rank + 1) // peer.size)


def store_in_place(peer: Peer, rows: Rows, plan: Plan) -> Store:
    """Rows stay where the input has them: in memory that the peers share, or in a file that is read in every pass."""
    if rows.held is None:
        turns = min(_TURNS, rows.count * rows.width // (peer.size * _LEAST_PIECE)) if peer.size > 1 else 1
        pieces = peer.size * max(turns, -(-rows.count // (peer.size * plan.piece_rows)))
        spans = [
            (rows.count * n // pieces, rows.count * (n + 1) // pieces) for n in range(peer.rank, pieces, peer.size)
        ]
    else:
        spans = [(start, min(start + plan.piece_rows, rows.held.stop)) for start in rows.held[:: plan.piece_rows]]
    store = Store(rows, plan)
    shelf = store.new_shelf()
    for start, stop in spans:
        if start < stop:
            read: Callable[[], Block] = functools.partial(rows.read, start, stop)
            slots = slots_for(stop - start)
            arrays = shelf(slots, np.int32), shelf(slots, np.float32), in_memory(0, np.float32)
            store.pieces.append(
                Piece(stop - start, slots, start, read if plan.streams else functools.cache(read), *arrays)
            )
    return store
