"""A small flat picture of the rows, from which a report is drawn when the input is no longer at hand.

People pass result files on, so the picture holds no row and no row number: only the cells of a coarse grid in which
a sample of the rows falls, in sorted order. It is the same on any number of peers, and uses no BLAS, whose threads
would go on spinning beside the next fit.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Ints, Longs, Values
from peermeans.kmeans.rows import Rows
from peermeans.kmeans.settings import MOST_CLUSTERS

MOST_POINTS = 5_000
_LEAST_POINTS, _SAMPLE_VALUES = 1_000, 1 << 18  # wider rows get a smaller sample
_MOST_READS, _READ_VALUES = 128, 1 << 15  # so that sampling a huge file reads only a few MB of it
_PILOT_ROWS = 128  # enough to choose the plane
_GRID = 256  # cells across the bulk of the rows
_MIDDLE = 2**20  # the grid ends this many cells from the origin
_KEY_SHAPE = (2 * _MIDDLE, 2 * _MIDDLE, MOST_CLUSTERS)


@dataclass(frozen=True, eq=False)
class Picture:
    """All in prepared units."""

    origin: Doubles  # width
    axes: Doubles  # 2 x width, at right angles and of unit length; the columns themselves if there are at most two
    cell: Doubles  # the grid's step along each axis
    points: Ints  # for each row of the sample: its cell along both axes, and its cluster
    scatter: Doubles  # for each column, about how far rows lie from their centers (root mean square)

    def project(self, values: Values) -> Doubles:
        """Rows or centers as coordinates along the axes."""
        return _project(values, self.origin, self.axes)


def take_picture(peer: Peer, rows: Rows, centers: Doubles, labels: Ints | None = None) -> Picture | None:
    """Collective. `labels` are those of the rows that this peer can read, if they are at hand."""
    from peermeans.kmeans.nearest import Nearest  # loads Numba, which reading a picture can do without

    to_values, to_labels = peer.channel(rows.dtype), peer.channel(np.int32)
    numbers, parts = [], []
    for picks in _own_picks(peer, rows):
        block = rows.read(int(picks[0]), int(picks[-1]) + 1)
        counted = picks if block.weights is None else picks[block.weights[picks - picks[0]] > 0]
        numbers.append(counted)
        parts.append(block.values.take(counted - picks[0], axis=0))
    if parts:
        own = np.concatenate(parts)
        first = 0 if rows.held is None else rows.held.start
        to_values.send(0, own)
        to_labels.send(0, Nearest(centers).labels(own) if labels is None else labels[np.concatenate(numbers) - first])
    peer.sync()

    frame, points = peer.channel(np.float64), peer.channel(np.int32)
    if len(sample_labels := to_labels.inbox()):
        drawn = _draw(to_values.inbox().reshape(len(sample_labels), -1), sample_labels, centers)
        frame.broadcast(np.concatenate([drawn.cell, drawn.origin, drawn.scatter, *drawn.axes]))
        points.broadcast(drawn.points)
    peer.sync()
    if not len(packed := frame.inbox()):
        return None  # every sampled row has weight 0
    vectors = packed[2:].reshape(4, -1)
    return Picture(vectors[0], vectors[2:], packed[:2], points.inbox().reshape(-1, 3), vectors[1])


def picture_of_centers(centers: Doubles) -> Picture:
    """A picture without points, for a model that has no sample yet."""
    drawn = _draw(centers, np.arange(len(centers), dtype=np.int32), centers)
    return Picture(drawn.origin, drawn.axes, drawn.cell, drawn.points[:0], drawn.scatter)


def _own_picks(peer: Peer, rows: Rows) -> Iterator[Longs]:
    """This peer's row numbers of the sample, in groups that lie close enough together for one read."""
    wanted = min(rows.count, max(_LEAST_POINTS, min(MOST_POINTS, _SAMPLE_VALUES // rows.width)))
    reads = min(_MOST_READS, wanted, -(-rows.count * rows.width // _READ_VALUES))
    mine = range(reads * peer.rank // peer.size, reads * (peer.rank + 1) // peer.size)
    for read in mine if rows.held is None else range(reads):
        start, stop = rows.count * read // reads, rows.count * (read + 1) // reads
        picks = start + _spread(-(-wanted // reads), min(stop - start, max(_READ_VALUES // rows.width, 8)))
        if rows.held is not None:
            picks = picks[(rows.held.start <= picks) & (picks < rows.held.stop)]
        if len(picks):
            yield picks


@functools.lru_cache(maxsize=8)
def _spread(count: int, span: int) -> Longs:
    """Distinct positions across a span, unevenly spaced so that rows in a repeating order do not fool them."""
    if count >= span:
        return np.arange(span)
    edges = np.arange(count + 1) * span // count
    return np.asarray(edges[:-1] + np.arange(count) * 0.6180339887 % 1 * np.diff(edges), np.int64)


def _draw(sample: Values, labels: Ints, centers: Doubles) -> Picture:
    pilot = _spread(_PILOT_ROWS, len(sample))
    own_centers = centers[labels[pilot]]
    offsets = sample[pilot] - own_centers
    origin = own_centers.mean(axis=0).astype(sample.dtype).astype(np.float64)
    # Shrinking each cluster turns the plane toward what tells clusters apart, and still gives two axes at k <= 2.
    axes = _widest_plane(own_centers - origin + 0.3 * offsets)
    flat = _project(sample, origin, axes)

    ordered = np.sort(flat[pilot], axis=0)
    trim = len(ordered) // 50  # a few outliers must not make the grid coarse for all
    bulk = ordered[-1 - trim] - ordered[trim]
    if not bulk.all():
        bulk = np.where(bulk > 0, bulk, np.ptp(flat, axis=0))
    cell = np.where(bulk > 0, bulk, 1.0) / _GRID
    across, up = (np.rint(flat / cell).clip(-_MIDDLE, _MIDDLE - 1).astype(np.int64) + _MIDDLE).T
    keys = np.sort(np.ravel_multi_index((across, up, labels), _KEY_SHAPE))  # far quicker than sorting triples
    points = (np.stack(np.unravel_index(keys, _KEY_SHAPE), axis=1) - (_MIDDLE, _MIDDLE, 0)).astype(np.int32)
    scatter = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(pilot))
    return Picture(origin, axes, cell, points, scatter)


def _project(values: Values, origin: Doubles, axes: Doubles) -> Doubles:
    flat = np.einsum("ij,aj->ia", values - origin.astype(values.dtype), axes.astype(values.dtype))
    return np.asarray(flat, np.float64)


def _widest_plane(rows: Doubles) -> Doubles:
    """Nearly the first two principal axes of centered rows, by a few steps of subspace iteration."""
    width = rows.shape[1]
    if width <= 2 or not (largest := np.abs(rows).max()):
        return np.eye(2, width)
    rows = rows / largest
    axes = np.sin(np.arange(1.0, 2 * width + 1) ** 2).reshape(2, width)  # any start in general position
    for _ in range(4):
        axes = np.einsum("ia,ij->aj", np.einsum("ij,aj->ia", rows, axes), rows) + 1e-9 * axes
        first, second = axes
        first /= np.sqrt((first * first).sum())
        second -= first * (first * second).sum()
        second /= np.sqrt((second * second).sum()) or 1.0
    return axes
