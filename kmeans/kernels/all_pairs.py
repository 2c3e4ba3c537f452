"""The distances from rows to all centers, with the bits of the reference distance.

Eight centers lie side by side in a vector and four rows share each load, so that no sum runs across lanes.
"""

from typing import Any

import numpy as np

from peermeans.kmeans.arrays import Doubles, Values
from peermeans.kmeans.kernels.compiler import inlined, kernel
from peermeans.kmeans.kernels.vectors import convert, item, load, splat, sqrt, store

ROWS, CENTERS = 4, 8  # in a tile


@kernel
def distances_to_all(values: Values, panels: Doubles, rows: Doubles, edge: Values, out: Values) -> None:
    """`panels` is groups x width x CENTERS. `rows` (width x ROWS) and `edge` (ROWS x CENTERS) are scratch."""
    count, k = out.shape
    for first in range(0, count, ROWS):
        height = min(ROWS, count - first)
        for row in range(ROWS):
            source = (first + min(row, height - 1)) * len(rows)
            for column in range(len(rows)):
                rows[column, row] = item(values, source + column)
        for panel in range(len(panels)):
            squares = _tile(rows, panels, panel * len(rows) * CENTERS)
            cluster = panel * CENTERS
            if height == ROWS and cluster + CENTERS <= k:
                _store_roots(out, first * k + cluster, k, squares)
            else:
                _store_roots(edge, 0, CENTERS, squares)
                for row in range(height):
                    for lane in range(min(CENTERS, k - cluster)):
                        out[first + row, cluster + lane] = edge[row, lane]


@inlined
def _tile(rows: Doubles, panels: Doubles, panel: int) -> Any:
    """As in the reference: eight running sums added in pairs, then the columns left over."""
    whole, sums = len(rows) & -8, _zeros()
    if whole:
        low = _add(_two_sums(rows, panels, panel, 0, whole), _two_sums(rows, panels, panel, 2, whole))
        high = _add(_two_sums(rows, panels, panel, 4, whole), _two_sums(rows, panels, panel, 6, whole))
        sums = _add(low, high)
    for column in range(whole, len(rows)):
        sums = _add(sums, _squares(rows, panels, panel, column))
    return sums


@inlined
def _two_sums(rows: Doubles, panels: Doubles, panel: int, first: int, whole: int) -> Any:
    even, odd = _squares(rows, panels, panel, first), _squares(rows, panels, panel, first + 1)
    for column in range(first + 8, whole, 8):
        even = _add(even, _squares(rows, panels, panel, column))
        odd = _add(odd, _squares(rows, panels, panel, column + 1))
    return _add(even, odd)


@inlined
def _squares(rows: Doubles, panels: Doubles, panel: int, column: int) -> Any:
    centers, at = load(panels, panel + column * CENTERS, CENTERS), column * ROWS
    a, b = splat(item(rows, at), CENTERS) - centers, splat(item(rows, at + 1), CENTERS) - centers
    c, d = splat(item(rows, at + 2), CENTERS) - centers, splat(item(rows, at + 3), CENTERS) - centers
    return a * a, b * b, c * c, d * d


@inlined
def _add(x: Any, y: Any) -> Any:
    return x[0] + y[0], x[1] + y[1], x[2] + y[2], x[3] + y[3]


@inlined
def _zeros() -> Any:
    zero = splat(np.float64(0), CENTERS)
    return zero, zero, zero, zero


@inlined
def _store_roots(out: Values, at: int, stride: int, squares: Any) -> None:
    for row in range(ROWS):
        store(out, at + row * stride, convert(sqrt(squares[row]), out.dtype.type))
