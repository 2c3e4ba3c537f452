"""Laying LANES listed rows across the lanes of a tile, so that one instruction works on a column of all of them."""

import numpy as np

from peermeans.kmeans.arrays import Ints, Singles, Values
from peermeans.kmeans.kernels.codes import Frame, in_frame
from peermeans.kmeans.kernels.compiler import inlined
from peermeans.kmeans.kernels.cpu import LANES, REGISTER
from peermeans.kmeans.kernels.vectors import (
    Vector,
    columns,
    gather,
    item,
    lesser,
    load,
    multiply_add,
    per_line,
    prefetch,
    splat,
    splat_tile,
    store,
    store_tile,
)

_WIDE = REGISTER * REGISTER


@inlined
def prefetch_row(values: Values, row: int) -> None:
    """With the eight elements after it, which a masked load waits for."""
    start, end = row * values.shape[1], (row + 1) * values.shape[1] + 7
    while start < end:
        prefetch(values, start)
        start += per_line(values)
    prefetch(values, end)


@inlined
def _prefetch_rows(values: Values, slots: Ints, at: int) -> None:
    """Ask for a register of narrow rows, unless they are so close that the CPU sees them coming."""
    width = values.shape[1]
    if item(slots, at + REGISTER - 1) - item(slots, at) > REGISTER - 1 or width >= per_line(values):
        for column in range(width - 1, -per_line(values) if width > 4 else -1, -per_line(values)):
            for lane in range(REGISTER):
                prefetch(values, item(slots, at + lane) * width + max(column, 0))


@inlined
def lay_floats_across(values: Values, frame: Frame, slots: Ints, at: int, ahead: int, tile: Singles) -> Vector:
    """Fill the tile with rows in the frame, and return their squared lengths. Rows from `ahead` on come soon."""
    width, line = values.shape[1], per_line(values)
    whole, wide = width & -REGISTER, width >= _WIDE
    for lane in range(0, LANES, REGISTER):
        if not wide:
            _prefetch_rows(values, slots, ahead + lane)
        coming, fetched = ahead + lane, 0
        for column in range(0, whole, REGISTER):
            if wide:  # as much as this step reads, but row by row, which memory delivers faster
                start = item(slots, coming) * width + fetched
                for i in range(0, REGISTER * REGISTER, line):
                    prefetch(values, start + i)
                fetched += REGISTER * REGISTER
                if fetched >= width:
                    coming, fetched = min(coming + 1, ahead + lane + REGISTER - 1), 0
            x = columns(values, column, slots, at + lane, REGISTER)
            shift = splat_tile(frame.shift, column, REGISTER, REGISTER)
            store_tile(tile, column * LANES + lane, LANES, in_frame(x, shift, frame))
        # Four columns at a time may reach into the next rows, as long as there are some.
        if item(slots, at + lane + REGISTER - 1) * width + ((width + 3) & -4) <= values.size:
            for column in range(whole, width, 4):
                x4, shift4 = columns(values, column, slots, at + lane, 4), splat_tile(frame.shift, column, REGISTER, 4)
                store_tile(tile, column * LANES + lane, LANES, in_frame(x4, shift4, frame))
        else:
            for column in range(whole, width):
                x1, shift1 = columns(values, column, slots, at + lane, 1), item(frame.shift, column)
                store_tile(tile, column * LANES + lane, LANES, in_frame(x1, shift1, frame))
    norm2 = splat(np.float32(0), LANES)
    for column in range(width):
        row = load(tile, column * LANES, LANES)
        norm2 = multiply_add(row, row, norm2)
    return norm2


@inlined
def lay_codes_across(codes: Ints, slots: Ints, at: int, tile: Singles) -> None:
    words = codes.shape[1]
    whole = words & -REGISTER
    for lane in range(0, LANES, REGISTER):
        for word in range(0, whole, REGISTER):
            store_tile(tile, word * LANES + lane, LANES, columns(codes, word, slots, at + lane, REGISTER))
        for word in range(whole, words, 4):
            store_tile(tile, word * LANES + lane, LANES, columns(codes, word, slots, at + lane, 4))


@inlined
def are_adjacent(slots: Ints, at: int, count: int) -> bool:
    return bool(at + LANES <= count and item(slots, at + LANES - 1) - item(slots, at) == LANES - 1)


@inlined
def take(array: Values, slots: Ints, at: int, count: int) -> Vector:
    """The elements of LANES of the `count` listed slots."""
    return load(array, item(slots, at), LANES) if are_adjacent(slots, at, count) else gather(array, 0, slots, at, LANES)


@inlined
def lower_to(bounds: Singles, slots: Ints, at: int, count: int, vector: Vector, lanes: Singles) -> None:
    """Give each of those slots the lesser of its bound and its lane."""
    if are_adjacent(slots, at, count):
        store(bounds, item(slots, at), lesser(vector, load(bounds, item(slots, at), LANES)))
    else:
        store(lanes, 0, vector)
        for lane in range(LANES):
            slot = item(slots, at + lane)
            store(bounds, slot, lesser(load(lanes, lane, 1), load(bounds, slot, 1)))
