"""A first filter for narrow rows and one group of centers, on 16-bit codes that are kept from pass to pass.

Rows and centers are rounded to one grid, on which their distances are exact integers. Rounding moves each by at most
half a cell's diagonal, so by the triangle inequality |distance - distance on the grid| <= a cell's diagonal.
The sieve decides the rows that have a clear winner, and leaves the others due.
"""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Ints, Singles
from peermeans.kmeans.kernels.across import are_adjacent, lay_floats_across, prefetch_row
from peermeans.kmeans.kernels.bounds import loosen_first_group, real_lanes
from peermeans.kmeans.kernels.codes import ROUNDER, Frame
from peermeans.kmeans.kernels.compiler import inlined, step
from peermeans.kmeans.kernels.cpu import LANES, REGISTER, TILE
from peermeans.kmeans.kernels.settle import award
from peermeans.kmeans.kernels.state import SIFTED, Points, Scratch, Work
from peermeans.kmeans.kernels.table import FAR, Table
from peermeans.kmeans.kernels.vectors import (
    Vector,
    add_short_products,
    bits_as,
    convert,
    count_bits,
    greater,
    item,
    lane_bits,
    lesser,
    load,
    lowest_bit,
    multiply_add,
    permute,
    prefetch,
    set_bits,
    splat,
    splat_tile,
    sqrt,
    store,
    two_least,
    where,
)

f32 = np.float32
i32 = np.int32

RADIUS = 32_000  # cells: the grid is a ball, in which half a squared distance fits in 31 bits
_OUTSIDE = i32(-0x7FFF8000)  # the first word of a row beyond the ball. Its square wraps around to a negative number.
_LANE_NUMBERS = np.arange(LANES, dtype=i32)
ROOM = LANES + REGISTER  # for staged rows
_SLOTS, _LABELS, _CODES = 0, ROOM, 2 * ROOM
_AHEAD = 8  # registers of due rows whose codes are on their way
_BATCH = 256  # rows whose bounds are loosened at a time


class Sieve(NamedTuple):
    """The centers on the grid, and working memory for a block. The arrays are empty when the sieve is not in use."""

    cell: f32  # in the frame
    diagonal: f32  # in cells, and a quarter more for the roundings of float32
    nobody: i32  # one less than a power of two, and more than any cluster
    words: Ints  # tiles x words x TILE: minus the centers, two columns to a word
    halves: Ints  # by position: |c|^2 / 2
    names: Ints  # by position: the cluster; `nobody` for a center beyond the ball
    staged: Ints  # (2 + words) x ROOM: the slots, labels and codes of due rows, side by side
    spans: Ints  # for each register of rows of which some are due: its first slot << 16, and a bit for each of them


@step
def place_centers(table: Table, sieve: Sieve) -> None:
    """A center beyond the ball is drawn onto it, which takes it no farther from any row inside."""
    words = sieve.words.shape[1]
    for cluster in range(len(table.centers)):
        length = np.float64(table.lengths[cluster]) / sieve.cell
        scale, norm2 = RADIUS / max(length, RADIUS) / sieve.cell, 0
        for word in range(words):
            low = round(table.framed[cluster, 2 * word] * scale)
            high = round(table.framed[cluster, 2 * word + 1] * scale)
            sieve.words[cluster // TILE, word, cluster % TILE] = (-low & 0xFFFF) | (-high << 16)
            norm2 += low * low + high * high
        sieve.halves[cluster], sieve.names[cluster] = norm2 // 2, cluster if length <= RADIUS else sieve.nobody


@step
def _encode(block: Points, frame: Frame, sieve: Sieve, scratch: Scratch, first: int) -> None:
    """Make LANES rows' codes. They lie as registers of rows x words x REGISTER."""
    (rows, width), words, tile = block.values.shape, sieve.words.shape[1], scratch.tile
    inverse, slots = f32(1) / sieve.cell, scratch.own
    store(slots, 0, lesser(load(_LANE_NUMBERS, 0, LANES) + first, rows - 1))
    store(slots, LANES, load(_LANE_NUMBERS, 0, LANES) + (first + 4 * LANES))  # only prefetched
    inside = sqrt(lay_floats_across(block.values, frame, slots, 0, LANES, tile)) * inverse <= f32(RADIUS - 1)
    store(tile, width * LANES, splat(f32(0), LANES))
    for word in range(words):
        low = bits_as(multiply_add(load(tile, 2 * word * LANES, LANES), inverse, f32(ROUNDER)), i32)
        high = bits_as(multiply_add(load(tile, (2 * word + 1) * LANES, LANES), inverse, f32(ROUNDER)), i32)
        mark = splat(i32(0 if word else _OUTSIDE), LANES)
        store(tile, word * LANES, where(inside, (low & 0xFFFF) | (high << 16), mark))
    for lane in range(0, LANES, REGISTER):
        for word in range(words):
            store(block.codes, (first + lane) * words + word * REGISTER, load(tile, word * LANES + lane, REGISTER))


@step
def sift(block: Points, table: Table, frame: Frame, sieve: Sieve, work: Work) -> int:
    """Loosen the bounds, and give the due rows their nearest centers. Lists those that stay due, with no bounds.

    The three steps take turns, so that memory delivers codes while others are scored.
    """
    rows, words, staged, spans = len(block.values), sieve.words.shape[1], sieve.staged, sieve.spans
    loosened = listed = taken = waiting = left = 0
    while loosened < rows or taken < listed or waiting > 0:
        while loosened < rows and listed - taken < 2 * _AHEAD:
            for first in range(loosened, min(loosened + _BATCH, rows), LANES):
                upper, lower = loosen_first_group(block, table, first)
                if lane_bits(upper == FAR):  # such a row may be new in its slot
                    _encode(block, frame, sieve, work.scratch, first)
                listed = _list_spans(spans, listed, first, lane_bits(lower <= upper) & real_lanes(first, rows))
            loosened += _BATCH
        while taken < listed and waiting < LANES:
            coming = item(spans, min(taken + _AHEAD, listed - 1)) >> 16
            waiting = _stage(block, sieve, item(spans, taken), coming, waiting)
            taken += 1
        if waiting >= LANES or (waiting and loosened >= rows):
            left = _decide(block, sieve, work, min(waiting, LANES), left)
            waiting = max(waiting - LANES, 0)
            for word in range(words + 2):
                store(staged, word * ROOM, load(staged, word * ROOM + LANES, REGISTER))
    return left


@inlined
def _list_spans(spans: Ints, count: int, first: int, due: int) -> int:
    for lane in range(0, LANES, REGISTER):
        bits = (due >> lane) & ((1 << REGISTER) - 1)
        store(spans, count, splat(i32((first + lane) << 16 | bits), 1))
        count += bits > 0
    return count


@inlined
def _stage(block: Points, sieve: Sieve, span: int, coming: int, at: int) -> int:
    """Put a register's due rows behind those that are staged."""
    words, first, bits = sieve.words.shape[1], span >> 16, span & 0xFFFF
    lanes = set_bits(bits)
    store(sieve.staged, _SLOTS + at, lanes + first)
    store(sieve.staged, _LABELS + at, permute(load(block.labels, first, REGISTER), lanes))
    for word in range(words):
        prefetch(block.codes, coming * words + word * REGISTER)
        codes = load(block.codes, first * words + word * REGISTER, REGISTER)
        store(sieve.staged, _CODES + word * ROOM + at, permute(codes, lanes))
    return int(at + count_bits(bits))


@inlined
def _decide(block: Points, sieve: Sieve, work: Work, rows: int, left: int) -> int:
    """Settle the clear ones of the first staged rows, and list the others behind the `left` that are listed."""
    norm2, best, second = _score(sieve)
    winner, half, real = best & sieve.nobody, norm2 >> 1, real_lanes(0, rows)
    # A score lost its low bits to a name, and the two halves were rounded down.
    most2 = convert((best | sieve.nobody) + half + 1, f32) * f32(2)
    least2 = convert(greater((second & ~sieve.nobody) + half, 0), f32) * f32(2)
    upper, lower = (sqrt(most2) + sieve.diagonal) * sieve.cell, (sqrt(least2) - sieve.diagonal) * sieve.cell
    clear = (upper < lower) & (winner < sieve.nobody) & (norm2 > -1)
    far = splat(FAR, LANES)
    _set_bounds(block, sieve.staged, work.scratch.lanes, rows, where(clear, upper, far), where(clear, lower, far))
    store(work.scratch.own, 0, winner)
    movers = real & lane_bits(clear) & ~lane_bits(winner == load(sieve.staged, _LABELS, LANES))
    while movers:
        lane, movers = lowest_bit(movers), movers & (movers - 1)
        award(block, work, item(sieve.staged, _SLOTS + lane), item(work.scratch.own, lane))
        prefetch_row(block.values, item(sieve.staged, _SLOTS + lane))
    work.scratch.counts[SIFTED] += rows
    unclear = real & ~lane_bits(clear)
    while unclear:
        slot, unclear = item(sieve.staged, _SLOTS + lowest_bit(unclear)), unclear & (unclear - 1)
        work.scratch.due[left], left = slot, left + 1
        prefetch_row(block.values, slot)
    return left


@inlined
def _score(sieve: Sieve) -> tuple[Vector, Vector, Vector]:
    """The staged rows' |x|^2, and their two least |c|^2 / 2 - x.c, each with its center's name in the low bits."""
    words, norm2 = sieve.words.shape[1], splat(i32(0), LANES)
    for word in range(words):
        x = load(sieve.staged, _CODES + word * ROOM, LANES)
        norm2 = add_short_products(norm2, x, x)
    best = second = splat(i32(2**31 - 1), LANES)
    for start in range(0, len(sieve.halves), TILE):
        scores = splat_tile(sieve.halves, start, LANES, TILE)
        for word in range(words):
            centers = splat_tile(sieve.words, start * words + word * TILE, LANES, TILE)
            scores = add_short_products(scores, load(sieve.staged, _CODES + word * ROOM, LANES), centers)
        best, second = two_least(best, second, (scores & ~sieve.nobody) | splat_tile(sieve.names, start, LANES, TILE))
    return norm2, best, second


@inlined
def _set_bounds(block: Points, staged: Ints, lanes: Singles, rows: int, upper: Vector, lower: Vector) -> None:
    if are_adjacent(staged, _SLOTS, _SLOTS + rows):
        store(block.upper, item(staged, _SLOTS), upper)
        store(block.lower, item(staged, _SLOTS), lower)
    else:
        store(lanes, 0, upper)
        store(lanes, LANES, lower)
        for lane in range(rows):
            slot = item(staged, _SLOTS + lane)
            store(block.upper, slot, load(lanes, lane, 1))
            store(block.lower, slot, load(lanes, LANES + lane, 1))
