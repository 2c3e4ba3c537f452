"""The request to stop, from Ctrl-C, SIGTERM or `peermeans cancel`. Like signals, it belongs to the process."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from peermeans.launch import launcher
from peermeans.launch.failures import CancelledError, TerminatedError

CANCEL = 1 << 10  # a cause, beside the numbers of the signals
_SECONDS_BEFORE_FORCE = 0.5  # launchers and `timeout` may deliver one Ctrl-C twice


@dataclass
class _Request:
    cause: int = 0
    time: float = 0.0
    postponed: bool = False
    at_once: bool = False


_request = _Request()


@contextlib.contextmanager
def listening(at_once: bool) -> Iterator[None]:
    """Turn signals into a request. A rank cannot obey it `at_once`: it may be in the middle of an exchange."""
    global _request
    launch = launcher.current()
    # Under a supervisor, a signal to another rank than 0 is the loss of that rank, and the job goes on.
    expendable = launch is not None and launch.rank > 0 and launcher.SUPERVISED in os.environ
    _request = _Request(at_once=at_once)
    handler = signal.SIG_DFL if expendable else _handle
    earlier = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler_before in earlier.items():
            signal.signal(number, handler_before)
        _request = _Request()


def request(cause: int) -> None:
    if not _request.cause:
        _request.cause, _request.time = cause, time.monotonic()


def cause() -> int:
    """Why this process should stop, or 0."""
    return _request.cause


def postpone() -> None:
    """There is work to keep from now on, so the program will look at `cause` and stop by itself."""
    _request.postponed = True


def check() -> None:
    if _request.cause and not _request.postponed:
        raise error(_request.cause)


def error(cause: int, sequel: str = "") -> Exception:
    if cause == signal.SIGTERM:
        return TerminatedError(f"terminated{sequel}")
    return CancelledError(f"{'cancelled' if cause == CANCEL else 'interrupted'}{sequel}")


def _handle(number: int, frame: FrameType | None) -> None:
    if number == signal.SIGINT and _request.cause and time.monotonic() - _request.time > _SECONDS_BEFORE_FORCE:
        raise KeyboardInterrupt
    if not _request.cause:
        request(number)
        if _request.at_once:
            check()
