"""Starting centers."""

import math
from collections.abc import Callable

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Values
from peermeans.kmeans.buffers import round_up, zeros
from peermeans.kmeans.draw import Coverage, distinct, random_key, sample
from peermeans.kmeans.kernels.greedy import BUNCH, TRIALS, Pool, choose_greedily
from peermeans.kmeans.nearest import Nearest
from peermeans.kmeans.store import Store

_MOST_GREEDY = 2048  # centers picked one by one; the work grows with their square
_SAMPLE_PER_CENTER = 16
_LEAST_SAMPLE = 4096
_SAMPLE_NUMBERS = 1 << 22  # wide rows make do with fewer
_PILOT = 256
_POOL_BITS = 40
_GROWTH = 8  # further centers come in batches of this fraction of those so far


def starting_centers(peer: Peer, store: Store, method: str, k: int, seed: int, pause: Callable[[], None]) -> Doubles:
    """Collective. `pause` is called between passes over the rows. With too few distinct rows, some centers repeat."""
    if method == "random":
        centers = sample(peer, store, random_key(seed, 0), k).values
    elif method == "furthest":
        first = sample(peer, store, random_key(seed, 0), 1).values
        centers = _grow(peer, store, first, k, lambda coverage, _: coverage.farthest(1), pause)
    else:

        def batch(coverage: Coverage, found: int) -> Values:
            count = min(k - found, found // _GROWTH + 1)
            return distinct(sample(peer, store, random_key(seed, 3, found), count, coverage.scores()).values)

        centers = _grow(peer, store, _greedy(peer, store, min(k, _MOST_GREEDY), seed), k, batch, pause)
    return centers[np.arange(k) % len(centers)].astype(np.float64)


def _grow(
    peer: Peer,
    store: Store,
    centers: Values,
    k: int,
    more: Callable[[Coverage, int], Values],
    pause: Callable[[], None],
) -> Values:
    if len(centers) == k:
        return centers
    coverage, batches, found = Coverage(peer, store), [centers], len(centers)
    while found < k and len(batches[-1]):
        pause()
        coverage.add(batches[-1])
        batches.append(more(coverage, found))
        found += len(batches[-1])
    return np.concatenate(batches)


def _greedy(peer: Peer, store: Store, k: int, seed: int) -> Values:
    """Greedy k-means++ on a weighted sample that stands for all rows. Peer 0 picks, while the others wait."""
    count = min(max(_LEAST_SAMPLE, _SAMPLE_PER_CENTER * k), max(_SAMPLE_NUMBERS // store.width, 4 * k, _PILOT))
    values, weights, own = _weighted_sample(peer, store, count, k, seed)
    chosen = np.empty(k if peer.rank == 0 else 0, np.int64)
    if peer.rank == 0:
        chosen = chosen[: choose_greedily(_pool(values, weights, own), random_key(seed, 2), chosen)]
    return peer.share(values[chosen])


def _weighted_sample(peer: Peer, store: Store, count: int, k: int, seed: int) -> tuple[Values, Doubles, Doubles]:
    """Collective: on peer 0, rows, weights with which their sums estimate those of all rows, and their own weights.

    Rows that lie far from k random ones are drawn more often, so that small, distant clusters are not missed.
    """
    if store.total_count <= 2 * count:
        everything = sample(peer, store, random_key(seed, 1), store.total_count, first_only=True)
        return everything.values, everything.weights, everything.weights
    pilot = sample(peer, store, random_key(seed, 0), k + min(_PILOT, count // 8)).values
    coverage, nearest = Coverage(peer, store), Nearest(pilot[:k])
    coverage.add(pilot[:k])
    apart = np.sort(nearest.labels_and_distances(pilot[k:])[1])
    apart = apart[apart > 0]
    typical = float(apart[len(apart) // 2]) if len(apart) else 1.0  # a median, which no outlier sways
    drawn = sample(peer, store, random_key(seed, 1), count + 1, coverage.scores(typical), first_only=True)
    threshold = drawn.keys[count] if len(drawn.keys) > count else 0.0  # a row's chance was its score over this
    values, weights = drawn.values[:count], drawn.weights[:count]
    return values, np.maximum(weights, threshold / (nearest.labels_and_distances(values)[1] + typical)), weights


def _pool(values: Values, weights: Doubles, own: Doubles) -> Pool:
    """The sample in float32, relative to one of its rows and scaled so that squares fit."""
    (count, width), rows = values.shape, round_up(len(values), BUNCH)
    pool = Pool(
        values=zeros((rows // BUNCH, width, BUNCH), np.float32),
        weights=np.zeros(rows, np.float32),
        stand_ins=np.zeros(rows, np.float32),
        nearest2=zeros((TRIALS + 1, rows), np.float32),
        running=np.empty(rows // BUNCH),
        trials=np.empty(TRIALS, np.int64),
    )
    pool.weights[:count], pool.stand_ins[:count] = weights / weights.max(), (weights - own) / weights.max()
    scale = 2.0 ** (_POOL_BITS - math.frexp(max(float(values.max()), -float(values.min())))[1])
    for lane in range(BUNCH):
        part = values[lane::BUNCH]
        pool.values[: len(part), :, lane] = (part - values[-1].astype(np.float64)) * scale
    return pool
