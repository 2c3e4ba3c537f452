"""Peers as threads of one process."""

import itertools
import queue
import threading
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from peermeans.bsp.transport import EVERYONE, OUT_OF_STEP, Letter, Link, Outbox, T

# Called by each thread that must wait, before it sleeps, with: a place for the number of the latest arrival at any
# barrier, its own arrival's number, the number of threads, and two words of scratch. It may return at any time.
Linger: TypeAlias = Callable[[NDArray[np.int64], int, int, NDArray[np.int64]], None]


class Threads:
    """Run `size` peers as threads. Peer 0 is the calling thread, so that it sees Ctrl-C."""

    def __init__(self, size: int, linger: Linger | None = None) -> None:
        if size < 1:
            raise ValueError(f"a job needs at least one peer, not {size}")
        self.size, self._linger = size, linger

    def start(self, program: Callable[[Link], T]) -> list[T]:
        board = _Board(self.size, self._linger)
        results: dict[int, T] = {}
        failures: dict[int, BaseException] = {}

        def work(rank: int) -> None:
            link = _ThreadLink(board, rank)
            try:
                results[rank] = program(link)
                link.leave()
            except _AbandonedError:
                pass
            except BaseException as failure:
                failures[rank] = failure
                board.abandon()

        others = [threading.Thread(target=work, args=(rank,), daemon=True) for rank in range(1, self.size)]
        for thread in others:
            thread.start()
        work(0)
        for thread in others:
            thread.join()
        if failures:
            raise failures[min(failures)]
        return [results[rank] for rank in range(self.size)]


class _AbandonedError(BaseException):
    """Unwinds a peer after another one has failed."""


_Post: TypeAlias = tuple[Outbox, bool] | None  # with `more`; None from a peer that has ended


class _Board:
    """Where peers pin their letters. Supersteps take turns on two sides, so one barrier each is enough."""

    def __init__(self, size: int, linger: Linger | None) -> None:
        self.size, self._linger = size, linger
        self._latest = np.zeros(1, np.int64)
        self.sides: list[list[_Post]] = [[None] * size for _ in range(2)]
        self._arrivals = itertools.count(1)
        self._doors: list[queue.SimpleQueue[bool]] = [queue.SimpleQueue() for _ in range(size)]

    def wait(self, rank: int) -> None:
        """The last peer to arrive opens every door. This takes half the time of `threading.Barrier`."""
        if (arrival := next(self._arrivals)) % self.size == 0:
            for door in self._doors:
                door.put(True)
            self._latest[0] = arrival
        elif self._linger is not None:
            self._linger(self._latest, arrival, self.size, np.empty(2, np.int64))
        if not self._doors[rank].get():
            raise _AbandonedError

    def abandon(self) -> None:
        for door in self._doors:
            door.put(False)


class _ThreadLink:
    def __init__(self, board: _Board, rank: int) -> None:
        self.rank, self.size = rank, board.size
        self._board, self._side = board, 0

    def exchange(self, outbox: Outbox, more: bool) -> tuple[list[Letter], bool]:
        received: list[Letter] = []
        for post in self._meet((outbox, more)):
            if post is None:
                raise RuntimeError(OUT_OF_STEP)
            received += post[0].get(self.rank, ())
            received += post[0].get(EVERYONE, ())
            more |= post[1]
        return received, more

    def leave(self) -> None:
        self._meet(None)

    def _meet(self, post: _Post) -> list[_Post]:
        if self.size == 1:
            return [post]
        self._side ^= 1
        posts = self._board.sides[self._side]
        posts[self.rank] = post
        self._board.wait(self.rank)
        return posts
