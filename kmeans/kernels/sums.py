"""Sums that do not depend on the order of their terms.

A number is cut into *limbs* on a fixed grid, and each limb is added as an integer. Adding a grid level's *rounder*
to a number leaves that level's limb in the low bits of the result.
"""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles, Flags, Longs, Values
from peermeans.kmeans.kernels.compiler import inlined, kernel
from peermeans.kmeans.kernels.cpu import LANES
from peermeans.kmeans.kernels.vectors import (
    Vector,
    absolute,
    bits_as,
    convert,
    fma,
    greater,
    greatest,
    item,
    lesser,
    load,
    load_up_to,
    splat,
    store,
    total,
    where,
    without_lowest_bit,
)

# A cluster's sums are one row of integers: these two, the limbs of its weight, then the padded columns of each level.
CLUSTER, SIZE, WEIGHT = 0, 1, 2


class Grid(NamedTuple):
    """The rounders for each kind of number, coarsest first."""

    values: Doubles
    weights: Doubles  # empty without weights
    squares: Doubles


class Tally(NamedTuple):
    """How the rows that one peer reassigned change the clusters."""

    sums: Longs  # by cluster; no rows if nothing is to be tallied
    touched: Flags  # by cluster
    wcss: Longs  # limbs


@inlined
def cut(number: Vector, rounder: float) -> tuple[Vector, Vector]:
    """One level's limb, and what is left for the finer levels. Both are exact."""
    rounded = number + rounder
    return bits_as(rounded, np.int64) - np.float64(rounder).view(np.int64), number - (rounded - rounder)


@inlined
def add_number(limbs: Longs, at: int, number: float, rounders: Doubles) -> None:
    rest = splat(number, 1)
    for level in range(len(rounders)):
        limb, rest = cut(rest, item(rounders, level))
        store(limbs, at + level, load(limbs, at + level, 1) + limb)


@inlined
def add_numbers(limbs: Longs, at: int, numbers: Doubles, count: int, rounders: Doubles) -> None:
    """Add the first `count` numbers to one sum. They are used up, and eight more after them are overwritten."""
    store(numbers, count, splat(0.0, 8))
    for level in range(len(rounders)):
        sums = splat(0, 8)
        for i in range(0, count, 8):
            limb, rest = cut(load(numbers, i, 8), item(rounders, level))
            sums = sums + limb
            store(numbers, i, rest)
        store(limbs, at + level, load(limbs, at + level, 1) + total(sums))


@inlined
def move_row(tally: Tally, grid: Grid, values: Values, row: int, weight: float, source: int, target: int) -> None:
    """Add a row to the target cluster's sums, and take it out of the source's unless that is negative."""
    sums, width, weighted = tally.sums, values.shape[1], len(grid.weights) > 0
    padded = (width + 7) & -8
    gains, losses = target * sums.shape[1], source * sums.shape[1]
    tally.touched[target] = True
    sums[target, SIZE] += 1
    add_number(sums, gains + WEIGHT, weight, grid.weights)
    if source >= 0:
        tally.touched[source] = True
        sums[source, SIZE] -= 1
        add_number(sums, losses + WEIGHT, -weight, grid.weights)
    for column in range(0, width, 8):
        high = low = convert(load_up_to(values, row * width + column, width - column, 8), np.float64)
        if weighted:
            x, high = high, high * weight
            low = fma(x, weight, high * -1.0)  # high + low is the exact product
        at = WEIGHT + len(grid.weights) + column
        for level in range(len(grid.values)):
            limb, high = cut(high, item(grid.values, level))
            if weighted:
                more, low = cut(low, item(grid.values, level))
                limb = limb + more
            store(sums, gains + at, load(sums, gains + at, 8) + limb)
            if source >= 0:
                store(sums, losses + at, load(sums, losses + at, 8) - limb)
            at += padded


@inlined
def _two_sum(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """a + b rounded, and what the rounding lost."""
    rounded = a + b
    from_b = rounded - a
    return rounded, (a - (rounded - from_b)) + (b - from_b)


@inlined
def read_sums(limbs: Longs, at: int, stride: int, count: int, rounders: Doubles) -> tuple[Vector, Vector]:
    """Up to eight neighboring sums, each as high + low to about 100 bits."""
    high, low = splat(0.0, 8), splat(0.0, 8)
    for level in range(len(rounders)):
        limb, unit = load_up_to(limbs, at + level * stride, count, 8), item(rounders, level) / (1.5 * 2.0**52)
        bottom = convert(convert(limb, np.int32), np.float64)  # each half of a limb is exact as a float
        for half in (convert(limb - convert(convert(limb, np.int32), np.int64), np.float64), bottom):
            high, lost = _two_sum(high, half * unit)
            low = low + lost
    return _two_sum(high, low)


@kernel
def read_numbers(limbs: Longs, rounders: Doubles, out: Doubles) -> None:
    """Each row of limbs as the float nearest to its sum."""
    for row in range(len(limbs)):
        out[row] = total(read_sums(limbs, row * limbs.shape[1], 1, 1, rounders)[0])


@kernel
def span_of(values: Values) -> tuple[float, float]:
    """The largest magnitude (NaN unless all are finite), and at least half of the least bit that is set in any."""
    kind = values.dtype.type
    largest, finest, poison = splat(kind(0), LANES), splat(kind(np.inf), LANES), splat(kind(0), LANES)
    for i in range(0, values.size, LANES):
        size = absolute(load_up_to(values, i, values.size - i, LANES))
        least_bit = where(size > 0, size - without_lowest_bit(size), finest)
        largest, finest, poison = greater(size, largest), lesser(least_bit, finest), poison + (size - size)
    return greatest(largest) + total(poison), -greatest(finest * -1)
