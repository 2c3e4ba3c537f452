"""Nearest centers of new rows: `predict` and its kin."""

import functools
import threading

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Values
from peermeans.kmeans.assigner import Assigner
from peermeans.kmeans.buffers import NO_CODES, NO_WEIGHTS, frozen, round_up, zeros
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.kernels.all_pairs import CENTERS, ROWS, distances_to_all, nearest_of_few
from peermeans.kmeans.kernels.cpu import LANES
from peermeans.kmeans.kernels.distance import to_own_centers
from peermeans.kmeans.kernels.several import Ranking
from peermeans.kmeans.kernels.state import NO_CLUSTER, Points
from peermeans.kmeans.kernels.table import FAR
from peermeans.kmeans.shape import Shape

_BATCH = 1 << 16  # rows whose bounds stay in the cache
_FEW = 520  # steps for each row, up to which measuring all distances is quicker than ruling some out


class Nearest:
    """Exact answers for fixed centers. Threads may share one; each call uses one thread."""

    def __init__(self, centers: Doubles) -> None:
        self._centers = np.array(centers, np.float64, order="C")
        self._largest = float(max(self._centers.max(), -self._centers.min()))
        self._are_few = (len(centers) + 8) * (centers.shape[1] + 2) <= _FEW
        self._by_thread = threading.local()

    def labels(self, values: Values) -> Ints:
        """The nearest center of each row; ties go to the lowest cluster."""
        if self._are_few:
            return self.labels_and_distances(values)[0]
        values = self._checked(values)
        assigner, slots = self._assigner(values), round_up(min(len(values), _BATCH), LANES)
        labels = np.full(round_up(len(values), LANES), NO_CLUSTER, np.int32)
        upper, lower = np.empty(slots, np.float32), np.zeros(slots, np.float32)
        for start in range(0, len(values), _BATCH):
            batch = values[start : start + _BATCH]
            upper.fill(FAR)
            assigner.reassign(Points(batch, NO_WEIGHTS, labels[start:], upper, lower, slots, NO_CODES))
            _check_finite(upper[: len(batch)], batch)
        return labels[: len(values)]

    def labels_and_distances(self, values: Values) -> tuple[Ints, Doubles]:
        """The labels, and the squared distances to their centers."""
        if not self._are_few:
            labels = self.labels(values)
            return labels, self.squared_distances(values, labels)
        values, room = self._checked(values), round_up(len(values), CENTERS)
        labels, distances2 = np.empty(room, np.int32), np.empty(room)
        scratch = zeros((values.shape[1], CENTERS), np.float64), np.empty(CENTERS, np.int32)
        nearest_of_few(values, self._quads, *scratch, labels, distances2)
        _check_finite(distances2, values)
        return labels[: len(values)], distances2[: len(values)]

    def several(self, values: Values, count: int) -> tuple[Ints, Doubles]:
        """The `count` nearest centers of each row, nearest first, and the squared distances to them."""
        values, shape = self._checked(values), (len(values), min(count, len(self._centers)))
        ranking = Ranking(np.tile(np.arange(shape[1], dtype=np.int32), (len(values), 1)), np.full(shape, np.inf))
        self._assigner(values).rank(values, ranking)
        _check_finite(ranking.distances2[:, 0], values)
        return ranking

    def squared_distances(self, values: Values, labels: Ints) -> Doubles:
        """From each row to the center that its label names."""
        if len(labels) != len(values) or not 0 <= labels.min(initial=0) <= labels.max(initial=0) < len(self._centers):
            raise ValueError("each row needs the label of a center")
        out = np.empty(len(values))
        to_own_centers(self._checked(values), self._centers, frozen(labels.astype(np.int32, copy=False)), out)
        return out

    def all_distances(self, values: Values, out: Values) -> None:
        """Fill `out`, rows x centers of either float type, with the distances, not squared."""
        values = self._checked(values)
        distances_to_all(
            values, self._panels, np.empty((values.shape[1], ROWS)), np.empty((ROWS, CENTERS), out.dtype), out
        )
        _check_finite(out[:, 0], values)

    def _checked(self, values: Values) -> Values:
        if values.ndim != 2 or values.shape[1] != self._centers.shape[1]:
            raise InputError(
                f"the centers have {self._centers.shape[1]} columns, but the rows' shape is {values.shape}"
            )
        fits_float32 = values.dtype == np.float32 and self._largest < 2.0**127
        return frozen(values if fits_float32 else values.astype(np.float64, copy=False))

    def _assigner(self, values: Values) -> Assigner:
        made: dict[str, Assigner] = vars(self._by_thread)
        if values.dtype.char not in made:
            shape = Shape.of(len(self._centers), values.shape[1], most_groups=1, may_sieve=False)
            made[values.dtype.char] = Assigner(self._centers, values[:0], self._largest or 1.0, shape)
        return made[values.dtype.char]

    @functools.cached_property
    def _panels(self) -> Doubles:
        return _side_by_side(self._centers, CENTERS)

    @functools.cached_property
    def _quads(self) -> Doubles:
        return _side_by_side(self._centers, ROWS)


def _side_by_side(centers: Doubles, group: int) -> Doubles:
    """Groups x width x `group`. Copies of the last center fill the last group, and lose every tie to it."""
    k, width = centers.shape
    groups = zeros((-(-k // group), width, group), np.float64)
    groups[:] = centers[np.arange(len(groups) * group).clip(max=k - 1)].reshape(-1, group, width).transpose(0, 2, 1)
    return groups


def _check_finite(distances: Values, values: Values) -> None:
    """A row that is not finite leaves a distance that is not, so clean rows need no pass of their own."""
    if not distances.max(initial=0) < np.inf and not np.isfinite(values).all():
        raise InputError("the rows hold a missing (NaN) or infinite value")
