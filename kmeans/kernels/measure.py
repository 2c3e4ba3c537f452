"""The WCSS by a pass over the rows."""

import numpy as np

from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.kernels.compiler import kernel
from peermeans.kmeans.kernels.distance import reference
from peermeans.kmeans.kernels.state import Points
from peermeans.kmeans.kernels.sums import add_number, add_numbers
from peermeans.kmeans.kernels.vectors import item, splat, store

BATCH = 256


@kernel
def measure(points: Points, centers: Doubles, rounders: Doubles, limbs: Longs, squared: bool, scratch: Doubles) -> None:
    """Add each row's weighted distance from its center to its cluster's limbs.

    Given room for a BATCH in `scratch`, also add the squared one from the last center to the last limbs.
    """
    values, last, levels = points.values, len(centers) - 1, len(rounders)
    for first in range(0, len(values), BATCH):
        rows = min(BATCH, len(values) - first)
        for row in range(first, first + rows):
            weight, cluster = item(points.weights, row) if len(points.weights) else 1.0, item(points.labels, row)
            distance2 = reference(values, row, centers, cluster)
            add_number(limbs, cluster * levels, weight * (distance2 if squared else np.sqrt(distance2)), rounders)
            if len(scratch):
                store(scratch, row - first, splat(weight * reference(values, row, centers, last), 1))
        if len(scratch):
            add_numbers(limbs, last * levels, scratch, rows, rounders)
