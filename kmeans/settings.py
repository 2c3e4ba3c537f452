"""What a fit is asked to do. The command and the estimator both start here."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.errors import InputError

MOST_CLUSTERS = 1_000_000
MOST_CLUSTERS_IN_RANGE = 10_000  # the scores compare all pairs of centers
STARTS = ("auto", "k-means++", "random", "furthest")
METRICS = ("euclidean", "cosine")


@dataclass(frozen=True, eq=False)
class Settings:
    """Everything besides the rows that decides the result's bits."""

    k: int
    init: str | Doubles = "auto"  # one of STARTS, or k centers in prepared units
    max_iter: int = 300
    tol: float = 1e-4
    min_improvement: float = 0.0
    seed: int = 0
    restarts: int = 1
    metric: str = "euclidean"  # with "cosine" rows and given centers have unit length, and means are kept so
    last_k: int | None = None  # try every k from `k` to this one, and recommend one

    def __post_init__(self) -> None:
        _check_whole("k", self.k, 1, MOST_CLUSTERS)
        _check_whole("max_iter", self.max_iter, 0, 2**31 - 1)
        _check_whole("the seed", self.seed, 0, 2**63 - 1)
        _check_whole("the number of restarts", self.restarts, 1, 2**31 - 1)
        for name, value in (("tol", self.tol), ("min_improvement", self.min_improvement)):
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise InputError(f"{name} must be a number of at least 0, not {value!r}")
        if self.metric not in METRICS:
            raise InputError(f"the metric must be {' or '.join(METRICS)}, not {self.metric!r}")
        if self.last_k is not None:
            _check_whole("the end of the range of k", self.last_k, self.k + 1, MOST_CLUSTERS_IN_RANGE)
        if isinstance(self.init, str):
            if self.init not in STARTS:
                raise InputError(f"init must be {', '.join(STARTS)} or a table of centers, not {self.init!r}")
        elif self.last_k is not None:
            raise InputError("starting centers set k, so they cannot be used with a range of k")
        elif self.init.ndim != 2 or len(self.init) != self.k:
            raise InputError(f"k is {self.k}, but the starting centers have the shape {self.init.shape}")
        elif not np.isfinite(self.init).all():
            raise InputError("the starting centers hold a missing or infinite value")


@dataclass(frozen=True)
class Resources:
    """How a fit may use the machine. None of it changes the result's bits."""

    travel: bool | None = False  # whether points move to the peer that owns their cluster. None: as `plan` sees fit
    memory: int | None = None  # bytes for each peer; data that needs more is streamed. None: no limit


def _check_whole(name: str, value: object, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
