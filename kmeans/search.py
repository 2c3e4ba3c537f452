"""The Lloyd runs of a fit."""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Records
from peermeans.kmeans.clustering import RESTART, KChoice
from peermeans.kmeans.job import Job
from peermeans.kmeans.journal import Journal
from peermeans.kmeans.lloyd import Rules, Solution, lloyd
from peermeans.kmeans.seeding import starting_centers
from peermeans.kmeans.settings import Settings


class Found(NamedTuple):
    solution: Solution
    restarts: Records
    k_choice: KChoice | None


def search(job: Job, journal: Journal, settings: Settings) -> Found:
    if "run.centers" in journal.state:
        centers = journal.state["run.centers"]
    elif isinstance(settings.init, str):
        journal.watcher.stage("seeding")
        centers = starting_centers(job.peer, job.store, settings.init, settings.k, settings.seed, journal.pause)
    else:
        centers = np.array(settings.init, np.float64, order="C")
    rules = Rules(settings.max_iter, settings.tol, settings.min_improvement)
    solution = lloyd(job.loop_for(centers), journal, centers, rules, 0)
    return Found(solution, np.array([(settings.seed, solution.squares.wcss)], RESTART), None)
