"""When checkpoints are read, written and removed. They are written by a thread, beside the next iterations."""

import contextlib
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from peermeans.bsp import state
from peermeans.kmeans.files import atomic_write, remove_abandoned_drafts
from peermeans.kmeans.inputs import Dataset
from peermeans.kmeans.progress import Checkpoint
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.settings import Settings
from peermeans.launch.failures import describe, say
from peermeans.launch.fitting import checkpoint, kept
from peermeans.launch.fitting.tracker import Tracker

_LEAST_SECONDS, _SHARE_OF_TIME = 2.0, 0.01  # between checkpoints by default, and what they may take


class Saver:
    def __init__(
        self, path: Path | None, every: float | None, dataset: Dataset, settings: Settings, tracker: Tracker
    ) -> None:
        self.path, self._every, self._tracker = path, every, tracker
        self._preparation, self._settings = dataset.preparation, settings
        self._origin = checkpoint.Origin.of(dataset.fingerprint, settings)
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._taken, self._cost = time.monotonic(), 0.0
        self._exists = self._warned = False
        self._left = self._stamp()  # the file as this run last saw it

    def load(self, restart: bool) -> Checkpoint | None:
        """This job's checkpoint. With `restart` it is removed instead; that of another job never is."""
        if self.path is None:
            return None
        self._confirm()
        kept.bring_forward(self.path, self._origin)
        if restart:
            self.path.unlink(missing_ok=True)
        if not self.path.exists():
            self._left = None
            return None
        self._point_to(self.path)
        return checkpoint.read(self.path)[1]

    def offer(self, take: Callable[[], Checkpoint]) -> None:
        """Take a checkpoint if one is due."""
        every = max(_LEAST_SECONDS, self._cost / _SHARE_OF_TIME) if self._every is None else self._every
        if self.path is None or time.monotonic() - self._taken < every:
            return
        if every == 0 or self._writing is None or self._writing.done():
            self._wait()
            self._taken = time.monotonic()
            self._writing = self._writer.submit(self._write, self.path, take())

    def save_now(self, found: Checkpoint | None) -> bool:
        """Returns whether there is a checkpoint afterwards, this one or an earlier one."""
        self._wait()
        if self.path is not None and found is not None:
            self._write(self.path, found)
        return self._exists

    def remove(self) -> None:
        self._wait()
        if self.path is not None:
            self.path.unlink(missing_ok=True)
            remove_abandoned_drafts(self.path)

    def close(self) -> None:
        self._writer.shutdown()

    def _wait(self) -> None:
        if self._writing is not None:
            self._writing.result()

    def _write(self, path: Path, found: Checkpoint) -> None:
        try:
            with atomic_write(path, self._confirm) as draft:
                checkpoint.write(draft, Model(found["centers"], self._preparation, self._settings), self._origin, found)
                self._cost = time.monotonic() - self._taken
        except state.UnreachableError:
            pass  # another run may own the file by now
        except OSError as error:  # the job itself may still succeed
            if not self._warned:
                say(f"going on without a new checkpoint: {describe(error).message}")
            self._warned = True
        else:
            self._point_to(path)

    def _confirm(self) -> None:
        """A stale run leaves the file to the run that took over. While the store is away, progress is still kept."""
        self._tracker.check()
        if self._tracker.in_touch:
            with contextlib.suppress(state.UnreachableError):
                self._tracker.job.confirm()
        if self._stamp() != self._left:  # someone else has been here, perhaps while this process was frozen
            self._tracker.job.confirm()

    def _stamp(self) -> tuple[int, int] | None:
        if self.path is not None:
            with contextlib.suppress(OSError):
                found = self.path.stat()
                return found.st_ino, found.st_mtime_ns
        return None

    def _point_to(self, path: Path) -> None:
        self._exists, self._left = True, self._stamp()
        self._tracker.tell(checkpoint=str(path.resolve()))
