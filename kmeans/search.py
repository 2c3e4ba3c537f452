"""The Lloyd runs of a fit: restarts, a range of k, and the final labels.

Each step keeps its place in the journal, so that after a resume the same calls lead back to the unfinished run.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles, Records
from peermeans.kmeans.clustering import K_SCORES, RESTART, KChoice
from peermeans.kmeans.job import Job
from peermeans.kmeans.journal import Journal
from peermeans.kmeans.lloyd import Rules, Solution, lloyd, total_squares
from peermeans.kmeans.refine import Care, refined
from peermeans.kmeans.scores import Scorer
from peermeans.kmeans.seeding import starting_centers
from peermeans.kmeans.settings import Settings
from peermeans.kmeans.swaps import split

_THOROUGH, _QUICK = Care(patience=4, gain=0.01, shakes=True), Care(patience=1, gain=0.3, shakes=False)


class Found(NamedTuple):
    solution: Solution  # the job's rows have its labels
    restarts: Records
    k_choice: KChoice | None


class Search:
    def __init__(self, job: Job, journal: Journal, settings: Settings) -> None:
        self._job, self._journal, self._settings = job, journal, settings
        self._rules = Rules(settings.max_iter, settings.tol, settings.min_improvement)
        self._auto = isinstance(settings.init, str) and settings.init == "auto"
        self._starts = settings.restarts if isinstance(settings.init, str) else 1

    def run(self) -> Found:
        best, k_choice = self._best_of_restarts(), None
        if self._settings.last_k is not None:
            best, k_choice = self._best_of_range(best, self._settings.last_k)
        wcss = self._journal.state["restarts"].tolist()
        restarts = np.array([(self._seed(number), value) for number, value in enumerate(wcss)], RESTART)
        if self._auto or self._starts > 1 or k_choice:
            best = self._final(best)
        return Found(best, restarts, k_choice)

    def _seed(self, restart: int) -> int:
        return (int(self._settings.seed) + restart) % 2**63

    def _solve(self, start: Callable[[], Doubles], seed: int, care: Care) -> Solution:
        if self._auto:
            return refined(self._job, self._journal, start, self._rules, seed, care)
        return lloyd(self._job, self._journal, start, self._rules, "lloyd")

    def _start(self, seed: int) -> Doubles:
        job, init = self._job, self._settings.init
        if not isinstance(init, str):
            return np.array(init, np.float64, order="C")
        self._journal.watcher.stage("seeding")
        return starting_centers(job.peer, job.store, init, self._settings.k, seed, self._journal.pause)

    def _best_of_restarts(self) -> Solution:
        journal = self._journal
        best, wcss = journal.recall("best", Solution), journal.state.get("restarts", np.empty(0))
        while best is None or len(wcss) < self._starts:
            journal.restart, seed = len(wcss), self._seed(len(wcss))
            solution = self._solve(
                functools.partial(self._start, seed), seed, _QUICK if self._settings.last_k else _THOROUGH
            )
            if best is None or solution.wcss < best.wcss:
                best = solution
                journal.keep("best", best)
            wcss = journal.state["restarts"] = np.append(wcss, solution.wcss)
        journal.restart = int(np.argmin(wcss))
        return best

    def _best_of_range(self, best: Solution, last_k: int) -> tuple[Solution, KChoice]:
        """Each k starts from the one before, with the cluster of most error split in two."""
        journal, first_k, seed = self._journal, self._settings.k, self._seed(0)
        scorer, latest = Scorer(self._job, seed), journal.recall("latest", Solution) or best
        table = journal.state.get("scores", np.empty((0, 4)))
        while first_k + len(table) <= last_k:
            if len(table):
                latest = self._solve(functools.partial(_grown, latest, seed), seed, _QUICK)
            total = total_squares(self._job.assign_to(latest.centers), journal)
            table = journal.state["scores"] = np.vstack([table, (latest.wcss, *scorer.scores(latest, total))])
            journal.keep("latest", latest)
            if np.argmax(np.nan_to_num(table[:, 1], nan=-1)) == len(table) - 1:
                best = latest
                journal.keep("best", best)
        scores = np.array([(first_k + row, *figures) for row, figures in enumerate(table.tolist())], K_SCORES)
        return best, _recommendation(scores, len(best.centers), scorer.has_gaps(best.centers))

    def _final(self, best: Solution) -> Solution:
        """Give the rows the best solution's labels. After `auto`, clusters are numbered by their centers' columns."""
        centers = best.centers[np.lexsort(best.centers.T[::-1])] if self._auto else best.centers
        # New numbers can turn a tie the other way, and a run that had converged must still have.
        rules = self._rules if best.stop_reason == "converged" else Rules(0, 0.0, 0.0)
        final = lloyd(self._job, self._journal, centers.copy, rules, "final")
        return replace(final, iterations=best.iterations, stop_reason=best.stop_reason)


def _grown(solution: Solution, seed: int) -> Doubles:
    worst = np.argmax(solution.cluster_wcss + np.minimum(solution.weights, 1e-300), keepdims=True)
    centers = solution.centers.copy()
    centers[worst], added = split(solution, worst, np.random.default_rng([seed, len(centers)]))
    return np.vstack([centers, added])


def _recommendation(scores: Records, k: int, gaps: bool) -> KChoice:
    rule = f"k = {k} has the highest Calinski-Harabasz score"
    if not gaps:
        return KChoice(
            scores, f"{rule}, but the data shows no clear k: rows do not thin out between its clusters.", False
        )
    if k == scores["k"][-1] and scores["wcss"][-1] > 0:
        return KChoice(scores, f"{rule}, but it ends the range, so there is no clear k yet: try a wider range.", False)
    return KChoice(scores, f"{rule}, and rows thin out between its clusters.", True)
