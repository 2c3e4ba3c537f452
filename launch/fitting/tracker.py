"""Keeps the job's record up to date from a thread of its own, so that a slow store never stalls a superstep."""

import threading
import time
from typing import Any, Self

from peermeans.bsp import state
from peermeans.launch import stopping

PUBLISH_TIMEOUTS = 6  # how many timeouts a finished run waits for the store before it gives up
_SECONDS_BETWEEN_VISITS = 0.2
_SECONDS_BETWEEN_WRITES = 1.0  # within one stage: they take the interpreter from rank 0 for a millisecond or two


class Tracker:
    def __init__(self, job: state.Job, timeout: float) -> None:
        self.job, self._timeout = job, timeout
        self.in_touch = True  # the last visit went well
        self._news: dict[str, Any] = {}
        self._written = 0.0
        self._lost: state.LockLostError | None = None
        self._mutex, self._ended = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_visiting, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def tell(self, **fields: Any) -> None:
        """Fields for the record. A callable stands for its value, and is called only if it is still the latest."""
        with self._mutex:
            self._news |= fields

    def check(self) -> None:
        """Raise if the lock is known to be lost."""
        if self._lost is not None:
            raise self._lost

    def confirm(self) -> None:
        """Ask the store whether the lock still holds: no result is published without that."""
        deadline = time.monotonic() + (limit := PUBLISH_TIMEOUTS * self._timeout)
        while True:
            try:
                self.job.confirm()
                return
            except state.UnreachableError as error:
                if stopping.cause():
                    raise stopping.error(stopping.cause()) from None
                if time.monotonic() > deadline - self._timeout:
                    raise state.UnreachableError(
                        f"{error}, nor in {limit:g} s of trying, so the result was not written. "
                        "Run the command again to resume."
                    ) from None

    def _keep_visiting(self) -> None:
        while not self._ended.wait(_SECONDS_BETWEEN_VISITS) and self._lost is None:
            self._visit()
        if self._news and self.in_touch:
            self._visit()

    def _visit(self) -> None:
        try:
            record = self.job.confirm()
            if record["cancel"]:
                stopping.request(stopping.CANCEL)
            if stopping.cause() and not record["stopping"]:
                self.tell(stopping=True)
            due = self._ended.is_set() or time.monotonic() - self._written > _SECONDS_BETWEEN_WRITES
            if self._news and (due or any(self._news.get(n, record[n]) != record[n] for n in ("stage", "stopping"))):
                self._write()
            self.in_touch = True
        except state.LockLostError as error:
            self._lost = error
        except (state.StateError, OSError):  # away or full: the next visit tries again
            self.in_touch = False

    def _write(self) -> None:
        with self._mutex:
            news = dict(self._news)
        self.job.update(**{name: value() if callable(value) else value for name, value in news.items()})
        self._written = time.monotonic()
        with self._mutex:
            self._news = {name: value for name, value in self._news.items() if value is not news.get(name)}
