"""Sums of squares from a pass over the rows."""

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
    total: float  # about the mean of all rows
    here: float  # this peer's part of the WCSS


def read_limbs(limbs: Longs, rounders: Doubles) -> Doubles:
    out = np.empty(len(limbs))
    sums.read_numbers(limbs, rounders, out)
    return out


def sum_squares(peer: Peer, store: Store, centers: Doubles, means: Means, rounders: Doubles) -> Squares:
    """Collective. The rows' labels belong to `centers`, and `means` to those labels."""
    heaviest = int(np.argmax(means.weights))
    origin = means.centers[heaviest] * means.lengths[heaviest]
    gaps = means.centers * means.lengths[:, None] - origin
    overall = origin + (gaps * (means.weights / means.weights.sum())[:, None]).sum(0)
    with_overall, limbs = np.vstack([centers, overall]), np.zeros((len(centers) + 1, len(rounders)), np.int64)
    for points in store.visit():
        measure.measure(points.values, points.weights, points.labels, with_overall, rounders, limbs)
    everywhere = add_across(peer, limbs)
    figures = read_limbs(np.vstack([everywhere, everywhere[:-1].sum(0), limbs[:-1].sum(0)]), rounders)
    return Squares(figures[:-3], wcss=float(figures[-2]), total=float(figures[-3]), here=float(figures[-1]))
