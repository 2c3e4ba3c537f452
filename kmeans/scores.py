"""How well a clustering fits, by measures that can be compared across k."""

import math

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Values
from peermeans.kmeans.draw import random_key, sample
from peermeans.kmeans.job import Job
from peermeans.kmeans.kernels.pairs import add_by_label, worst_overlaps
from peermeans.kmeans.lloyd import Solution
from peermeans.kmeans.nearest import Nearest

SAMPLE = 2000  # rows for the silhouette, whose work and memory grow with their square
_GAP_SAMPLE = 20_000
_SAMPLE_NUMBERS = 1 << 22  # wide rows make do with fewer


class Scorer:
    """Every k is scored on the same sample, so the distances within it are computed once. k never falls."""

    def __init__(self, job: Job, seed: int) -> None:
        self._job = job
        count = min(_GAP_SAMPLE, max(_SAMPLE_NUMBERS // job.store.width, SAMPLE // 8))
        self._many: Values = sample(job.peer, job.store, random_key(seed, 4), count).values
        self._rows = self._many[:SAMPLE]
        gaps = self._rows - self._rows[0].astype(np.float64)
        scaled = np.ldexp(gaps, -math.frexp(float(np.abs(gaps).max()))[1])  # distances fit float32
        self._distances = np.empty((len(scaled),) * 2, np.float32)
        Nearest(scaled).all_distances(scaled, self._distances)
        self._clusters: Ints = np.full(len(scaled), -1, np.int32)
        self._sums: Doubles = np.zeros((0, len(scaled)))

    def scores(self, solution: Solution, total: float) -> tuple[float, float, float]:
        """Collective, for the job's latest solution: Calinski-Harabasz, Davies-Bouldin and the silhouette.

        `total` is the WCSS of one cluster.
        """
        filled, loop = solution.weights > 0, self._job.loop
        k, count = int(filled.sum()), self._job.store.total_count
        if not 1 < k < count:
            return math.nan, math.nan, math.nan
        between = total - solution.wcss
        calinski_harabasz = between * (count - k) / (solution.wcss * (k - 1)) if solution.wcss else math.inf
        overlaps = np.zeros(k)
        worst_overlaps(solution.centers[filled], loop.distances()[filled] / solution.weights[filled], overlaps)
        return calinski_harabasz, math.fsum(overlaps) / k, self._silhouette(solution.centers)

    def _silhouette(self, centers: Doubles) -> float:
        clusters = Nearest(centers).labels(self._rows)
        filled, labels, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            return math.nan
        sums, rows = self._sums_by_cluster(clusters, len(centers))[filled], np.arange(len(labels))
        own = sums[labels, rows] / np.maximum(sizes[labels] - 1, 1)
        sums[labels, rows] = np.inf
        other = (sums / sizes[:, None]).min(0)
        counted = (sizes[labels] > 1) & (np.maximum(own, other) > 0)
        return math.fsum(((other - own)[counted] / np.maximum(own, other)[counted]).tolist()) / len(labels)

    def _sums_by_cluster(self, clusters: Ints, k: int) -> Doubles:
        """Each sampled row's summed distance to each cluster. One that has the same rows as before keeps its sums."""
        moved, stale = clusters != self._clusters, np.zeros(k, np.bool_)
        stale[clusters[moved]] = stale[self._clusters[moved]] = True
        self._sums = np.concatenate([self._sums, np.zeros((k - len(self._sums), len(clusters)))])
        self._sums[stale], self._clusters = 0, clusters
        add_by_label(self._distances, np.flatnonzero(stale[clusters]), clusters, self._sums)
        return self._sums

    def has_gaps(self, centers: Doubles) -> bool:
        """Whether rows thin out toward the borders between clusters, which they never do in one shapeless cloud.

        A row's depth is 0 on the border with the next cluster and 1 level with its own center.
        """
        if len(centers) < 2:
            return False
        labels, distances2 = Nearest(centers).several(self._many, 2)
        gaps2 = Nearest(centers).squared_distances(centers[labels[:, 0]], labels[:, 1])
        depth = np.divide(distances2[:, 1] - distances2[:, 0], gaps2, out=np.zeros(len(labels)), where=gaps2 > 0)
        border, inside = np.count_nonzero(depth < 0.25), np.histogram(depth, [0.25, 0.5, 0.75, 1.01])[0].max()
        return bool(inside - border > 3 * math.sqrt(inside + border))  # by three standard errors
