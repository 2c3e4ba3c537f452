"""Leaving a poor local minimum: move centers, run Lloyd on all rows, and keep the change if the WCSS falls."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.job import Job
from peermeans.kmeans.journal import Journal
from peermeans.kmeans.lloyd import Rules, Solution, lloyd
from peermeans.kmeans.loop import Loop
from peermeans.kmeans.swaps import Swaps

_FIRST_MOVES = 10  # the first trial moves one center in so many; each miss halves the number
_SPARE_ITERATIONS = 100
_SLOW = 25  # a first run of so many iterations points to clusters that overlap, which shaking helps
_MOST_SHAKES = 50
_OVERSHOOT = 1.9  # times the step to the mean; from 2 on the WCSS would grow
_JITTER = 0.08  # of a cluster's radius, at first


class Care(NamedTuple):
    patience: int  # single moves that may miss in a row
    gain: float  # of an average cluster's WCSS: a trial that gains less is kept, but counts as a miss
    shakes: bool


@dataclass
class _Effort:
    iterations: int  # left to spend on trials
    moves: int  # in the next trial
    misses: int  # left before giving up
    shakes: int  # left to do
    trial: int = 0


def refined(job: Job, journal: Journal, start: Callable[[], Doubles], rules: Rules, seed: int, care: Care) -> Solution:
    """Collective: a Lloyd run, swaps until they gain next to nothing, a shake, and Lloyd to the end."""
    rough = rules._replace(min_improvement=max(rules.min_improvement, rules.tol / 10))
    best = journal.recall("refined", Solution) or lloyd(job, journal, start, rough, "lloyd")
    k, swaps = len(best.centers), None
    effort = journal.recall("effort", _Effort) or _Effort(
        iterations=min(rules.max_iter, 2 * best.iterations + _SPARE_ITERATIONS),
        moves=k // _FIRST_MOVES + 1,
        misses=care.patience,
        shakes=min(_MOST_SHAKES, best.iterations, rules.max_iter // 2) * (care.shakes and best.iterations >= _SLOW),
    )

    def attempt(centers: Doubles, rules: Rules) -> Solution:
        journal.keep("refined", best)
        journal.keep("effort", effort)
        return lloyd(job, journal, centers.copy, rules, "refine")

    while effort.misses > 0 and effort.iterations > 0 and best.wcss > 0:
        swaps = swaps or Swaps(best)
        if (centers := swaps.centers(effort.moves, np.random.default_rng([seed, k, effort.trial]))) is None:
            break
        trial = attempt(centers, rough._replace(tol=0.0, target=best.wcss))
        if trial.wcss < best.wcss * (1 - care.gain / k):
            effort.misses = care.patience
        else:
            effort.misses, effort.moves = effort.misses - (effort.moves == 1), max(1, effort.moves // 2)
        if trial.wcss < best.wcss:
            best, swaps = trial, None
        effort.iterations, effort.trial = effort.iterations - trial.iterations - 2, effort.trial + 1
    effort.misses = 0
    if effort.shakes:
        shake = functools.partial(
            _shaken, spread=best.spread(), seed=seed, shakes=effort.shakes, spherical=job.spherical
        )
        trial = attempt(best.centers, rules._replace(target=best.wcss, detour=shake, detours=effort.shakes))
        best, effort.shakes = min(best, trial, key=lambda solution: solution.wcss), 0
    if best.stop_reason == "min_improvement" and rough != rules:
        best = attempt(best.centers, rules)
    journal.forget("refined")
    journal.forget("effort")
    return best


def _shaken(loop: Loop, update: int, spread: Doubles, seed: int, shakes: int, spherical: bool) -> Doubles:
    """Centers that overshoot their means, with a jitter that dies down. That frees rows which Lloyd leaves stuck."""
    centers, means = loop.centers, loop.ledger.means
    noise = math.sqrt(12) * (np.random.default_rng([seed, 0, update]).random(centers.shape) - 0.5)
    shaken = (
        centers + _OVERSHOOT * (means.centers - centers) + _JITTER * (1 - update / shakes) * spread[:, None] * noise
    )
    if spherical:
        shaken /= np.maximum(np.sqrt((shaken * shaken).sum(axis=1, keepdims=True)), 0.5)
    return np.asarray(np.clip(shaken, -loop.largest, loop.largest))
