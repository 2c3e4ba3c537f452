"""What `fit` was asked for, and the checks that need no data."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from peermeans.bsp.state.job import NAME
from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs import InputOptions
from peermeans.kmeans.settings import STARTS, Resources, Settings
from peermeans.launch import launcher
from peermeans.launch.jobs import Cluster


class Outputs(NamedTuple):
    result: Path
    log: Path | None
    centers: Path | None
    labels: Path | None
    report: Path | None
    plot: Path | None

    @property
    def checkpoint(self) -> Path | None:
        """Beside the result, under a name that no pattern for data files matches. A pipe or /dev/null has none."""
        return None if is_stream(self.result) else Path(f"{self.result}.checkpoint")


@dataclass(frozen=True)
class Request:
    """The command's options, by their names."""

    arguments: list[str]  # as they were typed
    inputs: tuple[str, ...]
    input_options: InputOptions
    validation: str | None
    outputs: Outputs
    k: tuple[int, int | None] | None  # the first and, for a range, the last
    init: str
    max_iter: int
    tol: float
    min_improvement: float
    seed: int
    restarts: int
    quiet: bool
    dry_run: bool
    threads: int | None
    memory: int | None
    travel: bool | None
    checkpoint_every: float | None
    restart: bool
    job: str | None
    ranks: int | None
    retries: int
    agents: int
    cluster: Cluster

    def __post_init__(self) -> None:
        if self.ranks and launcher.current() and not self.supervised:
            raise InputError("--ranks starts the ranks itself; leave out either it or mpirun")
        if self.ranks and self.threads not in (None, 1):
            raise InputError("each MPI rank is one thread; leave out --threads and raise --ranks")
        if self.agents and not (self.ranks and (self.cluster.zookeeper or self.supervised)):
            raise InputError("--agents needs --ranks and --zookeeper")
        if self.job is not None and not NAME.fullmatch(self.job):
            raise InputError(f"a job's name has up to 100 letters, digits, '_', '.' and '-', unlike {self.job!r}")
        if self.k is None and self.start_file is None and self.rank_count is None:
            raise InputError("give the number of clusters, such as -k 8, or a range to choose from, such as -k 2..12")
        if self.k is not None or self.start_file is None:
            self.settings()

    @property
    def supervised(self) -> bool:
        """Whether this process is a rank that a supervisor started."""
        return launcher.SUPERVISED in os.environ

    @property
    def starts_over(self) -> bool:
        """--restart holds for a supervisor's first ranks only: those after a loss go on from their checkpoint."""
        return self.restart and launcher.AFTER_A_LOSS not in os.environ

    @property
    def rank_count(self) -> int | None:
        launch = launcher.current()
        return self.ranks if launch is None else launch.size

    @property
    def start_file(self) -> str | None:
        return None if self.init in STARTS else self.init

    def settings(self, start: Doubles | None = None) -> Settings:
        """`start` are the centers from the file that --init names."""
        k, last_k = self.k or (self.rank_count or 1 if start is None else len(start), None)
        if start is not None and last_k is None and k != len(start):
            raise InputError(f"-k is {k:,}, but {self.init} holds {len(start):,} centers; leave out -k")
        init = start if start is not None else "auto" if self.start_file else self.init
        rules = self.max_iter, self.tol, self.min_improvement
        return Settings(k, init, *rules, self.seed, self.restarts, self.input_options.metric, last_k)

    def resources(self, memory: int) -> Resources:
        """Threads share their memory, so their points travel only when asked to."""
        return Resources(bool(self.travel) if self.rank_count is None else self.travel, memory)

    def job_name(self, digest: str) -> str:
        stem = self.outputs.result.name.removesuffix(".h5").removesuffix(".clusters")
        return self.job or f"{re.sub(r'[^A-Za-z0-9_]+', '-', stem).strip('-')[:40] or 'fit'}-{digest[:6]}"


def is_stream(path: Path) -> bool:
    return os.path.exists(path) and (path.is_fifo() or path.is_char_device())  # noqa: PTH110 (never raises)
