"""Moving centers from where they are needed least to the clusters with the most error."""

import numpy as np

from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.kernels.pairs import cheapest_merges, pair_up
from peermeans.kmeans.lloyd import Solution
from peermeans.kmeans.neighbors import neighbor_order

_NEIGHBORHOOD = 2048  # centers among which a partner is looked for
_NOISE = 0.5  # shuffles near ranks, so that trials differ
_NUDGE = 0.02  # the halves of a split start this share of the cluster's radius apart


def split(solution: Solution, clusters: Longs, random: np.random.Generator) -> tuple[Doubles, Doubles]:
    """Two centers for each of these clusters."""
    nudges = (
        _NUDGE * solution.spread()[clusters, None] * (random.random((len(clusters), solution.centers.shape[1])) - 0.5)
    )
    return solution.centers[clusters] - nudges, solution.centers[clusters] + nudges


class Swaps:
    """The moves open to one solution. Each merges two neighbors, and splits another cluster with the freed center."""

    def __init__(self, solution: Solution) -> None:
        self._solution, k = solution, len(solution.centers)
        self._partner, self._cost = np.empty(k, np.int64), np.empty(k)
        order = neighbor_order(solution.centers, _NEIGHBORHOOD)
        cheapest_merges(solution.centers, solution.weights, order, _NEIGHBORHOOD, self._partner, self._cost)

    def centers(self, count: int, random: np.random.Generator) -> Doubles | None:
        """The centers after up to `count` moves, or None if there is none to make."""
        solution, weights = self._solution, self._solution.weights
        k = len(weights)
        noise = 1 + _NOISE * random.random((2, k))
        errors = solution.cluster_wcss * noise[0]
        by_error = np.argsort(-errors, kind="stable")[: np.count_nonzero(errors)]
        by_cost = np.argsort(self._cost * noise[1], kind="stable")
        moves = np.empty((count, 2), np.int64)
        halved, freed = moves[: pair_up(by_error, by_cost, self._partner, np.zeros(k, np.bool_), moves)].T
        if not len(freed):
            return None
        centers, kept = solution.centers.copy(), self._partner[freed]
        share = weights[freed] / np.maximum(weights[freed] + weights[kept], np.finfo(float).tiny)
        centers[kept] += share[:, None] * (centers[freed] - centers[kept])
        centers[halved], centers[freed] = split(solution, halved, random)
        return centers
