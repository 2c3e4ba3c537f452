"""Leaving a poor local minimum: move some centers, run Lloyd on all rows, and keep the change if the WCSS falls."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.job import Job
from peermeans.kmeans.journal import Journal
from peermeans.kmeans.lloyd import Rules, Solution, lloyd
from peermeans.kmeans.swaps import Swaps

_FIRST_MOVES = 10  # the first trial moves one center in so many; each miss halves the number
_GAIN = 0.01  # of an average cluster's WCSS: a trial that gains less is kept, but counts as a miss
_SPARE_ITERATIONS = 100


@dataclass
class _Effort:
    iterations: int  # left to spend
    moves: int  # in the next trial
    misses: int  # left before giving up
    trial: int = 0


def refined(
    job: Job, journal: Journal, start: Callable[[], Doubles], rules: Rules, seed: int, patience: int
) -> Solution:
    """Collective: a Lloyd run, and then trials until `patience` of them in a row have gained next to nothing."""
    best = journal.recall("refined", Solution) or lloyd(job, journal, start, rules, "lloyd")
    k = len(best.centers)
    allowance = min(rules.max_iter, 2 * best.iterations + _SPARE_ITERATIONS)
    effort = journal.recall("effort", _Effort) or _Effort(allowance, k // _FIRST_MOVES + 1, patience)
    swaps = Swaps(best)
    while effort.misses > 0 and effort.iterations > 0 and best.wcss > 0:
        journal.keep("refined", best)
        journal.keep("effort", effort)
        centers = swaps.centers(effort.moves, np.random.default_rng([seed, k, effort.trial]))
        if centers is None:
            break
        trial_rules = Rules(rules.max_iter, 0.0, max(rules.min_improvement, rules.tol / 10), best.wcss)
        trial = lloyd(job, journal, centers.copy, trial_rules, "refine")
        if trial.wcss < best.wcss * (1 - _GAIN / k):
            effort.misses = patience
        else:
            effort.misses, effort.moves = effort.misses - (effort.moves == 1), max(1, effort.moves // 2)
        if trial.wcss < best.wcss:
            by_tol = trial.stop_reason == "min_improvement" and trial_rules.min_improvement > rules.min_improvement
            best, swaps = replace(trial, stop_reason="tol") if by_tol else trial, Swaps(trial)
        effort.iterations, effort.trial = effort.iterations - trial.iterations - 2, effort.trial + 1
    journal.forget("refined")
    journal.forget("effort")
    return best
