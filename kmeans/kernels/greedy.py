"""Greedy k-means++ on a sample. Its float32 arithmetic has one fixed order, so every CPU picks the same rows."""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles, Longs, Singles
from peermeans.kmeans.kernels.compiler import inlined, kernel
from peermeans.kmeans.kernels.draws import uniform
from peermeans.kmeans.kernels.vectors import Vector, item, lesser, load, splat, store, total

f32 = np.float32

BUNCH = 16  # rows side by side
TRIALS = 8


class Pool(NamedTuple):
    """The sample, padded to whole bunches with rows of no weight."""

    values: Singles  # bunches x columns x BUNCH
    weights: Singles
    stand_ins: Singles  # the part of a row's weight that stands for rows outside the sample
    nearest2: Singles  # (TRIALS + 1) x rows: the squared distance to the nearest center, as it is and after each trial
    running: Doubles  # by bunch: weight * nearest2, summed up to its end
    trials: Longs


@kernel
def choose_greedily(pool: Pool, key: np.uint64, chosen: Longs) -> int:
    """Fill `chosen` with rows: each the best of TRIALS drawn by weighted squared distance. Returns their number."""
    rows = len(pool.weights)
    for row in range(rows):
        pool.nearest2[TRIALS, row] = 1
    for found in range(len(chosen)):
        if _add_up(pool) == 0:
            return found
        for trial in range(TRIALS):
            pool.trials[trial] = _draw(pool, uniform(key, found * TRIALS + (trial if found else 0)))
        if found == 0:
            for row in range(rows):
                pool.nearest2[TRIALS, row] = np.inf
        best = _best_trial(pool)
        chosen[found] = pool.trials[best]
        for row in range(0, rows, BUNCH):
            store(pool.nearest2, TRIALS * rows + row, load(pool.nearest2, best * rows + row, BUNCH))
    return len(chosen)


@inlined
def _add_up(pool: Pool) -> float:
    running, now = 0.0, TRIALS * len(pool.weights)
    for bunch in range(len(pool.running)):
        running += total(load(pool.weights, bunch * BUNCH, BUNCH) * load(pool.nearest2, now + bunch * BUNCH, BUNCH))
        pool.running[bunch] = running
    return running


@inlined
def _draw(pool: Pool, share: float) -> int:
    """The row at which the running sum passes this share of its total."""
    wanted, low, high = share * pool.running[-1], 0, len(pool.running) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if pool.running[middle] < wanted else (low, middle)
    running, drawn = pool.running[low - 1] if low else 0.0, low * BUNCH
    for row in range(low * BUNCH, (low + 1) * BUNCH):
        part = pool.weights[row] * pool.nearest2[TRIALS, row]
        if part > 0 and running < wanted:
            running, drawn = running + part, row
    return drawn


@inlined
def _best_trial(pool: Pool) -> int:
    """The trial that leaves the least weighted sum of squared distances.

    The rows that a trial stands for do not lie on it. Counting them as covered would favor outliers among wide rows.
    """
    width, rows, values = pool.values.shape[1], len(pool.weights), pool.values
    best, least = 0, np.inf
    for first in range(0, TRIALS, 4):
        a, b, c, d = _start(pool, first), _start(pool, first + 1), _start(pool, first + 2), _start(pool, first + 3)
        left_a = left_b = left_c = left_d = splat(f32(0), BUNCH)
        for row in range(0, rows, BUNCH):
            to_a = to_b = to_c = to_d = splat(f32(0), BUNCH)
            for i in range(0, width * BUNCH, BUNCH):
                x = load(values, row * width + i, BUNCH)
                to_a, to_b = to_a + _square(x - item(values, a + i)), to_b + _square(x - item(values, b + i))
                to_c, to_d = to_c + _square(x - item(values, c + i)), to_d + _square(x - item(values, d + i))
            left_a, left_b = left_a + _try(pool, first, row, to_a), left_b + _try(pool, first + 1, row, to_b)
            left_c, left_d = left_c + _try(pool, first + 2, row, to_c), left_d + _try(pool, first + 3, row, to_d)
        for trial, left in enumerate((total(left_a), total(left_b), total(left_c), total(left_d))):
            row = pool.trials[first + trial]
            fair = left + pool.stand_ins[row] * pool.nearest2[TRIALS, row]
            if fair < least:
                best, least = first + trial, fair
    return best


@inlined
def _start(pool: Pool, trial: int) -> int:
    row = pool.trials[trial]
    return int((row & -BUNCH) * pool.values.shape[1] + (row & (BUNCH - 1)))


@inlined
def _square(x: Vector) -> Vector:
    return x * x


@inlined
def _try(pool: Pool, trial: int, row: int, distance2: Vector) -> Vector:
    rows = len(pool.weights)
    nearest2 = lesser(distance2, load(pool.nearest2, TRIALS * rows + row, BUNCH))
    store(pool.nearest2, trial * rows + row, nearest2)
    return nearest2 * load(pool.weights, row, BUNCH)
