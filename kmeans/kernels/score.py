"""The filters: lower bounds on the distances from LANES rows to groups of centers, in float32 or bytes."""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Singles
from peermeans.kmeans.kernels.across import lay_codes_across, lay_floats_across, lower_to, take
from peermeans.kmeans.kernels.bounds import real_lanes
from peermeans.kmeans.kernels.codes import CHUNK, Frame
from peermeans.kmeans.kernels.compiler import inlined, step
from peermeans.kmeans.kernels.cpu import HAS_AVX2, LANES, TILE
from peermeans.kmeans.kernels.settle import award, settle
from peermeans.kmeans.kernels.state import (
    ERROR,
    FACTS,
    NO_CLUSTER,
    NORM2,
    RIVALS,
    SCORED,
    STEP,
    Points,
    Scratch,
    Work,
)
from peermeans.kmeans.kernels.table import DOWN, FAR, FLOOR2, PANEL, UP, ByteTable, Table
from peermeans.kmeans.kernels.vectors import (
    Vector,
    add_byte_products,
    bits_as,
    convert,
    greater,
    item,
    lane_bits,
    lesser,
    load,
    lowest_bit,
    multiply_add,
    splat,
    splat_tile,
    sqrt,
    store,
    store_tile,
    two_least,
    where,
    whole_sums,
)

f32 = np.float32

_LONGEST2 = f32(2.0**110)  # beyond this a score could overflow
_PLACES = np.arange(PANEL, dtype=np.int32)


class _Rows(NamedTuple):
    """LANES listed rows that lie across the tile."""

    at: int  # in the list
    real: int  # lanes that hold one
    own: Vector  # their centers' positions
    base: Vector  # see `row_terms`
    doubt: Vector
    error: Vector  # of their bytes


@step
def score_groups(
    points: Points, table: Table, coded: ByteTable, frame: Frame, work: Work, groups: range, due: int, in_bytes: bool
) -> None:
    """Set the due rows' lower bounds for these groups, and list the centers that may be nearer than their own."""
    scratch, slots, size = work.scratch, work.scratch.due, table.group_size
    positions = scratch.own if len(table.group_drift) > 1 else points.labels  # one group keeps the clusters' order
    facts = (scratch.codes.shape[1] - FACTS) * LANES
    scratch.counts[SCORED] += due * len(groups) * size
    store(slots, due, splat(item(slots, max(due - 1, 0)), LANES))  # spare lanes repeat the last row
    for at in range(0, due, LANES):
        if HAS_AVX2 and in_bytes:
            lay_codes_across(scratch.codes, slots, at, scratch.tile)
            norm2 = load(scratch.tile, facts + NORM2 * LANES, LANES)
            error = load(scratch.tile, facts + ERROR * LANES, LANES)
        else:
            norm2 = lay_floats_across(points.values, frame, slots, at, min(at + 2 * LANES, due), scratch.tile)
            error = splat(f32(0), LANES)
        base, doubt = row_terms(norm2, table.margin)
        rows = _Rows(at, min(LANES, due - at), take(positions, slots, at, due), base, doubt, error)
        upper = take(points.upper, slots, at, due)
        upper2 = before2 = upper * upper * UP
        for group in groups:
            bound2, stop = splat(FAR, LANES), min((group + 1) * size, len(table.cluster))
            for panel in range(group * size, stop, PANEL):
                end = min(panel + PANEL, stop)
                upper2, other2 = _judge_panel(points, table, coded, frame, work, rows, upper2, panel, end, in_bytes)
                bound2 = lesser(other2, bound2)
            lower_to(points.lower[group * points.stride :], slots, at, due, sqrt(bound2) * DOWN, scratch.lanes)
        if lane_bits(upper2 < before2):
            lower_to(points.upper, slots, at, due, sqrt(upper2) * UP, scratch.lanes)


@inlined
def _judge_panel(
    points: Points,
    table: Table,
    coded: ByteTable,
    frame: Frame,
    work: Work,
    rows: _Rows,
    upper2: Vector,
    panel: int,
    end: int,
    in_bytes: bool,
) -> tuple[Vector, Vector]:
    """List the panel's rivals. Returns the squares of the new upper bounds, and of lower ones for its other centers."""
    scratch, lanes = work.scratch, real_lanes(0, rows.real)
    best, second, coarsest = _score_panel(table, coded, scratch, rows.base, panel, end, in_bytes)
    best2, second2, winner = _score_of(best), _score_of(second), (best & (PANEL - 1)) + panel
    # A byte score is at most 2 * step * error off, and that much was taken from it.
    upper2 = lesser(widened(multiply_add(rows.error, f32(4) * coarsest, best2 + rows.doubt), table.margin), upper2)
    other2 = where(winner == rows.own, second2, best2)
    contested = lane_bits(other2 <= upper2) & lanes
    if contested:
        if lane_bits(second2 <= upper2) & contested:
            places, beyond2 = _places_within(scratch.scores, min(end, len(table.centers)) - panel, upper2)
        else:
            places, beyond2 = splat(1, LANES) << convert(best & (PANEL - 1), np.int64), second2
            if end - panel == len(table.cluster) and lane_bits(rows.own == NO_CLUSTER) & lanes == lanes:
                _place_newcomers(points, work, rows.at, rows.real, winner)
                contested = 0
        if scratch.counts[RIVALS] + LANES * PANEL >= len(work.rivals.slot):
            settle(points, table, frame, work)
        store(scratch.places, 0, places)
        _list_rivals(points, table, work, rows.at, contested, panel)
        other2 = where(other2 <= upper2, beyond2, other2)
    return upper2, other2


@inlined
def row_terms(norm2: Vector, margin: f32) -> tuple[Vector, Vector]:
    """The rows' part of their scores, and their doubt: score <= distance^2 <= widened(score + doubt).

    The second holds because |c|^2 <= 2 |x|^2 + 2 distance^2. A row so long that it could overflow gets NaN, with
    which the filters rule nothing out.
    """
    norm2 = where(norm2 > _LONGEST2, f32(np.nan), norm2)
    return norm2 * (f32(1) - margin) - FLOOR2, norm2 * (f32(6) * margin) + f32(2) * FLOOR2


@inlined
def widened(distance2: Vector, margin: f32) -> Vector:
    return distance2 * (f32(1 + 2**-16) / (f32(1) - f32(4) * margin))  # a score gives its low bits to its place


@inlined
def _place_newcomers(points: Points, work: Work, at: int, rows: int, winner: Vector) -> None:
    """Rows with no cluster yet, and one clear winner among all centers, need no settling."""
    store(work.scratch.places, 0, convert(winner, np.int64))
    for lane in range(rows):
        award(points, work, item(work.scratch.due, at + lane), item(work.scratch.places, lane))


@inlined
def _score_panel(
    table: Table, coded: ByteTable, scratch: Scratch, base: Vector, panel: int, end: int, in_bytes: bool
) -> tuple[Vector, Vector, f32]:
    """A score is at most the squared distance. Returns each row's two least, and the panel's coarsest byte step.

    The two come as integers, whose order is that of positive floats, with the center's place in their low bits.
    """
    best = second = splat(np.int32(2**31 - 1), LANES)
    coarsest = f32(0)
    for start in range(panel, end, TILE):
        norms2 = splat_tile(table.norm2, start, LANES, TILE) + base
        if HAS_AVX2 and in_bytes:
            scores, coarsest = (
                _score_bytes(coded, scratch, start, norms2),
                max(coarsest, item(coded.coarsest, start // TILE)),
            )
        else:
            scores = score_floats(table, scratch, start, norms2)
        store_tile(scratch.scores, (start - panel) * LANES, LANES, scores)
        placed = (bits_as(scores, np.int32) & -PANEL) | splat_tile(_PLACES, start - panel, LANES, TILE)
        best, second = two_least(best, second, placed)
    return best, second, coarsest


@inlined
def _score_of(placed: Vector) -> Vector:
    return greater(bits_as(placed & -PANEL, f32), f32(0))


@inlined
def score_floats(table: Table, scratch: Scratch, start: int, scores: Vector) -> Vector:
    width = table.floats.shape[1]
    for i in range(width):
        centers = splat_tile(table.floats, start * width + i * TILE, LANES, TILE)
        scores = multiply_add(centers, load(scratch.tile, i * LANES, LANES), scores)
    return scores


@inlined
def _score_bytes(coded: ByteTable, scratch: Scratch, start: int, norms2: Vector) -> Vector:
    """By Cauchy-Schwarz, x.c <= c's step * (x's step * the product of their bytes + x's error)."""
    products = _multiply_chunk(coded, scratch, start, 0)
    for chunk in range(1, coded.bias.shape[1]):
        products = products + _multiply_chunk(coded, scratch, start, chunk)
    facts = (scratch.codes.shape[1] - FACTS) * LANES
    row_step, error = load(scratch.tile, facts + STEP * LANES, LANES), load(scratch.tile, facts + ERROR * LANES, LANES)
    most = multiply_add(convert(products, f32), row_step * f32(-2), error * f32(-2))
    return multiply_add(most, splat_tile(coded.step, start, LANES, TILE), norms2)


@inlined
def _multiply_chunk(coded: ByteTable, scratch: Scratch, start: int, chunk: int) -> Vector:
    words = coded.words.shape[1]
    sums = splat_tile(coded.bias, start * coded.bias.shape[1] + chunk * TILE, LANES, TILE)
    for i in range(chunk * (CHUNK // 4), min((chunk + 1) * (CHUNK // 4), words)):
        centers = splat_tile(coded.words, start * words + i * TILE, LANES, TILE)
        sums = add_byte_products(sums, bits_as(load(scratch.tile, i * LANES, LANES), np.int32), centers)
    return whole_sums(sums)


@inlined
def _places_within(scores: Singles, count: int, upper2: Vector) -> tuple[Vector, Vector]:
    """For each row, a bit for each of the panel's centers that may be nearest, and the least score of the others."""
    places, beyond2 = splat(0, LANES), splat(FAR, LANES)
    for place in range(count):
        score = load(scores, place * LANES, LANES)
        beyond = score > upper2
        places, beyond2 = where(beyond, places, places | (1 << place)), where(beyond, lesser(score, beyond2), beyond2)
    return places, beyond2


@inlined
def _list_rivals(points: Points, table: Table, work: Work, at: int, contested: int, panel: int) -> None:
    scratch, rivals = work.scratch, work.rivals
    count = scratch.counts[RIVALS]
    while contested:
        lane, contested = lowest_bit(contested), contested & (contested - 1)
        slot, places = item(scratch.due, at + lane), item(scratch.places, lane)
        while places:
            place, places = lowest_bit(places), places & (places - 1)
            rivals.slot[count], rivals.cluster[count] = slot, item(table.cluster, panel + place)
            store(rivals.lower, count, sqrt(greater(load(scratch.scores, place * LANES + lane, 1), f32(0))) * DOWN)
            count += item(table.cluster, panel + place) != item(points.labels, slot)
    scratch.counts[RIVALS] = count
