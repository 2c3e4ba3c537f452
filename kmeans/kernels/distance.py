"""The reference distance, which alone decides a label."""

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Values
from peermeans.kmeans.kernels.compiler import inlined, kernel
from peermeans.kmeans.kernels.vectors import convert, item, load, splat, total_in_pairs


@inlined
def reference(values: Values, row: int, centers: Doubles, cluster: int) -> float:
    """The squared distance in float64, with each operation rounded and in one fixed order.

    Whole groups of eight columns go to eight running sums, which are added in pairs; the columns left over follow
    one by one. Up to 128 columns that is the order of NumPy's `((x - c) ** 2).sum()`.
    """
    width = values.shape[1]
    x, c, whole = row * width, cluster * width, width & -8
    distance2 = 0.0
    if whole:
        sums = splat(0.0, 8)
        for i in range(0, whole, 8):
            gap = convert(load(values, x + i, 8), np.float64) - load(centers, c + i, 8)
            sums = sums + gap * gap
        distance2 = total_in_pairs(sums)
    for i in range(whole, width):
        gap = np.float64(item(values, x + i)) - item(centers, c + i)
        distance2 += gap * gap
    return distance2


@kernel
def to_own_centers(values: Values, centers: Doubles, labels: Ints, out: Doubles) -> None:
    for row in range(len(values)):
        out[row] = reference(values, row, centers, labels[row])
