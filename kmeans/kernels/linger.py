"""Waiting for other threads without falling asleep: waking up takes longer than a small iteration."""

import time

import numpy as np
from numba import types

from peermeans.kmeans.arrays import Longs
from peermeans.kmeans.kernels.compiler import inlined, kernel

_PATIENCE_NS = 1_000_000
_TURN_NS = 60_000  # about the Python between an iteration's last sync and its next pass

_sched_yield = types.ExternalFunction("sched_yield", types.intc())
_clock_gettime = types.ExternalFunction("clock_gettime", types.intc(types.intc, types.uintp))
_MONOTONIC = time.CLOCK_MONOTONIC


@kernel
def linger(latest: Longs, arrival: int, size: int, clock: Longs) -> None:
    """For `bsp.Threads`: wait a short while for the others, and then for this thread's turn at the interpreter.

    Threads leave in the order in which they came, each when the one before has reached the next barrier or has had
    its time. If they all left at once, all but one would fall asleep on the interpreter's lock.
    """
    latest[0], place = max(latest[0], arrival), arrival % size
    opening = arrival - place + size
    if _await(latest, opening, _PATIENCE_NS, clock):
        _await(latest, opening + place, place * _TURN_NS, clock)


@inlined
def _await(latest: Longs, arrival: int, nanoseconds: int, clock: Longs) -> bool:
    deadline = _now(clock) + nanoseconds
    while latest[0] < arrival and _now(clock) < deadline:
        _sched_yield()
    return bool(latest[0] >= arrival)


@inlined
def _now(clock: Longs) -> int:
    _clock_gettime(_MONOTONIC, np.uintp(clock.ctypes.data))
    return int(clock[0] * 1_000_000_000 + clock[1])
