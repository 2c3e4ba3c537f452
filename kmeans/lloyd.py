"""One run of Lloyd's algorithm: iterate, log, and stop or go on."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.draw import Coverage
from peermeans.kmeans.journal import Journal
from peermeans.kmeans.loop import Loop, Outcome
from peermeans.kmeans.progress import StoppedError
from peermeans.kmeans.totals import Squares

_MOST_WEAR = 2.0**10  # the running WCSS is measured anew before its rounding errors could reach this many ulps


class Rules(NamedTuple):
    max_iter: int
    tol: float
    min_improvement: float


class Solution(NamedTuple):
    centers: Doubles
    squares: Squares
    iterations: int
    stop_reason: str


@dataclass
class _Run:
    """Where a run stands at a log line. With the rows, this fixes all that follows."""

    centers: Doubles
    updates: int = 0
    wcss: float = 0.0
    wear: float = 0.0  # the sum of the magnitudes that went into `wcss` since it was measured
    stop_reason: str = ""


def lloyd(loop: Loop, journal: Journal, centers: Doubles, rules: Rules, phase: int) -> Solution:
    """Collective. Goes on with the journal's unfinished run, if it holds one."""
    resumed = journal.recall("run", _Run)
    run, squares = resumed or _Run(centers), None
    loop.ledger.start_from(run.centers)
    fresh = loop.is_fresh
    outcome = loop.iterate(run.centers, journal.watcher.wants_stop())
    if resumed is None:
        run.wcss, run.wear = outcome.wcss_change, 0.0 if fresh else math.inf
        squares = _close_line(loop, journal, run, outcome, _stop_reason(run, outcome, rules), phase)
    while not run.stop_reason:
        before, update = run.wcss, outcome.update
        settled = rules.tol > 0 and not update.empty and update.shift2 <= rules.tol * _variance(loop, journal, run)
        run.centers, run.updates = _next_centers(loop, update.empty), run.updates + 1
        outcome = loop.iterate(run.centers, journal.watcher.wants_stop())
        run.wcss += outcome.wcss_change - (update.excess - update.next_excess)
        run.wear += before + 4 * (update.excess + update.next_excess)
        slow = not update.empty and rules.min_improvement > 0 and before - run.wcss < rules.min_improvement * before
        squares = _close_line(loop, journal, run, outcome, _stop_reason(run, outcome, rules, settled, slow), phase)
    journal.forget("run")
    return Solution(run.centers, squares or loop.sum_squares(run.centers), run.updates, run.stop_reason)


def _stop_reason(run: _Run, outcome: Outcome, rules: Rules, settled: bool = False, slow: bool = False) -> str:
    update = outcome.update
    if (run.updates and not outcome.moved) or not (update.shift2 or update.empty):
        return "converged"
    if settled and not update.empty:
        return "tol"
    if slow and not update.empty:
        return "min_improvement"
    return "max_iter" if run.updates >= rules.max_iter else ""


def _close_line(
    loop: Loop, journal: Journal, run: _Run, outcome: Outcome, stop_reason: str, phase: int
) -> Squares | None:
    """Log the iteration. The last line's WCSS is measured by a pass, which is returned."""
    squares, run.stop_reason = None, stop_reason
    if stop_reason or run.wear > _MOST_WEAR * run.wcss:
        squares = loop.sum_squares(run.centers)
        run.wcss, run.wear = squares.wcss, 0.0
    means = loop.ledger.means
    journal.keep("run", run)
    journal.write(
        run.centers,
        means.sizes,
        wcss=run.wcss,
        mse=run.wcss / float(means.weights.sum()),
        moved=outcome.moved,
        sent=outcome.sent,
        phase=phase,
        bytes_sent=outcome.bytes_sent,
        seconds_waiting=outcome.seconds_waiting,
    )
    if outcome.stop_wanted:
        raise StoppedError(journal.checkpoint())
    return squares


def _variance(loop: Loop, journal: Journal, run: _Run) -> float:
    """The mean variance of the columns, measured once in a fit."""
    if "variance" not in journal.state:
        total = loop.sum_squares(run.centers).total
        journal.state["variance"] = total / float(loop.ledger.means.weights.sum()) / loop.store.width
    return float(journal.state["variance"])


def _next_centers(loop: Loop, empty: int) -> Doubles:
    """The means. A cluster that ran empty takes the row that is farthest from its own cluster's mean."""
    means = loop.ledger.means
    if empty:
        waiting, coverage = np.flatnonzero(means.weights == 0), Coverage(loop.peer, loop.store)
        coverage.add(means.centers, by_label=True)
        while len(rows := coverage.farthest(len(waiting))):
            means.centers[waiting[: len(rows)]], waiting = rows, waiting[len(rows) :]
            if not len(waiting):
                break
            coverage.add(rows)
    return means.centers.copy()
