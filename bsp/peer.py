"""A peer and its typed channels: all that a BSP program sees."""

import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from peermeans.bsp.transport import EVERYONE, Letter, Link, Outbox


class Peer:
    """One of `size` copies of a program, which meet at every `sync`."""

    def __init__(self, link: Link) -> None:
        self.rank, self.size = link.rank, link.size
        self.superstep = 0
        self.bytes_sent = 0  # to other peers
        self.seconds_waiting = 0.0  # inside sync
        self._link = link
        self._channels = 0
        self._outbox: Outbox = {}
        self._inbox: list[Letter] = []

    def channel(self, dtype: DTypeLike) -> "Channel":
        """Open a channel for records of one type. All peers open their channels in the same order."""
        self._channels += 1
        return Channel(self, self._channels, np.dtype(dtype))

    def sync(self, more: bool = False) -> bool:
        """End the superstep: wait for all peers and deliver what they sent.

        Returns whether any peer passed `more`, so that a large exchange can go on in bounded rounds.
        """
        began = time.perf_counter()
        outbox, self._outbox, self._inbox = self._outbox, {}, []
        self._inbox, more = self._link.exchange(outbox, more)
        self.superstep += 1
        self.seconds_waiting += time.perf_counter() - began
        return more

    def share(self, records: NDArray[Any]) -> NDArray[Any]:
        """Spend a superstep on giving every peer all peers' arrays, joined along the first axis in rank order."""
        channel = self.channel(records.dtype)
        channel.broadcast(records)
        self.sync()
        return channel.inbox().reshape(-1, *records.shape[1:])


class Channel:
    """Batches of records between peers. A batch is copied when it is sent."""

    def __init__(self, peer: Peer, number: int, dtype: np.dtype[Any]) -> None:
        if dtype.hasobject:
            raise TypeError("a channel carries plain records, not Python objects")
        self.dtype = dtype
        self._peer, self._number = peer, number

    def send(self, to: int, records: ArrayLike) -> None:
        """Send records to one peer, which may be this one."""
        if not 0 <= to < self._peer.size:
            raise ValueError(f"there is no peer {to} among {self._peer.size}")
        self._post(to, records, copies=int(to != self._peer.rank))

    def broadcast(self, records: ArrayLike) -> None:
        """Send records to every peer, this one too."""
        self._post(EVERYONE, records, copies=self._peer.size - 1)

    def inbox(self) -> NDArray[Any]:
        """What arrived at the last `sync`, read-only: by sender, and each sender's broadcasts last."""
        batches = [batch for number, batch in self._peer._inbox if number == self._number]
        return np.frombuffer(batches[0] if len(batches) == 1 else b"".join(batches), self.dtype)

    def _post(self, to: int, records: ArrayLike, copies: int) -> None:
        if batch := np.asarray(records, self.dtype).tobytes():
            self._peer._outbox.setdefault(to, []).append((self._number, batch))
            self._peer.bytes_sent += copies * len(batch)
