"""Peers as MPI ranks. Importing this module starts MPI; no other module imports mpi4py."""

import contextlib
import json
import os
import struct
import sys
import traceback
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import TypeAlias

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from peermeans.bsp.transport import EVERYONE, OUT_OF_STEP, Letter, Link, Outbox, PeerError, T

Bytes: TypeAlias = NDArray[np.uint8]

CALL_BYTES = 1 << 30  # the most in one MPI call: many libraries count in 32 bits
_WORKING, _MORE, _LEAVING, _FAILED = range(4)
_NOTHING: Bytes = np.empty(0, np.uint8)
_HEADER = struct.Struct("qq")


def library() -> str:
    """The name of the MPI library that was loaded. It is known before MPI starts."""
    return MPI.get_vendor()[0]


class Ranks:
    """Run one peer on each rank of a communicator, by default the world."""

    def __init__(self, comm: MPI.Intracomm = MPI.COMM_WORLD) -> None:
        if not MPI.Is_initialized():  # put off with MPI4PY_RC_INITIALIZE=0
            MPI.Init_thread()
        self.rank, self.size = comm.rank, comm.size
        self._comm = comm

    def start(self, program: Callable[[Link], T]) -> list[T]:
        comm = self._comm.Dup()  # keeps our messages apart from the caller's
        link = _RankLink(comm)
        try:
            result = program(link)
            link.leave()
            return [result]
        except _AbandonedError as abandoned:
            raise abandoned.cause from None
        except BaseException as failure:
            if (earlier := link.report(failure)) is not None:
                raise earlier from None
            raise
        finally:
            comm.Free()


class _AbandonedError(BaseException):
    """Unwinds a peer after another one has failed."""

    def __init__(self, rank: int, cause: BaseException) -> None:
        self.rank, self.cause = rank, cause


class _RankLink:
    """Every superstep starts with one all-to-all of states and sizes, which a failed rank joins too."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self.rank, self.size = comm.rank, comm.size
        self._comm = comm
        self._mid_exchange = False

    def exchange(self, outbox: Outbox, more: bool) -> tuple[list[Letter], bool]:
        parcels = {to: _pack(letters) for to, letters in outbox.items()}
        states, arrived = self._trade(_MORE if more else _WORKING, parcels)
        return [letter for parcel in arrived for letter in _unpack(parcel)], _MORE in states

    def leave(self) -> None:
        self._trade(_LEAVING, {})

    def report(self, failure: BaseException) -> BaseException | None:
        """Tell the others of a failure. If a lower rank has failed in another way, return its error."""
        if self._mid_exchange:  # the others wait inside a collective that this rank cannot join again
            print(f"rank {self.rank} failed: {traceback.format_exception_only(failure)[-1]}", end="", file=sys.stderr)
            self._comm.Abort(1)
        try:
            self._trade(_FAILED, {EVERYONE: _describe(failure)})
        except _AbandonedError as abandoned:
            if abandoned.rank != self.rank and (type(abandoned.cause), str(abandoned.cause)) != (
                type(failure),
                str(failure),
            ):
                return abandoned.cause
        return None

    def _trade(self, state: int, parcels: dict[int, Bytes]) -> tuple[list[int], list[Bytes]]:
        """Return every rank's state, and every rank's parcel for this rank followed by its parcel for all."""
        for_all = parcels.pop(EVERYONE, _NOTHING)
        told, heard = np.zeros((2, self.size, 3), np.int64)
        told[:, 0], told[:, 2] = state, len(for_all)
        for to, parcel in parcels.items():
            told[to, 1] = len(parcel)
        self._mid_exchange = True
        _wait([self._comm.Ialltoall(told, heard)])
        states, direct_sizes, broadcast_sizes = heard.T.tolist()
        direct, broadcast = self._deliver(parcels, direct_sizes), self._gather(for_all, broadcast_sizes)
        self._mid_exchange = False
        if _FAILED in states:
            first = states.index(_FAILED)
            raise _AbandonedError(first, _rebuild(broadcast[first], first))
        if 0 < states.count(_LEAVING) < self.size:
            raise _AbandonedError(states.index(_LEAVING), RuntimeError(OUT_OF_STEP))
        return states, [parcel for pair in zip(direct, broadcast, strict=True) for parcel in pair if len(parcel)]

    def _deliver(self, parcels: dict[int, Bytes], sizes: list[int]) -> list[Bytes]:
        own = parcels.pop(self.rank, _NOTHING)
        arrived = [own if rank == self.rank else np.empty(size, np.uint8) for rank, size in enumerate(sizes)]
        requests = [
            self._comm.Irecv(parcel[start : start + CALL_BYTES], sender)
            for sender, parcel in enumerate(arrived)
            if sender != self.rank
            for start in range(0, len(parcel), CALL_BYTES)
        ]
        requests += [
            self._comm.Isend(parcel[start : start + CALL_BYTES], to)
            for to, parcel in parcels.items()
            for start in range(0, len(parcel), CALL_BYTES)
        ]
        _wait(requests)
        return arrived

    def _gather(self, own: Bytes, sizes: list[int]) -> list[Bytes]:
        """All ranks' broadcast parcels. They lie end to end, and each call fills one window of that buffer."""
        starts = list(accumulate(sizes, initial=0))
        joined = np.empty(starts[-1], np.uint8)
        joined[starts[self.rank] : starts[self.rank + 1]] = own
        for start in range(0, len(joined), CALL_BYTES):
            edges = [min(max(edge - start, 0), CALL_BYTES) for edge in starts]
            counts = [end - begin for begin, end in pairwise(edges)]
            _wait([self._comm.Iallgatherv(MPI.IN_PLACE, (joined[start : start + CALL_BYTES], (counts, edges[:-1])))])
        return [joined[begin:end] for begin, end in pairwise(starts)]


def _wait(requests: list[MPI.Request]) -> None:
    """MPI's own wait spins, which starves the ranks that share its core."""
    while not MPI.Request.Testall(requests):
        os.sched_yield()


def _pack(letters: list[Letter]) -> Bytes:
    """Each letter as its channel, its length and its bytes, padded to keep the next one aligned."""
    parts: list[bytes | memoryview] = []
    for channel, batch in letters:
        parts += [_HEADER.pack(channel, len(batch)), batch, bytes(-len(batch) % 8)]
    return np.frombuffer(b"".join(parts), np.uint8)


def _unpack(parcel: Bytes) -> Iterator[Letter]:
    view, end = parcel.data.toreadonly(), 0
    while end < len(view):
        (channel, length), start = _HEADER.unpack_from(view, end), end + _HEADER.size
        yield channel, view[start : start + length]
        end = start + length + -length % 8


def _describe(failure: BaseException) -> Bytes:
    kind = type(failure)
    return np.frombuffer(json.dumps([kind.__module__, kind.__qualname__, str(failure)]).encode(), np.uint8)


def _rebuild(description: Bytes, rank: int) -> BaseException:
    """Another rank's failure as the same class of exception, so that all ranks handle it alike."""
    module, name, message = json.loads(description.tobytes())
    kind = getattr(sys.modules.get(module), name, None)
    if isinstance(kind, type) and issubclass(kind, BaseException):
        with contextlib.suppress(TypeError):  # its constructor wants more than a message
            return kind(message)
    return PeerError(f"rank {rank} failed: {name}: {message}")
