"""What follows a running fit: on peer 0 the log, the job's record and the checkpoints; on all, the stop request."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, Self

from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.inputs import Dataset
from peermeans.kmeans.progress import PHASES, Checkpoint, Step, Watcher
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.settings import Settings
from peermeans.launch import stopping
from peermeans.launch.failures import say
from peermeans.launch.fitting import tables
from peermeans.launch.fitting.log import LogFile, Screen
from peermeans.launch.fitting.request import Request
from peermeans.launch.fitting.saver import Saver
from peermeans.launch.fitting.tracker import Tracker

# The record is small and written often. Larger centers are found in the checkpoint.
_MOST_NUMBERS, _MOST_LINES = 2000, 200


class Follower(Watcher):
    def step(self, step: Step, centers: Doubles, sizes: Longs, checkpoint: Callable[[], Checkpoint]) -> None:
        stopping.postpone()

    def wants_stop(self) -> bool:
        return bool(stopping.cause())


class Monitor(Follower):
    def __init__(self, request: Request, tracker: Tracker, dataset: Dataset, settings: Settings) -> None:
        self._request, self._tracker, self._preparation = request, tracker, dataset.preparation
        self._steps: list[Step] = []
        self._closing = contextlib.ExitStack()
        self._saver = Saver(request.outputs.checkpoint, request.checkpoint_every, dataset, settings, tracker)
        self._screen, self._file = Screen(settings, dataset.count, request.quiet), LogFile(request.outputs.log)
        tracker.tell(settings=vars(settings) | {"init": request.init}, rows=dataset.count, stage="loading")

    def __enter__(self) -> Self:
        for part in (self._file, self._screen, self._saver):
            self._closing.callback(part.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def resume(self) -> Checkpoint | None:
        """The checkpoint to go on from, if there is one."""
        if (found := self._saver.load(self._request.starts_over)) is None:
            return None
        self._steps = list(map(Step, *(found[f"history.{name}"].tolist() for name in Step._fields)))
        self._file.write(self._steps)
        say(f"resuming from {self._saver.path} after iteration {self._steps[-1].iteration}")
        return found

    def stage(self, name: str) -> None:
        self._tracker.tell(stage=name)
        self._screen.stage(name)

    def note(self, message: str) -> None:
        say(message)

    def step(self, step: Step, centers: Doubles, sizes: Longs, checkpoint: Callable[[], Checkpoint]) -> None:
        super().step(step, centers, sizes, checkpoint)
        self._tracker.check()
        self._steps.append(step)
        self._file.write([step])
        self._screen.line(step)
        small = centers.copy() if centers.size <= _MOST_NUMBERS else None
        progress = functools.partial(self._progress, step, small, sizes)
        self._tracker.tell(stage=PHASES[step.phase], progress=progress, log=self._thinned_log)
        self._saver.offer(checkpoint)

    def keep(self, checkpoint: Checkpoint | None) -> str:
        """Save a stopped fit. Returns the end of the message."""
        if not self._saver.save_now(checkpoint):
            return ""
        return f". The model so far is in {self._saver.path}; run the command again to resume."

    def begin_writing(self) -> None:
        stopping.postpone()  # so little is left that finishing is the quickest way to keep it
        self.stage("writing")

    def finish(self, model: Model) -> None:
        self._screen.close()
        self._saver.remove()
        if not self._request.quiet:
            tables.print_outcome(model, self._request.outputs)

    def _progress(self, step: Step, centers: Doubles | None, sizes: Longs) -> dict[str, Any]:
        return step._asdict() | {
            "sizes": sizes.tolist() if len(sizes) <= 5 * _MOST_NUMBERS else None,
            "columns": None if centers is None else [name[:100] for name in self._preparation.columns],
            "centers": None if centers is None else self._preparation.to_input_units(centers).tolist(),
        }

    def _thinned_log(self) -> list[dict[str, Any]]:
        stride = -(-len(self._steps) // _MOST_LINES)
        return [step._asdict() for step in reversed(self._steps[::-stride])]
