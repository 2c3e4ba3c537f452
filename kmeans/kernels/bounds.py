"""Keeping the rows' bounds true while the centers move, and listing the rows whose bounds cross."""

import numpy as np

from peermeans.kmeans.arrays import Ints
from peermeans.kmeans.kernels.compiler import inlined, step
from peermeans.kmeans.kernels.cpu import HAS_AVX2, LANES, REGISTER
from peermeans.kmeans.kernels.state import NO_CLUSTER, Points, Scratch
from peermeans.kmeans.kernels.table import DOWN, FAR, UP, Table
from peermeans.kmeans.kernels.vectors import (
    Vector,
    bits_as,
    count_bits,
    gather,
    greater,
    lane_bits,
    lesser,
    load,
    multiply_add,
    permute,
    prefetch,
    set_bits,
    splat,
    store,
    where,
)

f32 = np.float32

_AHEAD = 1024  # rows


@inlined
def real_lanes(first: int, rows: int) -> int:
    """A bit for each lane that holds one of the rows."""
    return (1 << min(rows - first, LANES)) - 1


@inlined
def _append(slots: Ints, count: int, first: int, chosen: int) -> int:
    """List slot `first + lane` for each chosen lane."""
    for lane in range(0, LANES, REGISTER):
        bits = (chosen >> lane) & ((1 << REGISTER) - 1)
        store(slots, count, set_bits(bits) + (first + lane))
        count += count_bits(bits)
    return count


@inlined
def _motions(table: Table, labels: Ints, first: int) -> Vector:
    """Those of the rows' clusters. A few registers hold a short table, and a row with no cluster may get any entry."""
    if HAS_AVX2 and len(table.centers) <= 8 * REGISTER:
        own, motions = load(labels, first, LANES), splat(np.int32(0), LANES)
        for cluster in range(0, len(table.centers), REGISTER):
            motions = where(own < cluster, motions, permute(load(table.motion, cluster - NO_CLUSTER, REGISTER), own))
        return motions
    return gather(table.motion, -NO_CLUSTER, labels, first, LANES)


@inlined
def loosen_first_group(block: Points, table: Table, first: int) -> tuple[Vector, Vector]:
    """A center that drifts by s comes at most s nearer or goes s farther. Returns LANES upper and lower bounds."""
    for line in range(first + _AHEAD, first + _AHEAD + LANES, 16):
        prefetch(block.labels, line)
        prefetch(block.upper, line)
        prefetch(block.lower, line)
    motions, before = _motions(table, block.labels, first), load(block.lower, first, LANES)
    upper, pull = (load(block.upper, first, LANES) + bits_as(motions, f32)) * UP, bits_as(motions << 16, f32)
    pulled = before * multiply_add(pull, -DOWN, DOWN) - upper * pull  # see `weigh_neighbors`
    lower = greater(pulled, multiply_add(before, DOWN, -table.group_drift[0]))
    store(block.upper, first, upper)
    store(block.lower, first, lower)
    return upper, lower


@step
def loosen(block: Points, table: Table, scratch: Scratch) -> int:
    """Loosen all bounds, and list the rows that are due for some group."""
    due, rows = 0, len(block.values)
    for first in range(0, rows, LANES):
        store(scratch.lowest, first, loosen_first_group(block, table, first)[1])
    for group in range(1, len(table.group_drift)):
        drift, bounds = table.group_drift[group], group * block.stride
        for first in range(0, rows, LANES):
            lower = load(block.lower, bounds + first, LANES)
            for line in range(0, LANES, 16):
                prefetch(block.lower, bounds + first + rows + line)
            if drift > 0:
                lower = multiply_add(lower, DOWN, -drift)
                store(block.lower, bounds + first, lower)
            store(scratch.lowest, first, lesser(lower, load(scratch.lowest, first, LANES)))
    for first in range(0, rows, LANES):
        crossed = load(scratch.lowest, first, LANES) <= load(block.upper, first, LANES)
        due = _append(scratch.due, due, first, lane_bits(crossed) & real_lanes(first, rows))
    return due


@step
def list_due(block: Points, groups: range, scratch: Scratch, everyone: bool) -> int:
    """List the rows for which a center may be nearest in one group, or in all, and clear their bounds for those."""
    due, rows = 0, len(block.values)
    lowest = block.lower[groups.start * block.stride :] if len(groups) == 1 else scratch.lowest
    for first in range(0, rows, LANES):
        crossed = load(lowest, first, LANES) <= (splat(FAR, LANES) if everyone else load(block.upper, first, LANES))
        for group in groups:
            at = group * block.stride + first
            store(block.lower, at, where(crossed, FAR, load(block.lower, at, LANES)))
        due = _append(scratch.due, due, first, lane_bits(crossed) & real_lanes(first, rows))
    return due


@inlined
def due_share(block: Points, groups: int, scratch: Scratch) -> float:
    """For what share of the groups a due row is due, judged by the block's first rows."""
    upper, pairs = load(block.upper, 0, LANES), 0
    for group in range(groups):
        pairs += count_bits(lane_bits(load(block.lower, group * block.stride, LANES) <= upper))
    return float(pairs / (groups * max(1, count_bits(lane_bits(load(scratch.lowest, 0, LANES) <= upper)))))
