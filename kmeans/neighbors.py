"""An order of the centers that keeps neighbors together."""

import numpy as np

from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.buffers import frozen
from peermeans.kmeans.kernels.distance import to_own_centers

_ROUNDS = 3


def neighbor_order(centers: Doubles, run: int) -> Longs:
    """Halve the centers again and again by a balanced 2-means, down to runs of `run`. The same on every CPU."""
    if len(centers) <= run:
        return np.arange(len(centers))
    half = -(-len(centers) // run) // 2 * run
    poles, rows = np.stack([centers.mean(0), centers[0]]), frozen(centers)
    to_pole, distances2 = (
        frozen(np.repeat(np.arange(2, dtype=np.int32)[:, None], len(centers), 1)),
        np.empty((2, len(centers))),
    )
    for _ in range(_ROUNDS):
        for pole in range(2):
            to_own_centers(rows, poles, to_pole[pole], distances2[pole])
        order = np.argsort(distances2[0] - distances2[1], kind="stable")
        sides = centers[order[:half]], centers[order[half:]]
        poles = np.stack([side.mean(0) for side in sides])
    return np.concatenate([order[:half][neighbor_order(sides[0], run)], order[half:][neighbor_order(sides[1], run)]])
