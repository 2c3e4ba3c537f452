"""The distances from rows to all centers, with the bits of the reference distance.

Eight centers lie side by side in a vector and four rows share each load, so that no sum runs across lanes.
"""

from typing import Any

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Values
from peermeans.kmeans.kernels.compiler import inlined, kernel
from peermeans.kmeans.kernels.vectors import convert, gather, item, load, splat, sqrt, store, where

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


@kernel
def nearest_of_few(
    values: Values, quads: Doubles, lanes: Doubles, offsets: Ints, labels: Ints, squares: Doubles
) -> None:
    """For so few and narrow centers that filters do not pay. The tile is turned: its lanes hold rows.

    `quads` is groups of centers x width x ROWS, and `lanes` (width x CENTERS) and `offsets` (CENTERS) are scratch.
    `labels` and `squares` have room for whole vectors.
    """
    count, width = values.shape
    for lane in range(CENTERS):
        offsets[lane] = lane * width
    for first in range(0, count, CENTERS):
        if first + CENTERS > count:
            offsets[count - first :] = 0  # lanes past the end repeat a row
        for column in range(width):
            cells = gather(values, first * width + column, offsets, 0, CENTERS)
            store(lanes, column * CENTERS, convert(cells, np.float64))
        least, nearest = splat(np.float64(np.inf), CENTERS), splat(np.int32(0), CENTERS)
        for quad in range(len(quads)):
            tile = _tile(quads[quad], lanes, 0)
            for center in range(ROWS):
                nearer = tile[center] < least
                least = where(nearer, tile[center], least)
                nearest = where(nearer, splat(np.int32(quad * ROWS + center), CENTERS), nearest)
        store(labels, first, nearest)
        store(squares, first, least)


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
