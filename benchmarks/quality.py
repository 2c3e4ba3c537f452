"""Default settings beside scikit-learn and bkmeans.

`python benchmarks/quality.py workloads [WORKLOAD ...]` runs the speed workloads. `sets FOLDER` and `ranges FOLDER` need
the two-column sets of Fränti and co-authors, as NAME.data.gz from Gagolewski's clustering-data-v1.
"""

import functools
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from measuring import heading, line, timed, wcss_of
from sklearn import cluster
from workloads import WORKLOADS

from peermeans import KMeans

# k, and the best-known WCSS as listed by the Split_kMeans project
SETS = {
    "s1": (15, 8.91762e12),
    "s2": (15, 1.32793e13),
    "s3": (15, 1.68896e13),
    "s4": (15, 1.57032e13),
    "a1": (20, 1.21463e10),
    "a2": (35, 2.02872e10),
    "a3": (50, 2.89380e10),
    "unbalance": (8, 2.14492e11),
    "birch1": (100, 9.27729e13),
    "birch2": (100, 4.56724e11),
}


def sets(folder):
    from bkmeans import BKMeans

    heading("Set", "Ours: runs within 0.1%", "ms", "bkmeans", "ms", "scikit-learn", "ms")
    sums = np.zeros(6)
    for name, (k, best) in SETS.items():
        rows, cells = np.loadtxt(Path(folder) / f"{name}.data.gz"), []
        for kind in (KMeans, BKMeans, cluster.KMeans):
            kind(n_clusters=k, random_state=99).fit(rows)
            runs = [timed(functools.partial(kind(n_clusters=k, random_state=seed).fit, rows)) for seed in range(10)]
            cells += [sum(int(model.inertia_ < 1.001 * best) for _, model in runs), 100 * sum(t for t, _ in runs)]
            time.sleep(0.2)  # the peers' threads spin for a while
        line(name, *cells)
        sums += cells
    line("all", *(f"{total:,.0f}" for total in sums))


def ranges(folder):
    heading("Set", "True k", "Recommended", "2..30, ms", "Each k apart, ms")
    for name in ("s1", "s2", "s3", "s4", "a1"):
        rows = np.loadtxt(Path(folder) / f"{name}.data.gz")
        model, rounds = KMeans(range(2, 31)).fit(rows), []
        for _ in range(7):  # in turns, so that both meet the same load
            together = timed(functools.partial(model.fit, rows))[0]
            rounds.append((together, sum(timed(functools.partial(KMeans(k).fit, rows))[0] for k in range(2, 31))))
        line(name, SETS[name][0], model.n_clusters_, *(1000 * np.median(rounds, axis=0)).tolist())


def one_seed(rows, k, seed):
    """scikit-learn's default fit is its k-means++ and then its Lloyd, which are timed apart here."""
    seeding = timed(lambda: KMeans(k, init="k-means++", max_iter=0, random_state=seed).fit(rows))[0]
    plain = KMeans(k, init="k-means++", random_state=seed).fit(rows).inertia_
    auto, model = timed(lambda: KMeans(k, random_state=seed).fit(rows))
    their_seeding, (centers, _) = timed(lambda: cluster.kmeans_plusplus(rows, k, random_state=seed))
    their_lloyd, theirs = timed(lambda: cluster.KMeans(k, init=centers, n_init=1).fit(rows))
    wcss = wcss_of(rows, theirs.cluster_centers_, theirs.labels_)
    time.sleep(0.2)
    return seeding, their_seeding, plain / wcss - 1, auto, their_seeding + their_lloyd, model.inertia_ / wcss - 1


def workloads(*names):
    heading("Workload", "Seeds", "Seeding, s", "Theirs", "WCSS after Lloyd", "Default fit, s", "Theirs", "WCSS")
    for workload in (WORKLOADS[name] for name in names or WORKLOADS):
        rows, seeds = workload.rows(), 1 if workload.k > 1000 else 3  # scikit-learn takes minutes for large k
        KMeans(workload.k, max_iter=3).fit(rows[:50_000])  # loads the kernels
        runs = [one_seed(rows, workload.k, seed) for seed in range(seeds)]
        means = [statistics.mean(figures) for figures in zip(*runs, strict=True)]
        line(workload.name, seeds, *(f"{mean:+.2%}" if place % 3 == 2 else mean for place, mean in enumerate(means)))


if __name__ == "__main__":
    {"sets": sets, "ranges": ranges, "workloads": workloads}[sys.argv[1]](*sys.argv[2:])
