"""Loops over pairs of clusters, and pairs of sampled rows."""

import numpy as np

from peermeans.kmeans.arrays import Doubles, Flags, Ints, Longs, Singles
from peermeans.kmeans.kernels.compiler import kernel
from peermeans.kmeans.kernels.distance import reference


@kernel
def cheapest_merges(centers: Doubles, weights: Doubles, order: Longs, run: int, partner: Longs, cost: Doubles) -> None:
    """For each cluster, the one in its run of `order` whose merger with it adds least to the WCSS (Ward's cost)."""
    for cluster in range(len(centers)):
        partner[cluster], cost[cluster] = cluster, np.inf
    for i in range(len(order)):
        for j in range(i - i % run, i):
            a, b = order[i], order[j]
            share = weights[a] / (weights[a] + weights[b]) if weights[a] > 0 else 0.0
            added = share * weights[b] * reference(centers, a, centers, b)
            if added < cost[a]:
                partner[a], cost[a] = b, added
            if added < cost[b]:
                partner[b], cost[b] = a, added


@kernel
def pair_up(by_error: Longs, by_cost: Longs, partner: Longs, used: Flags, moves: Longs) -> int:
    """Fill `moves` with (cluster to split, cluster to merge into its partner), using no cluster twice."""
    count, cheapest = 0, 0
    for halved in by_error:
        if used[halved]:
            continue
        used[halved] = True
        while cheapest < len(by_cost) and (used[by_cost[cheapest]] or used[partner[by_cost[cheapest]]]):
            cheapest += 1
        if count == len(moves) or cheapest == len(by_cost) or partner[by_cost[cheapest]] == by_cost[cheapest]:
            break
        freed = by_cost[cheapest]
        moves[count, 0], moves[count, 1], used[freed], used[partner[freed]] = halved, freed, True, True
        count += 1
    return count


@kernel
def worst_overlaps(centers: Doubles, radii: Doubles, out: Doubles) -> None:
    """For each cluster, the most that its radius and another's make of the distance between their centers."""
    for a in range(len(centers)):
        for b in range(a):
            gap = np.sqrt(reference(centers, a, centers, b))
            if gap > 0:
                overlap = (radii[a] + radii[b]) / gap
                out[a], out[b] = max(out[a], overlap), max(out[b], overlap)


@kernel
def add_by_label(table: Singles, rows: Longs, labels: Ints, out: Doubles) -> None:
    """Add each of these rows of the table to the row of `out` that its label names."""
    for row in rows:
        source, target = table[row], out[labels[row]]
        for i in range(len(source)):
            target[i] += source[i]
