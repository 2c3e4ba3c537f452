"""The filters: lower bounds on the distances from LANES rows to a group of centers, in float32 or bytes."""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Ints, Singles, Values
from peermeans.kmeans.kernels.codes import CHUNK, Frame, in_frame
from peermeans.kmeans.kernels.compiler import inlined, step
from peermeans.kmeans.kernels.cpu import HAS_BYTE_PRODUCTS, LANES, REGISTER, TILE
from peermeans.kmeans.kernels.settle import settle
from peermeans.kmeans.kernels.state import ERROR, FACTS, NORM2, RIVALS, SCORED, STEP, Points, Rivals, Scratch, Verdicts
from peermeans.kmeans.kernels.table import DOWN, FAR, FLOOR2, PANEL, UP, ByteTable, Table
from peermeans.kmeans.kernels.vectors import (
    Vector,
    add_products,
    bits_as,
    columns,
    convert,
    gather,
    greater,
    item,
    lane_bits,
    lesser,
    load,
    lowest_bit,
    multiply_add,
    splat,
    splat_each,
    sqrt,
    store,
    where,
    whole_sums,
)

f32 = np.float32

_LONGEST2 = f32(2.0**110)  # beyond this a score could overflow
_BASE, _UPPER2, _BEST2, _SECOND2, _BOUND2, _WINNER = (n * LANES for n in range(6))  # offsets in Scratch.lanes


class Work(NamedTuple):
    scratch: Scratch
    rivals: Rivals
    verdicts: Verdicts


@step
def score_group(
    points: Points, table: Table, coded: ByteTable, frame: Frame, work: Work, group: int, due: int, in_bytes: bool
) -> None:
    """Set the due rows' lower bounds for one group, and list the centers that may be nearer than their own."""
    scratch, margin = work.scratch, table.margin
    slots, lanes = scratch.due, scratch.lanes
    first = group * table.group_size
    stop = min(first + table.group_size, len(table.cluster))
    facts = (scratch.codes.shape[1] - FACTS) * LANES
    scratch.counts[SCORED] += due * (stop - first)
    for at in range(0, due, LANES):
        if HAS_BYTE_PRODUCTS and in_bytes:
            _lay_codes_across(scratch.codes, slots, at, scratch.tile)
            norm2, error = (
                load(scratch.tile, facts + NORM2 * LANES, LANES),
                load(scratch.tile, facts + ERROR * LANES, LANES),
            )
        else:
            norm2, error = _lay_floats_across(points.values, frame, slots, at, scratch.tile), splat(f32(0), LANES)
        norm2 = where(norm2 > _LONGEST2, f32(np.nan), norm2)  # with NaN, the filter rules nothing out
        own, upper = gather(points.labels, 0, slots, at, LANES), gather(points.upper, 0, slots, at, LANES)
        real = (1 << min(LANES, due - at)) - 1
        # score + base <= distance^2 <= (score + base + doubt) / (1 - 4 margin), as |c|^2 <= 2 |x|^2 + 2 distance^2
        base, doubt = norm2 * (f32(1) - margin) - FLOOR2, norm2 * (f32(6) * margin) + f32(2) * FLOOR2
        widen = UP / (f32(1) - f32(4) * margin)
        upper2 = before2 = upper * upper * UP
        bound2 = splat(FAR, LANES)
        for panel in range(first, stop, PANEL):
            end = min(panel + PANEL, stop)
            best, second, winner, coarsest = _score_panel(table, coded, scratch, panel, end, in_bytes)
            best2, second2 = greater(best + base, f32(0)), greater(second + base, f32(0))
            upper2 = lesser(multiply_add(error, f32(4) * coarsest, best2 + doubt) * widen, upper2)
            other2 = where(winner == own, second2, best2)
            contested = lane_bits(other2 <= upper2) & real
            if contested:
                if scratch.counts[RIVALS] + LANES * PANEL > len(work.rivals.slot):
                    settle(points, table, frame, work.rivals, work.verdicts, scratch.counts)
                store(lanes, 0, (base, upper2, best2, second2, other2, bits_as(winner, f32)))
                _list_rivals(points, table, work, at, contested, panel, end)
                other2 = load(lanes, _BOUND2, LANES)
            bound2 = lesser(other2, bound2)
        _lower_to(points.lower, group * points.stride, slots, at, sqrt(bound2) * DOWN, lanes)
        if lane_bits(upper2 < before2):
            _lower_to(points.upper, 0, slots, at, sqrt(upper2) * UP, lanes)


@inlined
def _lay_floats_across(values: Values, frame: Frame, slots: Ints, at: int, tile: Singles) -> Vector:
    """Fill the tile with rows in the frame, and return their squared lengths."""
    width = values.shape[1]
    for lane in range(0, LANES, REGISTER):
        if width < 4:
            for column in range(width):
                _put_floats(columns(values, column, slots, at + lane, 1), frame, column, lane, tile)
        else:
            for start in range(0, width, 4):
                column = min(start, width - 4)  # the last four may overlap those before them
                _put_floats(columns(values, column, slots, at + lane, 4), frame, column, lane, tile)
    norm2 = splat(f32(0), LANES)
    for column in range(width):
        x = load(tile, column * LANES, LANES)
        norm2 = multiply_add(x, x, norm2)
    return norm2


@inlined
def _put_floats(vectors: tuple[Vector, ...], frame: Frame, column: int, lane: int, tile: Singles) -> None:
    for vector in vectors:
        store(tile, column * LANES + lane, in_frame(vector, splat(item(frame.shift, column), REGISTER), frame))
        column += 1


@inlined
def _lay_codes_across(codes: Ints, slots: Ints, at: int, tile: Singles) -> None:
    words = codes.shape[1]
    whole = words & -REGISTER
    for lane in range(0, LANES, REGISTER):
        for word in range(0, whole, REGISTER):
            for number, vector in enumerate(columns(codes, word, slots, at + lane, REGISTER)):
                store(tile, (word + number) * LANES + lane, vector)
        for word in range(whole, words, 4):
            for number, vector in enumerate(columns(codes, word, slots, at + lane, 4)):
                store(tile, (word + number) * LANES + lane, vector)


@inlined
def _score_panel(
    table: Table, coded: ByteTable, scratch: Scratch, panel: int, end: int, in_bytes: bool
) -> tuple[Vector, Vector, Vector, f32]:
    """Scores |c|^2 - 2 x.c, or less. Returns the two least of each row, the winner and the panel's coarsest step."""
    best, second, winner, coarsest = splat(FAR, LANES), splat(FAR, LANES), splat(np.int32(-1), LANES), f32(0)
    for start in range(panel, end, TILE):
        out = (start - panel) * LANES
        if HAS_BYTE_PRODUCTS and in_bytes:
            coarsest = max(coarsest, _score_bytes(table, coded, scratch, start, out))
        else:
            _score_floats(table, scratch, start, out)
        for j in range(TILE):
            score = load(scratch.scores, out + j * LANES, LANES)
            winner = where(score < best, item(table.cluster, start + j), winner)
            best, second = lesser(best, score), lesser(greater(best, score), second)
    return best, second, winner, coarsest


@inlined
def _score_floats(table: Table, scratch: Scratch, start: int, out: int) -> None:
    width = table.floats.shape[1]
    sums = splat_each(table.norm2, start, LANES)
    for i in range(width):
        centers = splat_each(table.floats, start * width + i * TILE, LANES)
        sums = add_products(sums, load(scratch.tile, i * LANES, LANES), centers)
    store(scratch.scores, out, sums)


@inlined
def _score_bytes(table: Table, coded: ByteTable, scratch: Scratch, start: int, out: int) -> f32:
    """By Cauchy-Schwarz, x.c <= c's step * (x's step * their bytes' product + x's error)."""
    words, chunks = coded.words.shape[1], coded.bias.shape[1]
    for chunk in range(chunks):
        sums = splat_each(coded.bias, start * chunks + chunk * TILE, LANES)
        for i in range(chunk * (CHUNK // 4), min((chunk + 1) * (CHUNK // 4), words)):
            centers = splat_each(coded.words, start * words + i * TILE, LANES)
            sums = add_products(sums, bits_as(load(scratch.tile, i * LANES, LANES), np.int32), centers)
        for j, vector in enumerate(sums):
            product = convert(whole_sums(vector), f32)
            if chunk:
                product = product + load(scratch.scores, out + j * LANES, LANES)
            store(scratch.scores, out + j * LANES, product)
    facts, coarsest = (scratch.codes.shape[1] - FACTS) * LANES, f32(0)
    row_step, error = load(scratch.tile, facts + STEP * LANES, LANES), load(scratch.tile, facts + ERROR * LANES, LANES)
    for j in range(TILE):
        center_step = item(coded.step, start + j)
        most = multiply_add(load(scratch.scores, out + j * LANES, LANES), row_step, error)
        store(scratch.scores, out + j * LANES, multiply_add(most, f32(-2) * center_step, item(table.norm2, start + j)))
        coarsest = max(coarsest, center_step)
    return coarsest


@inlined
def _list_rivals(points: Points, table: Table, work: Work, at: int, contested: int, panel: int, end: int) -> None:
    """List the centers that may be nearest for the contested rows, and bound the panel's other centers."""
    scratch, rivals, lanes = work.scratch, work.rivals, work.scratch.lanes
    count = scratch.counts[RIVALS]
    while contested:
        lane, contested = lowest_bit(contested), contested & (contested - 1)
        slot, upper2, bound2 = item(scratch.due, at + lane), lanes[_UPPER2 + lane], lanes[_SECOND2 + lane]
        if bound2 > upper2:
            count = _add_rival(rivals, count, slot, f32(lanes[_WINNER + lane]).view(np.int32), lanes[_BEST2 + lane])
        else:
            own, base, bound2 = item(points.labels, slot), lanes[_BASE + lane], FAR
            for position in range(panel, min(end, len(table.centers))):
                lower2 = item(scratch.scores, (position - panel) * LANES + lane) + base
                if lower2 > upper2:
                    bound2 = min(bound2, lower2)
                elif item(table.cluster, position) != own:
                    count = _add_rival(rivals, count, slot, item(table.cluster, position), lower2)
        lanes[_BOUND2 + lane] = bound2
    scratch.counts[RIVALS] = count


@inlined
def _add_rival(rivals: Rivals, count: int, slot: int, cluster: int, lower2: f32) -> int:
    rivals.slot[count], rivals.cluster[count] = slot, cluster
    rivals.lower[count] = np.sqrt(lower2) * DOWN if lower2 > 0 else f32(0)
    return count + 1


@inlined
def _lower_to(bounds: Singles, offset: int, slots: Ints, at: int, vector: Vector, lanes: Singles) -> None:
    store(lanes, 0, vector)
    for lane in range(LANES):
        place = offset + item(slots, at + lane)
        store(bounds, place, lesser(load(lanes, lane, 1), load(bounds, place, 1)))
