"""The WCSS log: on the screen with a progress bar, and as a CSV file."""

import contextlib
import csv
import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from peermeans.kmeans.progress import PHASES, Step
from peermeans.kmeans.settings import Settings
from peermeans.launch.terminal import show

if TYPE_CHECKING:
    from rich.progress import Progress

_COLUMNS = {"iteration": 9, "wcss": 19, "mse": 19, "moved": 10, "sent": 10, "seconds": 9, "phase": 7}
_FORMATS = {"wcss": ".13g", "mse": ".13g", "seconds": ".3f"}


class LogFile:
    """It is opened at its first line, so that bad input leaves an earlier log as it was."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file: TextIO | None = None

    def write(self, steps: Iterable[Step]) -> None:
        if self._path is None:
            return
        rows: list[Iterable[object]] = [_fields(step).values() for step in steps]
        try:
            if self._file is None:
                self._file = self._path.open("w", newline="")
                rows.insert(0, Step._fields)
            csv.writer(self._file, lineterminator="\n").writerows(rows)
            self._file.flush()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def close(self) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):  # each line was flushed, or has had its error
                self._file.close()


class Screen:
    def __init__(self, settings: Settings, rows: int, quiet: bool) -> None:
        self._rows, self._quiet, self._headed = rows, quiet, False
        self._widths = dict(_COLUMNS)
        if settings.restarts > 1:
            self._widths["restart"] = 8
        if settings.last_k is not None:
            self._widths["k"] = 7
        self._bar = _start_bar() if not quiet and sys.stderr.isatty() else None

    def stage(self, name: str) -> None:
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], description=name)

    def line(self, step: Step) -> None:
        if self._quiet:
            return
        if not self._headed:
            self._headed = True
            show(" ".join(f"{name:>{width}}" for name, width in self._widths.items()))
        fields = _fields(step)
        show(" ".join(f"{fields[name]:>{width}{_FORMATS.get(name, '')}}" for name, width in self._widths.items()))
        if self._bar is not None:
            # Nobody knows how many iterations are left, but the rows that move fall about geometrically.
            settled = 1 - math.log1p(step.moved) / math.log1p(self._rows)
            description = f"{PHASES[step.phase]}, k = {step.k}, iteration {step.iteration}"
            self._bar.update(self._bar.task_ids[0], description=description, total=1, completed=0.99 * settled)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


def _fields(step: Step) -> dict[str, object]:
    return step._asdict() | {"phase": PHASES[step.phase]}


def _start_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), "{task.description}"
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
    bar.add_task("loading", total=None)
    bar.start()
    return bar
