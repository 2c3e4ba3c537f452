"""The WCSS by a pass over the rows."""

import numpy as np

from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.kernels.compiler import kernel
from peermeans.kmeans.kernels.distance import reference
from peermeans.kmeans.kernels.state import Points
from peermeans.kmeans.kernels.sums import add_number
from peermeans.kmeans.kernels.vectors import item


@kernel
def measure(points: Points, centers: Doubles, rounders: Doubles, limbs: Longs, squared: bool) -> None:
    """Add each row's weighted distance from its center to its cluster's limbs.

    If they are squared, also add that from the last center, which has no rows of its own, to the last limbs.
    """
    values, last, levels = points.values, len(centers) - 1, len(rounders)
    for row in range(len(values)):
        weight, cluster = item(points.weights, row) if len(points.weights) else 1.0, item(points.labels, row)
        distance2 = reference(values, row, centers, cluster)
        add_number(limbs, cluster * levels, weight * (distance2 if squared else np.sqrt(distance2)), rounders)
        if squared:
            add_number(limbs, last * levels, weight * reference(values, row, centers, last), rounders)
