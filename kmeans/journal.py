"""The log of a fit, and the checkpoints from which it goes on."""

import time
from typing import Any, TypeVar

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Longs, Records
from peermeans.kmeans.clustering import MOST_CLUSTERS_WITH_SIZE_HISTORY
from peermeans.kmeans.progress import STEP, Checkpoint, Step, StoppedError, Watcher

T = TypeVar("T")

_BEST_FIRST = "best.centers", "refined.centers", "run.centers"


class Journal:
    """Besides the log, it keeps `state`: whatever the parts of a fit need in order to go on from the last line.

    They change it only by putting in new values, and on a resume they find their entries there.
    """

    def __init__(self, peer: Peer, watcher: Watcher, last_k: int, resume: Checkpoint | None = None) -> None:
        self.watcher, self._peer = watcher, peer
        self.state: dict[str, Any] = {}
        self.restart = 0
        self._last_k = last_k
        self._steps: list[Step] = []
        self._sizes: list[Longs] = []
        if resume is not None:
            self.state = {name: value if value.ndim else value.item() for name, value in resume.items()}
            lines = zip(*(self.state.pop(f"history.{name}").tolist() for name in Step._fields), strict=True)
            self._steps, self._sizes = [Step(*line) for line in lines], list(self.state.pop("history.sizes"))
        self._at_last_line = dict(self.state)
        self._began = time.perf_counter() - (self._steps[-1].seconds if self._steps else 0.0)

    def write(self, centers: Doubles, sizes: Longs, **figures: Any) -> None:
        step = Step(
            len(self._steps), seconds=time.perf_counter() - self._began, restart=self.restart, k=len(centers), **figures
        )
        self._steps.append(step)
        self._at_last_line = dict(self.state)
        sizes = sizes.copy()
        if self._last_k <= MOST_CLUSTERS_WITH_SIZE_HISTORY:
            self._sizes.append(np.zeros(self._last_k, np.int64))
            self._sizes[-1][: len(sizes)] = sizes
        self.watcher.step(step, centers, sizes, self.checkpoint)

    def keep(self, name: str, record: Any) -> None:
        """Put a dataclass of numbers, float arrays and words into the state. Words are kept as bytes."""
        for field, value in vars(record).items():
            self.state[f"{name}.{field}"] = np.frombuffer(value.encode(), np.uint8) if isinstance(value, str) else value

    def recall(self, name: str, kind: type[T]) -> T | None:
        fields = {
            key.removeprefix(f"{name}."): value for key, value in self.state.items() if key.startswith(f"{name}.")
        }
        words = {
            key: value.tobytes().decode() for key, value in fields.items() if getattr(value, "dtype", 0) == np.uint8
        }
        return kind(**fields | words) if fields else None

    def forget(self, name: str) -> None:
        self.state = {key: value for key, value in self.state.items() if not key.startswith(f"{name}.")}

    def checkpoint(self) -> Checkpoint:
        history = self.history()
        lines = {f"history.{name}": history[name].copy() for name in Step._fields}
        entries = {**self._at_last_line, **lines, "history.sizes": np.array(self._sizes, np.int64)}
        entries["centers"] = next(entries[key] for key in _BEST_FIRST if key in entries)
        return {name: np.asarray(value) for name, value in entries.items()}

    def history(self) -> Records:
        return np.array([tuple(step) for step in self._steps], STEP)

    def size_history(self) -> Longs | None:
        return np.array(self._sizes) if self._sizes else None

    def pause(self) -> None:
        """Collective: a place between log lines where the fit can be stopped."""
        if self._peer.sync(more=self.watcher.wants_stop()):
            raise StoppedError(self.checkpoint() if self._steps else None)
