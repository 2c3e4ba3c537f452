"""Point messages: rows leave one peer's slots and enter another's."""

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Ints, Longs, Singles
from peermeans.kmeans.buffers import frozen, round_up, zeros
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.kernels import travel
from peermeans.kmeans.kernels.cpu import LANES
from peermeans.kmeans.kernels.state import NO_CLUSTER
from peermeans.kmeans.kernels.table import FAR
from peermeans.kmeans.kernels.travel import Messages, Routes, Slots
from peermeans.kmeans.plan import Plan
from peermeans.kmeans.rows import Block, Rows
from peermeans.kmeans.store import Piece, Store, share_of, slots_for

_ROUND_BYTES = 1 << 20  # sent by one peer in one superstep
_ROOM = 2  # times a peer's share; slots that are never used take no memory
_MOST_ROWS = 2_000_000_000  # slots are numbered in 32 bits
_NONE: Ints = np.empty(0, np.int32)


class Post:
    """Holds a copy of this peer's rows as the one piece of `store`, and trades rows with the other peers."""

    def __init__(self, peer: Peer, rows: Rows, plan: Plan) -> None:
        self.store = Store(rows, plan)
        self._peer, self._channel = peer, peer.channel(np.int64)
        self._words = 1 + rows.weighted + round_up(rows.width * rows.dtype.itemsize, 8) // 8
        self._leaving = self._homes = _NONE
        self._sent = self._filled = 0  # of `_leaving`; the slots between the two are holes
        share = share_of(peer, rows)
        self._count = 0
        self._slots: Slots
        self._make_room(max(len(share), min(rows.count, _ROOM * (rows.count // peer.size + 1024), _MOST_ROWS)))
        for start in share[:: plan.piece_rows]:
            values, weights = rows.read(start, min(start + plan.piece_rows, share.stop))
            part = slice(start - share.start, start - share.start + len(values))
            self._slots.ids[part], self._slots.values[part] = np.arange(start, start + len(values)), values
            if weights is not None:
                self._slots.weights[part] = weights
        self._count = self.store.pieces[0].count = len(share)

    def address(self, slots: Ints, routes: Routes) -> int:
        """Find which of these slots' rows belong to other peers, and return how many. Overwrites `slots`."""
        homes = np.empty(len(slots), np.int32)
        leaving = travel.route(self._slots.ids, self._slots.labels, slots, routes, self._peer.rank, homes)
        self._leaving, self._homes = slots[:leaving], homes[:leaving]
        self._sent = self._filled = 0
        return leaving

    def send_some(self) -> bool:
        """Send a bounded batch of the addressed rows. Returns whether more are waiting."""
        if count := min(len(self._leaving) - self._sent, max(1, _ROUND_BYTES // (8 * self._words))):
            slots, homes = self._leaving[self._sent :][:count], self._homes[self._sent :][:count]
            self._sent += count
            sizes, records = np.bincount(homes), np.zeros((count, self._words), np.int64)
            cursors = np.cumsum(sizes) - sizes
            travel.pack(self._slots, slots, homes, cursors, self._messages(records))
            for to in np.flatnonzero(sizes).tolist():
                self._channel.send(to, records[cursors[to] - sizes[to] : cursors[to]])
        return self._sent < len(self._leaving)

    def take_in(self) -> None:
        """Put the rows that arrived into holes, and then at the end."""
        records = self._channel.inbox().reshape(-1, self._words)
        if len(records):
            slots = self._leaving[self._filled : self._sent][: len(records)]
            self._filled += len(slots)
            if (count := self._count + len(records) - len(slots)) > len(self._slots.ids):
                self._make_room(max(count, min(2 * count, _MOST_ROWS)))
            slots = np.concatenate([slots, np.arange(self._count, count, dtype=np.int32)])
            travel.unpack(self._messages(frozen(records)), self._slots, self._lower(), slots)
            self._count = count

    def tidy(self) -> None:
        """Call after the last `take_in` of an exchange."""
        if len(holes := self._leaving[self._filled : self._sent]):
            self._count, self._filled = travel.close_holes(self._slots, self._lower(), holes, self._count), self._sent
        self._slots.labels[self._count :][:LANES] = NO_CLUSTER  # the kernels read whole vectors
        self.store.pieces[0].count = self._count

    def _lower(self) -> Singles:
        return self.store.pieces[0].lower().reshape(self.store.groups, -1)

    def _messages(self, records: Longs) -> Messages:
        return Messages(records, records.view(np.float64), records.view(self.store.dtype))

    def _make_room(self, rows: int) -> None:
        if rows > _MOST_ROWS:
            raise InputError(
                f"one rank can hold {_MOST_ROWS:,} rows; use more ranks, or a --memory so small that they stream"
            )
        store, room, count = self.store, slots_for(rows), self._count
        slots = Slots(
            ids=np.zeros(room, np.int64),
            values=zeros((room, store.width), store.dtype),
            weights=np.zeros(room * store.weighted),
            labels=zeros(room, np.int32),
            upper=zeros(room, np.float32),
        )
        lower = zeros(store.groups * room, np.float32)
        if store.pieces:
            for field in Slots._fields:
                getattr(slots, field)[:count] = getattr(self._slots, field)[:count]
            lower.reshape(store.groups, -1)[:, :count] = self._lower()[:, :count]
            slots.upper[:count] = FAR  # so that their codes are made anew
        self._slots = slots
        self.movers: Ints = np.empty(room, np.int32)

        def read() -> Block:
            return Block(slots.values[: piece.count], slots.weights[: piece.count] if store.weighted else None)

        piece: Piece = Piece(
            count,
            room,
            slots.ids,
            read,
            lambda: slots.labels,
            lambda: slots.upper,
            lambda: lower,
            zeros(store.code_words * room, np.int32),
        )
        store.pieces = [piece]
