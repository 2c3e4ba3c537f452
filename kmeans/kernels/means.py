"""From sums to means, and from means to the next centers."""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Longs
from peermeans.kmeans.kernels.compiler import inlined, kernel
from peermeans.kmeans.kernels.sums import CLUSTER, SIZE, WEIGHT, Grid, Tally, read_sums
from peermeans.kmeans.kernels.vectors import Vector, fma, load_up_to, splat, store, total

# A mean message is one row of floats: CLUSTER, SIZE, WEIGHT, these, and the padded columns of the next center.
# A cluster's WCSS about a center exceeds that about its exact mean by an *excess*, weight * |center - mean|^2.
EXCESS, NEXT_EXCESS, SHIFT2, LENGTH, CENTER = 3, 4, 5, 6, 7


class Means(NamedTuple):
    """What every peer knows of every cluster."""

    centers: Doubles  # the next centers
    sizes: Longs
    weights: Doubles
    lengths: Doubles  # mean = length * center; 1 unless the centers are held to unit length


@kernel
def drain(tally: Tally, by_owner: Ints, owner: Ints, out: Longs, ends: Longs) -> None:
    """Move the touched clusters' sums to `out`, in the order of their owners. `ends[peer]` is where a peer's end."""
    count = 0
    for cluster in by_owner:
        if tally.touched[cluster]:
            tally.touched[cluster] = False
            for i in range(out.shape[1]):
                out[count, i], tally.sums[cluster, i] = tally.sums[cluster, i], 0
            out[count, CLUSTER] = cluster
            count += 1
            ends[owner[cluster]] = count


@kernel
def new_means(held: Tally, changes: Longs, grid: Grid, centers: Doubles, spherical: bool, out: Doubles) -> int:
    """Add the changes to the sums that this peer holds, and write a message for each touched cluster."""
    for change in range(len(changes)):
        cluster = changes[change, CLUSTER]
        held.touched[cluster] = True
        for i in range(SIZE, changes.shape[1]):
            held.sums[cluster, i] += changes[change, i]
    count = 0
    for cluster in range(len(centers)):
        if held.touched[cluster]:
            held.touched[cluster] = False
            _write_mean(held.sums, grid, centers, cluster, spherical, out[count])
            count += 1
    return count


@inlined
def _mean(sums: Longs, grid: Grid, at: int, padded: int, weight: tuple[float, float]) -> tuple[Vector, Vector]:
    """Eight columns of a mean, as the nearest floats and the rest."""
    high, low = read_sums(sums, at, padded, 8, grid.values)
    rough = high / weight[0]
    rest = (fma(rough, -weight[0], high) + (low - rough * weight[1])) / weight[0]
    mean = rough + rest
    return mean, rest - (mean - rough)


@inlined
def _write_mean(sums: Longs, grid: Grid, centers: Doubles, cluster: int, spherical: bool, out: Doubles) -> None:
    width, start = centers.shape[1], cluster * sums.shape[1] + WEIGHT
    padded, weight = (width + 7) & -8, (float(sums[cluster, SIZE]), 0.0)
    if len(grid.weights):
        high, low = read_sums(sums, start, 1, 1, grid.weights)
        weight = total(high), total(low)
    start += len(grid.weights)
    length = 1.0
    if spherical and weight[0] > 0:
        squares = splat(0.0, 8)
        for column in range(0, width, 8):
            mean, _ = _mean(sums, grid, start + column, padded, weight)
            squares = squares + mean * mean
        length = np.sqrt(total(squares))
    excess = next_excess = shift2 = splat(0.0, 8)
    for column in range(0, width, 8):
        center = following = load_up_to(centers, cluster * width + column, width - column, 8)
        if weight[0] > 0 and length > 0:
            mean, rest = _mean(sums, grid, start + column, padded, weight)
            following = mean / length
            gap, next_gap, shift = center - mean - rest, following - mean - rest, following - center
            excess, next_excess, shift2 = excess + gap * gap, next_excess + next_gap * next_gap, shift2 + shift * shift
        store(out, CENTER + column, following)
    out[CLUSTER], out[SIZE], out[WEIGHT], out[LENGTH] = cluster, sums[cluster, SIZE], weight[0], length
    out[SHIFT2] = total(shift2)
    counted = weight[0] if out[SHIFT2] > 0 else 0.0  # a center that stays counts the same whether it is sent or not
    out[EXCESS], out[NEXT_EXCESS] = counted * total(excess), counted * total(next_excess)


@kernel
def take_means(messages: Doubles, means: Means, by_cluster: Doubles) -> tuple[float, float, float, int]:
    """Note the new means. Returns the totals of EXCESS, NEXT_EXCESS and SHIFT2, and the number of empty clusters."""
    for message in range(len(messages)):
        cluster = int(messages[message, CLUSTER])
        means.sizes[cluster], means.weights[cluster] = int(messages[message, SIZE]), messages[message, WEIGHT]
        means.lengths[cluster] = messages[message, LENGTH]
        for i in range(3):
            by_cluster[cluster, i] = messages[message, EXCESS + i]
        for i in range(means.centers.shape[1]):
            means.centers[cluster, i] = messages[message, CENTER + i]
    excess, next_excess, shift2, empty = 0.0, 0.0, 0.0, 0
    for cluster in range(len(by_cluster)):  # in the clusters' order, which is the same on any number of peers
        excess, next_excess = excess + by_cluster[cluster, 0], next_excess + by_cluster[cluster, 1]
        shift2, empty = shift2 + by_cluster[cluster, 2], empty + (means.weights[cluster] == 0)
        by_cluster[cluster, 0] = by_cluster[cluster, 1] = by_cluster[cluster, 2] = 0.0
    return excess, next_excess, shift2, empty
