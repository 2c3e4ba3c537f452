"""The WCSS by a pass over the rows."""

from peermeans.kmeans.arrays import Doubles, Ints, Longs, Values
from peermeans.kmeans.kernels.compiler import kernel
from peermeans.kmeans.kernels.distance import reference
from peermeans.kmeans.kernels.sums import add_number
from peermeans.kmeans.kernels.vectors import item


@kernel
def measure(values: Values, weights: Doubles, labels: Ints, centers: Doubles, rounders: Doubles, limbs: Longs) -> None:
    """Add each row's weighted squared distance to its cluster's limbs, and that to the last center to the last limbs."""
    last, levels = len(centers) - 1, len(rounders)
    for row in range(len(values)):
        weight, cluster = item(weights, row) if len(weights) else 1.0, item(labels, row)
        add_number(limbs, cluster * levels, weight * reference(values, row, centers, cluster), rounders)
        add_number(limbs, last * levels, weight * reference(values, row, centers, last), rounders)
