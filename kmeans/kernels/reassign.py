"""One pass over a peer's points: give each row its nearest center, and tally those that move."""

import numpy as np

from peermeans.kmeans.arrays import Ints, Longs, Values
from peermeans.kmeans.kernels.codes import Frame
from peermeans.kmeans.kernels.compiler import inlined, kernel, step
from peermeans.kmeans.kernels.cpu import LANES, REGISTER
from peermeans.kmeans.kernels.distance import reference
from peermeans.kmeans.kernels.prepare import prepare
from peermeans.kmeans.kernels.score import score_group
from peermeans.kmeans.kernels.settle import settle
from peermeans.kmeans.kernels.state import (
    FLOAT_BLOCKS,
    NO_CLUSTER,
    PATIENCE,
    REFERENCES,
    SCORED,
    TOUCHED,
    UNTOUCHED,
    WORK,
    Points,
    Scratch,
    Work,
)
from peermeans.kmeans.kernels.sums import Grid, Tally, add_numbers, move_row
from peermeans.kmeans.kernels.table import DOWN, DRIFT, FAR, KEEP, PULL, UP, ByteTable, Table
from peermeans.kmeans.kernels.vectors import (
    columns,
    count_bits,
    greater,
    item,
    lane_bits,
    lesser,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
    store_tile,
    where,
)

f32 = np.float32

# For each byte, the numbers of its set bits.
_SET_BITS = np.argsort(~np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, bitorder="little"), 1, kind="stable")
_SET_BITS = np.ascontiguousarray(_SET_BITS, np.int32)
_PICKING_COST = 128  # of a row, in products of a column and a center


@kernel
def reassign(
    points: Points, table: Table, coded: ByteTable, frame: Frame, work: Work, tally: Tally, grid: Grid, movers: Ints
) -> int:
    """Returns how many rows changed cluster, and lists their slots in `movers` unless that is empty."""
    scratch, counts, moved = work.scratch, work.scratch.counts, 0
    size, groups, width = len(scratch.lowest), len(table.group_drift), points.values.shape[1]
    for start in range(0, len(points.values), size):
        values, weights = points.values[start : start + size], points.weights[start:]
        block = Points(
            values, weights, points.labels[start:], points.upper[start:], points.lower[start:], points.stride
        )
        in_bytes = len(coded.step) > 0 and counts[FLOAT_BLOCKS] == 0
        counts[SCORED] = counts[REFERENCES] = 0
        due = _loosen_bounds(block, table, scratch)
        if due and (in_bytes or groups > 1):
            prepare(block, table, coded, frame, scratch, due, in_bytes)
        # Where a row is cheap to score and most are due, picking them out costs more than scoring the others too.
        everyone = groups == 1 and not in_bytes and (len(values) - due) * table.floats.size < due * _PICKING_COST
        for group in range(groups if due else 0):
            score_group(block, table, coded, frame, work, group, _list_due(block, group, scratch, everyone), in_bytes)
        settle(block, table, frame, work)
        before, moved = moved, _account(block, table, work, tally, grid, movers, moved, start)
        steps = width // 4 if in_bytes else width
        counts[WORK] += counts[SCORED] * (steps + 8) // 32 + len(values) * (3 + groups) + due * (8 + width)
        counts[WORK] += (counts[REFERENCES] + 2 * (moved - before)) * (40 + width // 2)
        if not in_bytes:
            counts[FLOAT_BLOCKS] = max(counts[FLOAT_BLOCKS] - 1, 0)
        elif not _bytes_paid(table, counts, due, moved - before):  # rest them for a while
            counts[FLOAT_BLOCKS], counts[PATIENCE] = counts[PATIENCE], min(2 * counts[PATIENCE] + 1, 255)
        else:
            counts[PATIENCE] //= 2
    return moved


@inlined
def _bytes_paid(table: Table, counts: Longs, due: int, moved: int) -> bool:
    """In rough cycles: whether a block's quicker scores made up for encoding, and for what they left open."""
    width = table.centers.shape[1]
    saved = counts[SCORED] * width * (1 / 40 + 1 / (4 * table.group_size))
    saved *= 2 if width > 256 else 1  # a tile of floats outgrows the first-level cache
    encoding = due * ((40 if len(table.group_drift) > 1 else 80) + width / 4)
    return bool(saved >= encoding + max(counts[REFERENCES] - moved, 0) * (80 + width))


@inlined
def _append(slots: Ints, count: int, first: int, chosen: int, rows: int) -> int:
    """List slot `first + lane` for each chosen lane that holds one of the rows."""
    if rows - first < LANES:
        chosen &= (1 << (rows - first)) - 1
    for lane in range(0, LANES, 8):
        byte = (chosen >> lane) & 255
        store(slots, count, load(_SET_BITS, 8 * byte, 8) + (first + lane))
        count += count_bits(byte)
    return count


@inlined
def _prefetch_next(array: Values, at: int) -> None:
    for line in range(0, LANES, 16):
        prefetch(array, at + line)


@step
def _loosen_bounds(block: Points, table: Table, scratch: Scratch) -> int:
    """A center that drifts by s comes at most s nearer or goes s farther. Lists the rows whose bounds now cross."""
    due, rows, groups = 0, len(block.values), len(table.group_drift)
    by_cluster = table.motion[-NO_CLUSTER:]
    for first in range(0, rows, LANES):
        for lane in range(0, LANES, REGISTER):
            store_tile(scratch.lanes, lane, LANES, columns(by_cluster, 0, block.labels, first + lane, 4))
        upper = (load(block.upper, first, LANES) + load(scratch.lanes, DRIFT * LANES, LANES)) * UP
        store(block.upper, first, upper)
        before = load(block.lower, first, LANES)
        lower = multiply_add(before, DOWN, -table.group_drift[0])
        if groups == 1:
            kept, pulled = load(scratch.lanes, KEEP * LANES, LANES), load(scratch.lanes, PULL * LANES, LANES)
            lower = greater(before * kept - upper * pulled, lower)
        store(block.lower, first, lower)
        store(scratch.lowest, first, lower)
        _prefetch_next(block.upper, first + rows)
        _prefetch_next(block.labels, first + rows)
        _prefetch_next(block.lower, first + rows)
    for group in range(1, groups):
        drift, bounds = table.group_drift[group], group * block.stride
        for first in range(0, rows, LANES):
            lower = load(block.lower, bounds + first, LANES)
            _prefetch_next(block.lower, bounds + first + rows)
            if drift > 0:
                lower = multiply_add(lower, DOWN, -drift)
                store(block.lower, bounds + first, lower)
            store(scratch.lowest, first, lesser(lower, load(scratch.lowest, first, LANES)))
    for first in range(0, rows, LANES):
        crossed = load(scratch.lowest, first, LANES) <= load(block.upper, first, LANES)
        due = _append(scratch.due, due, first, lane_bits(crossed), rows)
    return due


@step
def _list_due(block: Points, group: int, scratch: Scratch, everyone: bool) -> int:
    """List the rows for which a center of the group may be nearest, and clear their bounds for it."""
    due, rows, bounds = 0, len(block.values), group * block.stride
    for first in range(0, rows, LANES):
        lower = load(block.lower, bounds + first, LANES)
        crossed = lower <= (splat(FAR, LANES) if everyone else load(block.upper, first, LANES))
        store(block.lower, bounds + first, where(crossed, FAR, lower))
        due = _append(scratch.due, due, first, lane_bits(crossed), rows)
    store(scratch.due, due, splat(item(scratch.due, max(due - 1, 0)), LANES))  # spare lanes repeat the last row
    return due


@step
def _account(
    block: Points, table: Table, work: Work, tally: Tally, grid: Grid, movers: Ints, moved: int, start: int
) -> int:
    """Carry the block's moves into the sums and the WCSS."""
    verdicts, counts, before = work.verdicts, work.scratch.counts, moved
    for entry in range(counts[TOUCHED]):
        slot = verdicts.touched[entry]
        source, target, verdicts.was[slot] = verdicts.was[slot], block.labels[slot], UNTOUCHED
        if source == target:
            continue
        if len(movers):
            movers[moved] = start + slot
        moved += 1
        if len(tally.sums):
            weight, change = block.weights[slot] if len(grid.weights) else 1.0, verdicts.now2[slot]
            if source == NO_CLUSTER:
                change = reference(block.values, slot, table.centers, target)
            else:
                change -= verdicts.was2[slot]
            verdicts.changes[moved - before - 1] = weight * change
            move_row(tally, grid, block.values, slot, weight, source, target)
    counts[TOUCHED] = 0
    add_numbers(tally.wcss, 0, verdicts.changes, moved - before, grid.squares)
    return moved
