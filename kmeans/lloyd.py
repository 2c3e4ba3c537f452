"""One run of Lloyd's algorithm: iterate, log, and stop or go on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.draw import Coverage
from peermeans.kmeans.job import Job
from peermeans.kmeans.journal import Journal
from peermeans.kmeans.loop import Loop, Outcome
from peermeans.kmeans.progress import PHASES, StoppedError

_MOST_WEAR = 2.0**10  # the running WCSS is measured anew before its rounding errors could reach this many ulps
_HOPE = 10  # a trial ends when this many more steps like its last would not reach its target


class Rules(NamedTuple):
    max_iter: int
    tol: float
    min_improvement: float
    target: float = math.inf  # give up when the WCSS is unlikely to fall below this
    detours: int = 0  # so many first updates take their centers from `detour`, and no rule stops them
    detour: Callable[[Loop, int], Doubles] | None = None


@dataclass(frozen=True, eq=False)
class Solution:
    centers: Doubles
    weights: Doubles
    cluster_wcss: Doubles
    wcss: float
    iterations: int
    stop_reason: str

    def spread(self) -> Doubles:
        """By cluster: the root mean square gap from its center in one column."""
        numbers = np.where(self.weights > 0, self.weights, 1) * self.centers.shape[1]
        return np.asarray(np.sqrt(self.cluster_wcss / numbers))


@dataclass
class _Run:
    """Where a run stands at a log line. With the rows, this fixes all that follows."""

    centers: Doubles
    updates: int = 0
    wcss: float = 0.0
    wear: float = 0.0  # the sum of the magnitudes that went into `wcss` since it was measured
    stop_reason: str = ""

    def advance(self, outcome: Outcome, excess: float, next_excess: float, doubt: float = 0.0) -> None:
        """Moving the centers trades each cluster's excess over its exact mean for the next one; then the rows move."""
        self.wear += self.wcss + 4 * (excess + next_excess) + doubt
        self.wcss += outcome.wcss_change - (excess - next_excess)


def lloyd(job: Job, journal: Journal, start: Callable[[], Doubles], rules: Rules, phase: str) -> Solution:
    """Collective. If the journal holds an unfinished run, this goes on with it and does not call `start`."""
    resumed = journal.recall("run", _Run)
    run = resumed or _Run(start())
    loop = job.loop_for(run.centers)
    fresh = loop.start_from(run.centers, regroup=phase == "lloyd")
    outcome = loop.iterate(run.centers, journal.watcher.wants_stop())
    if resumed is None:
        run.wcss, run.wear = outcome.wcss_change, 0.0 if fresh else math.inf
        _close_line(loop, journal, run, outcome, "" if rules.detours else _stop_reason(run, outcome, rules), phase)
    while rules.detour is not None and run.updates < rules.detours:
        run.centers, run.updates = rules.detour(loop, run.updates), run.updates + 1
        excess, doubt = loop.ledger.excess_about(loop.centers)
        next_excess, next_doubt = loop.ledger.excess_about(run.centers)
        loop.start_from(run.centers, regroup=False)
        outcome = loop.iterate(run.centers, journal.watcher.wants_stop())
        run.advance(outcome, excess, next_excess, doubt + next_doubt)
        _close_line(loop, journal, run, outcome, "", phase)
    while not run.stop_reason:
        before, update = run.wcss, outcome.update
        settled = rules.tol > 0 and update.shift2 <= rules.tol * _variance(loop, journal)
        run.centers, run.updates = _next_centers(loop, update.empty), run.updates + 1
        outcome = loop.iterate(run.centers, journal.watcher.wants_stop())
        run.advance(outcome, update.excess, update.next_excess)
        slowing = "" if update.empty or outcome.update.empty else _slowing(run.wcss, before, settled, rules)
        _close_line(loop, journal, run, outcome, _stop_reason(run, outcome, rules, slowing), phase)
    journal.forget("run")
    squares, weights = loop.squares(), loop.ledger.means.weights.copy()
    return Solution(run.centers, weights, squares.by_cluster, squares.wcss, run.updates, run.stop_reason)


def _slowing(wcss: float, before: float, settled: bool, rules: Rules) -> str:
    if settled:
        return "tol"
    if rules.min_improvement > 0 and before - wcss < rules.min_improvement * before:
        return "min_improvement"
    return "given up" if wcss - _HOPE * (before - wcss) > rules.target else ""


def _stop_reason(run: _Run, outcome: Outcome, rules: Rules, slowing: str = "") -> str:
    still = (run.updates and not outcome.moved) or not (outcome.update.shift2 or outcome.update.empty)
    if still and slowing != "tol":  # scikit-learn looks at the tolerance first
        return "converged"
    return slowing or ("max_iter" if run.updates >= rules.max_iter else "")


def _close_line(loop: Loop, journal: Journal, run: _Run, outcome: Outcome, stop_reason: str, phase: str) -> None:
    """Log the iteration. A run's last WCSS is always measured by a pass over the rows."""
    run.stop_reason = stop_reason
    if stop_reason or run.wear > _MOST_WEAR * run.wcss:
        total_squares(loop, journal)  # first, so that one pass serves both
        run.wcss, run.wear = loop.squares().wcss, 0.0
    journal.keep("run", run)
    journal.write(
        run.centers,
        loop.ledger.means.sizes,
        wcss=run.wcss,
        mse=run.wcss / loop.ledger.weight,
        moved=outcome.moved,
        sent=outcome.sent,
        phase=PHASES.index(phase),
        bytes_sent=outcome.bytes_sent,
        seconds_waiting=outcome.seconds_waiting,
    )
    if outcome.stop_wanted:
        raise StoppedError(journal.checkpoint())


def total_squares(loop: Loop, journal: Journal) -> float:
    """Collective: the WCSS of one cluster. It is measured once in a fit, along with the first WCSS."""
    if "total" not in journal.state:
        journal.state["total"] = loop.squares(with_total=True).total
    return float(journal.state["total"])


def _variance(loop: Loop, journal: Journal) -> float:
    """The mean variance of the columns."""
    return total_squares(loop, journal) / loop.ledger.weight / loop.store.width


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
