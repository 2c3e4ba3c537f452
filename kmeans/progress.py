"""What a running fit tells its caller, and how the caller stops it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from peermeans.kmeans.arrays import Doubles, Longs

# Plain numeric arrays by name, from which `fit` resumes on any number of peers. "centers" is the best model so far.
Checkpoint: TypeAlias = dict[str, NDArray[Any]]

PHASES = ("lloyd", "refine", "final")


class Step(NamedTuple):
    """One line of the WCSS log: the assignment to the centers as they were before update `iteration`."""

    iteration: int  # the line's number, which runs on through phases and restarts
    wcss: float
    mse: float
    moved: int  # rows that changed cluster
    sent: int  # rows that changed peer
    seconds: float  # since the fit began
    phase: int  # index into PHASES
    restart: int
    k: int
    bytes_sent: int  # by all peers since the last line
    seconds_waiting: float  # in sync since the last line, averaged over the peers


STEP = np.dtype([(name, np.dtype(kind)) for name, kind in Step.__annotations__.items()])


class Watcher:
    """Follows a fit. Each peer calls its own watcher, with the same news. This one does nothing."""

    def stage(self, name: str) -> None:
        """Work that writes no log line begins, such as seeding."""

    def note(self, message: str) -> None:
        """Something that the user should know, such as too few distinct rows."""

    def step(self, step: Step, centers: Doubles, sizes: Longs, checkpoint: Callable[[], Checkpoint]) -> None:
        """A log line is known. Call `checkpoint`, if at all, before returning; it needs no other peer."""

    def wants_stop(self) -> bool:
        """Asked at least once an iteration. If any peer says yes, all raise `StoppedError`."""
        return False


class StoppedError(Exception):
    """A watcher asked the fit to stop."""

    def __init__(self, checkpoint: Checkpoint | None = None) -> None:
        super().__init__("the fit was stopped")
        self.checkpoint = checkpoint  # None while there are no centers yet
