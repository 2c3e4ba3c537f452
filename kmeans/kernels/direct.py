"""A first filter for wide rows and few centers: float32 distances row by row, as laying rows across would not pay.

It decides the rows that have a clear winner, and leaves the others due.
"""

import numpy as np

from peermeans.kmeans.arrays import Ints, Singles, Values
from peermeans.kmeans.kernels.codes import Frame, framed_columns
from peermeans.kmeans.kernels.compiler import inlined, step
from peermeans.kmeans.kernels.cpu import REGISTER
from peermeans.kmeans.kernels.settle import award
from peermeans.kmeans.kernels.state import Points, Work
from peermeans.kmeans.kernels.table import FAR, FLOOR, PANEL, Table
from peermeans.kmeans.kernels.vectors import (
    item,
    load,
    load_tile,
    multiply_add,
    prefetch,
    splat,
    splat_tile,
    store,
    store_tile,
    total,
)

SWEEP = 4  # centers measured together
_ZEROS = np.zeros(SWEEP, np.float32)
_FARTHEST = 2.0**55  # the square of any greater distance might have overflowed
_SECOND = PANEL * REGISTER  # where the sums of a pair's second row start


@step
def compare_directly(block: Points, table: Table, frame: Frame, work: Work, due: int) -> int:
    """Give the listed rows their nearest centers and new bounds. Lists those that stay due, with no bounds."""
    slots, sums, left = work.scratch.due, work.scratch.scores, 0
    store(slots, due, splat(item(slots, max(due - 1, 0)), 4))
    for entry in range(0, due, 2):
        for first in range(0, len(table.centers), SWEEP):
            _measure_pair(block.values, table, frame, slots[entry:], first, sums)
        for row in range(min(2, due - entry)):
            slot = item(slots, entry + row)
            if not _decide(block, table, work, slot, sums[row * _SECOND :]):
                block.upper[slot], block.lower[slot], slots[left] = FAR, FAR, slot
                left += 1
    return left


@inlined
def _measure_pair(values: Values, table: Table, frame: Frame, slots: Ints, first: int, sums: Singles) -> None:
    """For the first two slots and SWEEP centers: lanes that add up to the squared distances."""
    width, padded, one, other = values.shape[1], table.framed.shape[1], item(slots, 0), item(slots, 1)
    third, fourth = item(slots, 2), item(slots, 3)
    to_one = to_other = splat_tile(_ZEROS, 0, REGISTER, SWEEP)
    for column in range(0, width, REGISTER):
        prefetch(values, third * width + column)
        prefetch(values, fourth * width + column)
        centers = load_tile(table.framed, first * padded + column, padded, REGISTER, SWEEP)
        gaps = centers - framed_columns(values, one, column, frame)
        to_one = multiply_add(gaps, gaps, to_one)
        gaps = centers - framed_columns(values, other, column, frame)
        to_other = multiply_add(gaps, gaps, to_other)
    store_tile(sums, first * REGISTER, REGISTER, to_one)
    store_tile(sums, _SECOND + first * REGISTER, REGISTER, to_other)


@inlined
def _decide(block: Points, table: Table, work: Work, slot: int, sums: Singles) -> bool:
    winner, best2, second2 = 0, FAR, FAR
    for cluster in range(len(table.centers)):
        distance2 = total(load(sums, cluster * REGISTER, REGISTER))
        winner = cluster if distance2 < best2 else winner
        best2, second2 = min(best2, distance2), min(second2, max(best2, distance2))
    margin = (block.values.shape[1] / REGISTER + 16) * 2.0**-24  # one rounding for each term of a lane, and some more
    # Going into the frame moves a point by 2**-24 of its length, and |x| <= |winner| + distance.
    blur = (item(table.lengths, winner) + np.sqrt(best2)) * 2.0**-22 + FLOOR
    upper, lower = np.sqrt(best2) * (1 + margin) + blur, np.sqrt(second2) * (1 - margin) - blur
    clear = upper < lower and upper < _FARTHEST
    if clear:
        block.upper[slot], block.lower[slot] = upper, lower
        if winner != block.labels[slot]:
            award(block, work, slot, winner)
    return bool(clear)
