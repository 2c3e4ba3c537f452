"""Sums of squares from a pass over the rows."""

import math
from typing import NamedTuple

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.collective import add_across
from peermeans.kmeans.kernels import measure, sums
from peermeans.kmeans.kernels.means import Means
from peermeans.kmeans.store import Store


class Squares(NamedTuple):
    by_cluster: Doubles
    wcss: float
    total: float | None  # the WCSS of one cluster, if it was asked for
    here: float  # this peer's part of the WCSS


def read_limbs(limbs: Longs, rounders: Doubles) -> Doubles:
    out = np.empty(len(limbs))
    sums.read_numbers(limbs, rounders, out)
    return out


def middle_of(means: Means, spherical: bool) -> Doubles:
    """The center of all rows as one cluster."""
    heaviest = int(np.argmax(means.weights))
    origin = means.centers[heaviest] * means.lengths[heaviest]
    gaps = means.centers * means.lengths[:, None] - origin
    middle: Doubles = origin + (gaps * (means.weights / means.weights.sum())[:, None]).sum(0)
    if not spherical:
        return middle
    length = math.hypot(*middle)
    return middle / length if length else means.centers[heaviest]


def sum_squares(peer: Peer, store: Store, centers: Doubles, middle: Doubles | None, rounders: Doubles) -> Squares:
    """Collective. The rows' labels belong to `centers`."""
    k, limbs = len(centers), _measure(store, centers, middle, rounders, squared=True)
    sums = add_across(peer, limbs)
    figures = read_limbs(np.concatenate([sums, sums[None, :k].sum(1), limbs[None, :k].sum(1)]), rounders)
    return Squares(figures[:k], float(figures[-2]), None if middle is None else float(figures[k]), float(figures[-1]))


def sum_distances(peer: Peer, store: Store, centers: Doubles, rounders: Doubles) -> Doubles:
    """Collective."""
    return read_limbs(add_across(peer, _measure(store, centers, None, rounders, squared=False)), rounders)


def _measure(store: Store, centers: Doubles, middle: Doubles | None, rounders: Doubles, squared: bool) -> Longs:
    scratch = np.empty(0)
    if middle is not None:
        centers, scratch = np.concatenate([centers, middle[None]]), np.empty(measure.BATCH + 8)
    limbs = np.zeros((len(centers), len(rounders)), np.int64)
    for points in store.visit():
        measure.measure(points, centers, rounders, limbs, squared, scratch)
    return limbs
