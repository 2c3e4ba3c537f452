"""Job state in a local folder: a JSON file for each key, and file locks, which die with their process."""

import contextlib
import json
import os
import stat
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from peermeans.bsp.state.store import Record, StateError, UnreachableError

# Looking at a dead claim takes its lock for a moment, so one try proves nothing.
_SECONDS_TO_PROBE, _SECONDS_TO_CLAIM = 0.002, 0.25


class FolderStore:
    def __init__(self, root: Path, timeout: float = 10.0) -> None:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = root.stat()
        if found.st_uid != os.getuid() or found.st_mode & stat.S_IWOTH or not os.access(root, os.W_OK):
            raise StateError(f"{root} cannot hold the job state: it must be writable, yours, and closed to others")
        self.root, self._timeout = root, timeout
        self._claims: dict[str, FileLock] = {}

    def read(self, key: str) -> Record | None:
        try:
            record: Record = json.loads(self._file(key).read_bytes())
        except (FileNotFoundError, ValueError):  # a power cut can leave an empty file
            return None
        return record

    def update(self, key: str, change: Callable[[Record | None], Record]) -> Record:
        try:
            with self._lock(key).acquire(self._timeout, poll_interval=0.005):
                record = change(self.read(key))
                self._write(key, record)
        except Timeout:
            raise UnreachableError(f"a stopped process keeps {self._file(key)} locked") from None
        return record

    def delete(self, key: str) -> None:
        for suffix in (".json", ".draft", ".lock"):
            self._file(key, suffix).unlink(missing_ok=True)

    def names(self, folder: str) -> list[str]:
        return sorted(path.stem for path in (self.root / folder).glob("*.json"))

    def claim(self, key: str, holder: Record) -> Record:
        lock = self._lock(key)
        try:
            lock.acquire(_SECONDS_TO_CLAIM, poll_interval=0.005)
        except Timeout:
            return self.read(key) or {}
        self._claims[key] = lock
        self._write(key, holder)
        return holder

    def holder(self, key: str) -> Record | None:
        if key not in self._claims:
            with contextlib.suppress(Timeout), self._lock(key).acquire(_SECONDS_TO_PROBE, poll_interval=0.002):
                self.delete(key)
                return None
        return self.read(key)

    def close(self) -> None:
        while self._claims:
            key, lock = self._claims.popitem()
            self.delete(key)
            lock.release()

    def _write(self, key: str, record: Record) -> None:
        draft = self._file(key, ".draft")  # the key's lock is held
        try:
            draft.write_text(json.dumps(record))
        except OSError as error:
            raise StateError(f"cannot write the job state in {self.root}: {error.strerror}") from error
        draft.replace(self._file(key))

    def _lock(self, key: str) -> FileLock:
        self._file(key).parent.mkdir(mode=0o700, exist_ok=True)
        return FileLock(self._file(key, ".lock"), thread_local=False)

    def _file(self, key: str, suffix: str = ".json") -> Path:
        return self.root / (key + suffix)
