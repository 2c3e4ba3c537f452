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
    total: float  # the WCSS of one cluster
    here: float  # this peer's part of the WCSS


def read_limbs(limbs: Longs, rounders: Doubles) -> Doubles:
    out = np.empty(len(limbs))
    sums.read_numbers(limbs, rounders, out)
    return out


def sum_squares(
    peer: Peer, store: Store, centers: Doubles, means: Means, rounders: Doubles, spherical: bool
) -> Squares:
    """Collective. The rows' labels belong to `centers`, and `means` to those labels."""
    heaviest = int(np.argmax(means.weights))
    origin = means.centers[heaviest] * means.lengths[heaviest]
    gaps = means.centers * means.lengths[:, None] - origin
    overall = origin + (gaps * (means.weights / means.weights.sum())[:, None]).sum(0)
    if spherical:
        length = math.hypot(*overall)
        overall = overall / length if length else centers[heaviest]
    limbs = _measure(store, np.vstack([centers, overall]), rounders, squared=True)
    everywhere = add_across(peer, limbs)
    figures = read_limbs(np.vstack([everywhere, everywhere[:-1].sum(0), limbs[:-1].sum(0)]), rounders)
    return Squares(figures[:-3], wcss=float(figures[-2]), total=float(figures[-3]), here=float(figures[-1]))


def sum_distances(peer: Peer, store: Store, centers: Doubles, rounders: Doubles) -> Doubles:
    """Collective."""
    return read_limbs(add_across(peer, _measure(store, centers, rounders, squared=False)), rounders)


def _measure(store: Store, centers: Doubles, rounders: Doubles, squared: bool) -> Longs:
    limbs = np.zeros((len(centers), len(rounders)), np.int64)
    for points in store.visit():
        measure.measure(points, centers, rounders, limbs, squared, np.empty(measure.BATCH + 8))
    return limbs
