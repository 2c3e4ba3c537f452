"""The rows that one peer works on, with their labels and bounds."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Longs
from peermeans.kmeans.buffers import NO_WEIGHTS, frozen, round_up
from peermeans.kmeans.kernels.cpu import LANES
from peermeans.kmeans.kernels.state import NO_CLUSTER, Points
from peermeans.kmeans.kernels.table import FAR
from peermeans.kmeans.plan import Plan
from peermeans.kmeans.rows import Block, Rows
from peermeans.kmeans.shelf import OnDisk, Shelf, Shelved, in_memory

_TURNS = 4  # pieces for each peer, dealt in turn, so that sorted rows spread the work evenly
_LEAST_PIECE = 1 << 19  # numbers: a smaller piece is not worth a call


@dataclass
class Piece:
    """Some rows. Its arrays may be on disk, so they are fetched for each use."""

    count: int
    slots: int  # room in its arrays
    ids: Callable[[], Longs]  # each row's number in the input
    read: Callable[[], Block]
    labels: Shelved
    upper: Shelved
    lower: Shelved

    def points(self) -> Points:
        values, weights = self.read()
        weights = NO_WEIGHTS if weights is None else frozen(weights)
        return Points(frozen(values), weights, self.labels(), self.upper(), self.lower(), self.slots)


class Store:
    def __init__(self, rows: Rows, plan: Plan) -> None:
        self.total_count, self.width, self.dtype, self.weighted = rows.count, rows.width, rows.dtype, rows.weighted
        self.most_groups = plan.most_groups
        self.pieces: list[Piece] = []
        self._on_disk = plan.bounds_on_disk
        self.groups = 1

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

    def forget_bounds(self, groups: int) -> None:
        """The next pass scores every row against every center, and sets this many lower bounds."""
        shelf = self.new_shelf()
        for piece in self.pieces:
            piece.upper()[: piece.count] = FAR
            piece.lower = shelf(groups * piece.slots, np.float32)
        self.groups = groups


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
            slots, ids = slots_for(stop - start), functools.partial(np.arange, start, stop, dtype=np.int64)
            arrays = shelf(slots, np.int32), shelf(slots, np.float32), in_memory(0, np.float32)
            store.pieces.append(
                Piece(stop - start, slots, ids, read if plan.streams else functools.cache(read), *arrays)
            )
    return store
