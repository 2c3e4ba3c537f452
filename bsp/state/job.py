"""A job: one record, and the locks that give one run the right to write it.

The record has `name`, `state`, `holder`, `started`, `updated`, `error` and `cancel`, and what the program adds.
"""

import hashlib
import os
import re
import secrets
import socket
import time
from dataclasses import dataclass
from typing import Any

from peermeans.bsp.state.store import Record, StateError, Store

RUNNING, DONE, STOPPED, FAILED = "running", "done", "stopped", "failed"
LOST = "lost"  # never stored: the record says running, but its lock is free
KEPT_JOBS = 50  # ended jobs; they are cut back to this many when there are twice as many
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")


class BusyError(StateError):
    """A live run holds the job, or its result."""


class LockLostError(StateError):
    """This run no longer holds its job, and must write nothing more."""


@dataclass(frozen=True)
class Job:
    """One run's hold on a job. Any process that knows `run` may write for it, while the run's locks last."""

    store: Store
    name: str
    run: str

    @classmethod
    def begin(cls, store: Store, name: str, result: str, patience: float = 0.0, **facts: Any) -> "Job":
        """Lock a job and its result until the store is closed, and start its record anew.

        The lock of a run that has died on this host is waited for, at most `patience` seconds.
        """
        if not NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a job name")
        job = cls(store, name, secrets.token_hex(8))
        holder = {"job": name, "run": job.run, "host": socket.gethostname(), "pid": os.getpid()}
        digest = hashlib.sha256(os.fsencode(result)).hexdigest()[:32]
        _lock(store, f"locks/{name}", holder, patience, f"the job {name} is running already")
        _lock(store, f"results/{digest}", holder, patience, f"{result} is being written already")
        now = time.time()
        record = {"name": name, "state": RUNNING, "holder": holder, "started": now, "updated": now, "result": result}
        store.update(f"jobs/{name}", lambda _: {**record, "error": None, "cancel": False, **facts})
        _forget_old_jobs(store)
        return job

    def confirm(self) -> Record:
        """The job's record. Raises `LockLostError` unless this run holds the job now."""
        holder = self.store.holder(f"locks/{self.name}")
        if holder is None or holder["run"] != self.run:
            raise self._lost()
        return self._own(self.store.read(f"jobs/{self.name}"))

    def update(self, error: str | None = None, **fields: Any) -> Record:
        """Change the record, which keeps its first error. A newer run's record is never written over."""

        def change(found: Record | None) -> Record:
            record = self._own(found)
            return {**record, **fields, "error": record["error"] or error, "updated": time.time()}

        self.confirm()
        return self.store.update(f"jobs/{self.name}", change)

    def _own(self, record: Record | None) -> Record:
        if record is None or record["holder"]["run"] != self.run:
            raise self._lost()
        return record

    def _lost(self) -> LockLostError:
        return LockLostError(
            f"the lock of the job {self.name} has expired, and another run may have taken over, so this one "
            "wrote no result. See 'peermeans status', or run the command again."
        )


def find(store: Store, name: str) -> Record | None:
    """A job's record, with the state LOST if its run has died."""
    record = store.read(f"jobs/{name}") if NAME.fullmatch(name) else None
    if record is not None and record["state"] == RUNNING and store.holder(f"locks/{name}") is None:
        record = store.read(f"jobs/{name}")  # it may have ended well just now
        if record is not None and record["state"] == RUNNING:
            return {**record, "state": LOST}
    return record


def jobs(store: Store) -> list[Record]:
    """All jobs, the oldest first."""
    found = (find(store, name) for name in store.names("jobs"))
    return sorted(filter(None, found), key=lambda record: record["started"])


def cancel(store: Store, record: Record) -> None:
    """Ask the run that `find` showed to stop. A later run of the same job is left alone."""

    def change(found: Record | None) -> Record:
        current = found or record
        return {**current, "cancel": True} if current["holder"] == record["holder"] else current

    store.update(f"jobs/{record['name']}", change)


def _lock(store: Store, key: str, holder: Record, patience: float, refusal: str) -> None:
    deadline = time.monotonic() + patience
    while (other := store.claim(key, holder)) != holder:
        if not other:
            raise BusyError(f"{refusal}, by a run that is just starting")
        if time.monotonic() > deadline or other["host"] != holder["host"] or _exists(other["pid"]):
            raise BusyError(
                f"{refusal}: process {other['pid']} on {other['host']} holds it. "
                f"Wait for it, or stop it with 'peermeans cancel {other['job']}'."
            )
        time.sleep(0.1)


def _exists(pid: int) -> bool:
    import psutil

    return psutil.pid_exists(pid)


def _forget_old_jobs(store: Store) -> None:
    if len(store.names("jobs")) > 2 * KEPT_JOBS:
        ended = [record for record in jobs(store) if record["state"] != RUNNING]
        for record in ended[:-KEPT_JOBS]:
            if store.holder(f"locks/{record['name']}") is None:  # not begun again since
                store.delete(f"jobs/{record['name']}")
        for name in store.names("results"):
            store.holder(f"results/{name}")  # a store clears a dead claim when it finds one
