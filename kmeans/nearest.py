"""Nearest centers of new rows: `predict` and its kin."""

import threading

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Values
from peermeans.kmeans.assigner import Assigner, Shape
from peermeans.kmeans.buffers import NO_WEIGHTS, frozen, round_up
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.kernels.cpu import LANES
from peermeans.kmeans.kernels.distance import to_all_centers, to_own_centers
from peermeans.kmeans.kernels.state import NO_CLUSTER, Points
from peermeans.kmeans.kernels.table import FAR

_BATCH = 1 << 16  # rows whose bounds stay in the cache
_TABLE = 1 << 20  # distances held at a time


class Nearest:
    """Exact answers for fixed centers. Threads may share one; each call uses one thread."""

    def __init__(self, centers: Doubles) -> None:
        self._centers = np.array(centers, np.float64, order="C")
        self._largest = float(np.abs(self._centers).max())
        self._by_thread = threading.local()

    def labels(self, values: Values) -> Ints:
        """The nearest center of each row; ties go to the lowest cluster."""
        values = self._checked(values)
        assigner, slots = self._assigner(values), round_up(min(len(values), _BATCH), LANES)
        labels = np.full(round_up(len(values), LANES), NO_CLUSTER, np.int32)
        upper, lower = np.empty(slots, np.float32), np.zeros(slots, np.float32)
        for start in range(0, len(values), _BATCH):
            batch = values[start : start + _BATCH]
            upper.fill(FAR)
            assigner.reassign(Points(batch, NO_WEIGHTS, labels[start:], upper, lower, slots))
            if not upper[: len(batch)].max() < FAR and not np.isfinite(batch).all():
                raise InputError("the rows hold a missing (NaN) or infinite value")
        return labels[: len(values)]

    def squared_distances(self, values: Values, labels: Ints) -> Doubles:
        """From each row to the center that its label names."""
        out = np.empty(len(values))
        to_own_centers(self._checked(values), self._centers, frozen(labels.astype(np.int32, copy=False)), out)
        return out

    def all_squared_distances(self, values: Values) -> Doubles:
        out = np.empty((len(values), len(self._centers)))
        to_all_centers(self._checked(values), self._centers, out)
        return out

    def several(self, values: Values, count: int) -> tuple[Ints, Doubles]:
        """The `count` nearest centers of each row, nearest first, and the squared distances to them."""
        labels, distances2 = np.empty((len(values), count), np.int32), np.empty((len(values), count))
        rows = max(1, _TABLE // len(self._centers))
        for start in range(0, len(values), rows):
            table = self.all_squared_distances(values[start : start + rows])
            order = np.argsort(table, axis=1, kind="stable")[:, :count]
            labels[start : start + rows], distances2[start : start + rows] = order, np.take_along_axis(table, order, 1)
        return labels, distances2

    def _checked(self, values: Values) -> Values:
        if values.ndim != 2 or values.shape[1] != self._centers.shape[1]:
            raise InputError(
                f"the centers have {self._centers.shape[1]} columns, but the rows' shape is {values.shape}"
            )
        fits_float32 = values.dtype == np.float32 and self._largest <= float(np.finfo(np.float32).max)
        return frozen(values if fits_float32 else values.astype(np.float64, copy=False))

    def _assigner(self, values: Values) -> Assigner:
        made: dict[str, Assigner] = vars(self._by_thread)
        if values.dtype.name not in made:
            shape = Shape.of(len(self._centers), values.shape[1], most_groups=1)
            made[values.dtype.name] = Assigner(self._centers, values.dtype, self._largest or 1.0, shape)
        return made[values.dtype.name]
