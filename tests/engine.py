"""Running the engine on arrays, and the plain NumPy Lloyd that it must equal."""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from peermeans.bsp import Threads, run
from peermeans.kmeans.engine import fit
from peermeans.kmeans.progress import Watcher
from peermeans.kmeans.rows import ArrayRows
from peermeans.kmeans.settings import Resources, Settings


class Recorder(Watcher):
    def __init__(self):
        self.centers, self.checkpoints, self.notes = [], [], []

    def step(self, step, centers, sizes, checkpoint):
        self.centers.append(centers.copy())
        self.checkpoints.append(checkpoint())

    def note(self, message):
        self.notes.append(message)


class Result(NamedTuple):
    clustering: object
    labels: np.ndarray

    def bits(self):
        """A digest of all that must not depend on the peers or the CPU."""
        found = self.clustering
        parts = [found.centers, self.labels, found.sizes, found.cluster_wcss, found.total_ss, found.restarts]
        parts += [found.history[name] for name in ("wcss", "moved", "phase", "restart", "k")]
        parts += [found.iterations, found.stop_reason, found.k_choice.scores if found.k_choice else 0]
        return hashlib.sha256(b"".join(np.ascontiguousarray(part).tobytes() for part in parts)).hexdigest()


def cluster(rows, k=None, *, weights=None, peers=1, travel=False, memory=None, watcher=None, resume=None, **settings):
    """Fit on so many threads, or on a transport. A list of numbers is one column."""
    rows = as_rows(rows)
    if not isinstance(settings.get("init", ""), str):
        settings["init"] = as_rows(settings["init"]).astype(float)
    settings = Settings(k or len(settings["init"]), **settings)

    def program(peer):
        following = watcher if watcher and peer.rank == 0 else Watcher()
        fitted = fit(peer, ArrayRows(rows, weights), settings, Resources(travel, memory), following, resume)
        return Result(fitted.clustering, fitted.labels(0, len(rows)))

    return run(program, Threads(peers) if isinstance(peers, int) else peers)[0]


def as_rows(values):
    values = values if isinstance(values, np.ndarray) else np.array(values, float)
    return values.reshape(len(values), -1)


def squared_distances(rows, centers):
    """NumPy's own sum has the reference's order up to 128 columns; this spells it out for any width."""
    table = np.empty((len(rows), len(centers)))
    for number, center in enumerate(centers):
        squares = (rows.astype(float) - center) ** 2
        whole, lanes = squares.shape[1] // 8 * 8, np.zeros((len(rows), 8))
        for start in range(0, whole, 8):
            lanes += squares[:, start : start + 8]
        table[:, number] = lanes.sum(axis=1)
        for column in squares[:, whole:].T:
            table[:, number] += column
    return table


def exact_means(rows, labels, clusters):
    return np.array(
        [[math.fsum(column) / len(column) for column in rows[labels == j].T.astype(float)] for j in clusters]
    )


# columns and k
SHAPES = (1, 5), (2, 300), (3, 9), (7, 70), (17, 260), (45, 3), (48, 130), (150, 140), (270, 33), (200, 7), (5, 770)
KINDS = ("blobs", "grid", "duplicates", "heavy tails", "far away", "tiny", "outlier", "sparse")


def drawn_rows(seed):
    """Rows that are hard on filters and sums, and a k. The shapes reach every path of the kernels."""
    draws = np.random.default_rng(seed)
    width, k = SHAPES[seed % len(SHAPES)]
    shape = int(draws.integers(3 * k, 3 * k + 2500 // (1 + width // 40))), width
    noise, places = (
        draws.normal(size=shape),
        draws.normal(size=(k // 2 + 1, width))[draws.integers(k // 2 + 1, size=shape[0])],
    )
    rows = {
        "blobs": 2 * places + noise,
        "grid": draws.integers(0, 3 + 60 // width**2, shape),
        "duplicates": places + (draws.random((shape[0], 1)) < 0.3) * noise.round(),
        "heavy tails": noise / np.abs(draws.normal(size=(shape[0], 1))) ** 2,
        "far away": 1e5 * np.sign(places) + noise,
        "tiny": 1e-30 * (places + noise),
        "outlier": np.vstack([noise[1:], np.full(width, 1e16)]),
        "sparse": noise * (draws.random(shape) < 0.1),
    }[KINDS[seed % 8]]
    return rows.astype(draws.choice(["f4", "f8"])), k
