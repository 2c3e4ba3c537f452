"""What a fit found."""

from dataclasses import dataclass

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Longs, Records

PEER = np.dtype(
    [("points", "i8"), ("wcss", "f8"), ("bytes_sent", "i8"), ("seconds_computing", "f8"), ("seconds_waiting", "f8")]
)
RESTART = np.dtype([("seed", "i8"), ("wcss", "f8")])
K_SCORES = np.dtype(
    [("k", "i8"), ("wcss", "f8"), ("calinski_harabasz", "f8"), ("davies_bouldin", "f8"), ("silhouette", "f8")]
)
MOST_CLUSTERS_WITH_SIZE_HISTORY = 10_000


@dataclass(frozen=True, eq=False)
class KChoice:
    """The outcome of trying a range of k."""

    scores: Records  # K_SCORES, one for each k
    rule: str  # a sentence: which k is recommended, and why
    clear: bool  # False when the data shows no clear k


@dataclass(frozen=True, eq=False)
class Clustering:
    """The same on every peer. Centers are in prepared units; the labels stay with the peers."""

    centers: Doubles  # k x width
    sizes: Longs  # rows in each cluster
    cluster_weights: Doubles  # their total weight; the sizes if there are no weights
    cluster_wcss: Doubles
    wcss: float
    total_ss: float  # the WCSS of one cluster
    owner: Ints  # the peer that kept each cluster's mean at the end
    iterations: int  # updates of the means in the Lloyd run that gave the centers
    stop_reason: str  # "converged", "tol", "min_improvement" or "max_iter"
    history: Records  # progress.STEP, one for each log line
    size_history: Longs | None  # log lines x k, padded with zeros in a range of k; None at very large k
    peers: Records  # PEER, one for each peer
    restarts: Records  # RESTART, one for each start
    k_choice: KChoice | None = None
