"""Laying LANES listed rows across the lanes of a tile, so that one instruction works on a column of all of them."""

import numpy as np

from peermeans.kmeans.arrays import Ints, Singles, Values
from peermeans.kmeans.kernels.codes import Frame, in_frame
from peermeans.kmeans.kernels.compiler import inlined
from peermeans.kmeans.kernels.cpu import LANES, REGISTER
from peermeans.kmeans.kernels.vectors import Vector, columns, item, load, multiply_add, prefetch, splat, splat_tile, store_tile


@inlined
def prefetch_rows(table: Values, slots: Ints, at: int, column: int) -> None:
    for lane in range(REGISTER):
        prefetch(table, item(slots, at + lane) * table.shape[1] + column)


@inlined
def lay_floats_across(values: Values, frame: Frame, slots: Ints, at: int, ahead: int, tile: Singles) -> Vector:
    """Fill the tile with rows in the frame, and return their squared lengths."""
    width = values.shape[1]
    whole = width & -REGISTER
    for lane in range(0, LANES, REGISTER):
        prefetch_rows(values, slots, ahead + lane, width - 1)
        if width > 4:
            for column in range(whole, width, 64 // values.itemsize):
                prefetch_rows(values, slots, ahead + lane, column)
        for column in range(0, whole, REGISTER):
            for line in range(0, REGISTER, 64 // values.itemsize):
                prefetch_rows(values, slots, ahead + lane, column + line)
            x, shift = columns(values, column, slots, at + lane, REGISTER), splat_tile(frame.shift, column, REGISTER, REGISTER)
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
