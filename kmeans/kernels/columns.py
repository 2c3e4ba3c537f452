"""Kernels that look over and prepare input rows."""

import math

import numpy as np

from peermeans.kmeans.arrays import Doubles, Flags, Values
from peermeans.kmeans.kernels.compiler import kernel

_TINY_SQUARES = 2.0**-900  # below this, squares have lost digits to underflow
_BOOST = 2.0**560


@kernel
def add_lanes(cells: Values, weights: Doubles, lanes: Doubles) -> None:
    """Cut flat `cells` into lines, one per weight, and take them into each lane's sum, lost bits, least and greatest.

    A NaN spoils its lane's sum and leaves the extremes alone.
    """
    total, lost, least, greatest = lanes[0], lanes[1], lanes[2], lanes[3]
    for number in range(len(weights)):
        line, weight = cells[number * len(total) : (number + 1) * len(total)], weights[number]
        for lane in range(len(line)):
            value = np.float64(line[lane])
            term, before = weight * value, total[lane]
            after = before + term
            taken = after - before  # Knuth's two-sum
            lost[lane] += (before - (after - taken)) + (term - taken)
            total[lane] = after
            least[lane] = value if value < least[lane] else least[lane]
            greatest[lane] = value if value > greatest[lane] else greatest[lane]


@kernel
def find_zero_rows(rows: Values, zero: Flags) -> None:
    for row in range(len(rows)):
        zero[row] = True
        for column in range(rows.shape[1]):
            if rows[row, column] != 0:
                zero[row] = False
                break


@kernel
def scale_to_unit(rows: Values, scaled: Values, squares: Doubles) -> None:
    """Give each row length 1. Its squares are summed in the lanes of `squares`, so in one order on every CPU."""
    for number in range(len(rows)):
        row, out, boost, total = rows[number], scaled[number], 1.0, 0.0
        for attempt in range(2):
            boost = _BOOST if attempt else 1.0
            for lane in range(len(squares)):
                squares[lane] = 0.0
            for start in range(0, len(row), len(squares)):
                part = row[start : start + len(squares)]
                for lane in range(len(part)):
                    value = part[lane] * boost
                    squares[lane] += value * value
            total = 0.0
            for lane in range(len(squares)):
                total += squares[lane]
            if total > _TINY_SQUARES:
                break
        factor = 1.0 / math.sqrt(total) if total > 0 else 0.0
        for column in range(len(row)):
            out[column] = row[column] * boost * factor
