"""One pass over a peer's points: give each row its nearest center, and tally those that move."""

from typing import NamedTuple

from peermeans.kmeans.arrays import Doubles, Ints, Longs
from peermeans.kmeans.kernels.bounds import due_share, list_due, loosen
from peermeans.kmeans.kernels.codes import Frame
from peermeans.kmeans.kernels.compiler import inlined, kernel, step
from peermeans.kmeans.kernels.cpu import HAS_AVX2
from peermeans.kmeans.kernels.direct import compare_directly
from peermeans.kmeans.kernels.distance import reference
from peermeans.kmeans.kernels.prepare import prepare
from peermeans.kmeans.kernels.score import score_groups
from peermeans.kmeans.kernels.settle import settle
from peermeans.kmeans.kernels.sieve import Sieve, place_centers, sift
from peermeans.kmeans.kernels.state import (
    FLOAT_BLOCKS,
    NO_CLUSTER,
    PATIENCE,
    REFERENCES,
    SCORED,
    TOUCHED,
    UNSIFTED,
    UNTOUCHED,
    WORK,
    Points,
    Work,
)
from peermeans.kmeans.kernels.sums import Grid, Tally, add_numbers, move_row
from peermeans.kmeans.kernels.table import ByteTable, Table, move_centers, weigh_neighbors

_LAYING_COST = 12  # of a row, in centers scored
_PICKING_COST = 128  # of a row, in products of a column and a center


class Filters(NamedTuple):
    """The centers, in the forms that the filters need."""

    table: Table
    coded: ByteTable
    sieve: Sieve
    frame: Frame
    directly: bool  # whether `compare_directly` comes first


@kernel
def aim(filters: Filters, centers: Doubles, first: bool, by_neighbors: bool) -> None:
    """Move the filters to these centers. `by_neighbors` takes k x k distances, and lets bounds last longer."""
    table, coded, sieve, frame, _ = filters
    move_centers(table, coded, frame, centers, first)
    if by_neighbors:
        weigh_neighbors(table, frame)
    if len(sieve.halves):
        place_centers(table, sieve)


@kernel
def reassign(points: Points, filters: Filters, work: Work, tally: Tally, grid: Grid, movers: Ints) -> int:
    """Returns how many rows changed cluster, and lists their slots in `movers` unless that is empty."""
    table, coded, sieve, frame, directly = filters
    counts, size, moved = work.scratch.counts, len(work.scratch.lowest), 0
    for start in range(0, len(points.values), size):
        block = _block(points, start, size, sieve.words.shape[1])
        in_bytes = len(coded.step) > 0 and counts[FLOAT_BLOCKS] == 0
        counts[SCORED] = counts[REFERENCES] = 0
        if HAS_AVX2 and len(sieve.halves):
            due = sift(block, table, frame, sieve, work)
            counts[UNSIFTED] += due
            score_groups(block, table, coded, frame, work, range(1), due, in_bytes)
        elif directly:
            due = loosen(block, table, work.scratch)
            unclear = compare_directly(block, table, frame, work, due)
            score_groups(block, table, coded, frame, work, range(1), unclear, in_bytes)
        else:
            due = _score_by_groups(block, filters, work, in_bytes)
        settle(block, table, frame, work)
        before, moved = moved, _account(block, table, work, tally, grid, movers, moved, start)
        _count_work(block, table, counts, due, moved - before, in_bytes)
        if not in_bytes:
            counts[FLOAT_BLOCKS] = max(counts[FLOAT_BLOCKS] - 1, 0)
        elif not _bytes_paid(table, counts, due, moved - before):  # rest them for a while
            counts[FLOAT_BLOCKS], counts[PATIENCE] = counts[PATIENCE], min(2 * counts[PATIENCE] + 1, 255)
        else:
            counts[PATIENCE] //= 2
    return moved


@inlined
def _block(points: Points, start: int, size: int, code_words: int) -> Points:
    values, weights, labels, upper, lower, stride, codes = points
    values, codes = values[start : start + size], codes[start * code_words :]
    return Points(values, weights[start:], labels[start:], upper[start:], lower[start:], stride, codes)


@inlined
def _score_by_groups(block: Points, filters: Filters, work: Work, in_bytes: bool) -> int:
    """Returns the number of due rows."""
    table, coded, _, frame, _ = filters
    due, groups = loosen(block, table, work.scratch), len(table.group_drift)
    if due and (in_bytes or groups > 1):
        prepare(block, table, coded, frame, work.scratch, due, in_bytes)
    # Where a row is cheap to score and most are due, picking them out costs more than scoring the others too.
    everyone = groups == 1 and not in_bytes and (len(block.values) - due) * table.floats.size < due * _PICKING_COST
    # Laying a row across the lanes once for all groups may save more than skipping some of them.
    dense = due_share(block, groups, work.scratch) * (table.group_size + _LAYING_COST) > table.group_size
    together = groups if dense else 1
    for group in range(0, groups if due else 0, together):
        some = range(group, group + together)
        score_groups(block, table, coded, frame, work, some, list_due(block, some, work.scratch, everyone), in_bytes)
    return due


@inlined
def _count_work(block: Points, table: Table, counts: Longs, due: int, moved: int, in_bytes: bool) -> None:
    (rows, width), groups = block.values.shape, len(table.group_drift)
    steps = width // 4 if in_bytes else width
    counts[WORK] += counts[SCORED] * (steps + 8) // 32 + rows * (3 + groups) + due * (8 + width)
    counts[WORK] += (counts[REFERENCES] + 2 * moved) * (40 + width // 2)


@inlined
def _bytes_paid(table: Table, counts: Longs, due: int, moved: int) -> bool:
    """In rough cycles: whether a block's quicker scores made up for encoding, and for what they left open."""
    width = table.centers.shape[1]
    saved = counts[SCORED] * width * (1 / 40 + 1 / (4 * table.group_size))
    saved *= 2 if width > 256 else 1  # a tile of floats outgrows the first-level cache
    encoding = due * ((40 if len(table.group_drift) > 1 else 80) + width / 4)
    return bool(saved >= encoding + max(counts[REFERENCES] - moved, 0) * (80 + width))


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
            if source != NO_CLUSTER and change >= 0:
                change -= verdicts.was2[slot]
            else:  # a filter decided, so neither distance is known yet
                change = reference(block.values, slot, table.centers, target)
                if source != NO_CLUSTER:
                    change -= reference(block.values, slot, table.centers, source)
            verdicts.changes[moved - before - 1] = weight * change
            move_row(tally, grid, block.values, slot, weight, source, target)
    counts[TOUCHED] = 0
    add_numbers(tally.wcss, 0, verdicts.changes, moved - before, grid.squares)
    return moved
