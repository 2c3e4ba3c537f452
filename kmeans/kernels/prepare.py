"""Getting the due rows ready for the filters, a few at a time: a fresh upper bound, and their bytes."""

import numpy as np

from peermeans.kmeans.kernels.codes import CHUNK, ROW_PEAK, ROW_ZERO, Frame, byte_step, framed_columns, write_bytes
from peermeans.kmeans.kernels.compiler import inlined, step
from peermeans.kmeans.kernels.cpu import HAS_VNNI, REGISTER
from peermeans.kmeans.kernels.state import ERROR, FACTS, NO_CLUSTER, NORM2, STEP, Points, Scratch
from peermeans.kmeans.kernels.table import FLOOR2, UP, ByteTable, Table
from peermeans.kmeans.kernels.vectors import (
    Vector,
    absolute,
    columns,
    greater,
    greatest_of_tile,
    item,
    load,
    multiply_add,
    prefetch,
    splat,
    sqrt,
    store,
    total,
    total_of_tile,
)

f32 = np.float32

# Scratch.partial holds one vector of partial results for each row and each of these.
_GAP2, _SQUARES, _HIGHEST, _LOST2, PARTS = range(5)
_ROWS = np.arange(PARTS * REGISTER, dtype=np.int32)
_UPPER, _LONGEST2, _NORM2, _STEP, _INVERSE, _ERROR = (n * REGISTER for n in range(6))  # offsets in Scratch.lanes


@step
def prepare(
    block: Points, table: Table, coded: ByteTable, frame: Frame, scratch: Scratch, due: int, in_bytes: bool
) -> None:
    lanes, batch = scratch.lanes, len(scratch.rows)
    for first in range(0, due, batch):
        rows = min(batch, due - first)
        for row in range(rows):
            coming = item(scratch.due, min(first + row + batch, due - 1))
            _read_row(block, table, frame, scratch, item(scratch.due, first + row), row, coming)
        store(
            lanes,
            _UPPER,
            sqrt(multiply_add(total_of_tile(_partial(scratch, _GAP2)), f32(1) + table.margin, FLOOR2)) * UP,
        )
        for row in range(rows):
            slot = item(scratch.due, first + row)
            own, scratch.own[slot] = item(block.labels, slot), NO_CLUSTER
            if own != NO_CLUSTER:  # going into the frame moves x and c by at most 2**-24 of their lengths
                block.upper[slot] = item(lanes, _UPPER + row) + item(table.lengths, own) * f32(2**-22)
                scratch.own[slot] = item(table.position, own)
        if in_bytes:
            _encode_rows(block, coded, scratch, first, rows)


@inlined
def _partial(scratch: Scratch, part: int) -> Vector:
    """A tile with one row's partial results in each lane."""
    return columns(scratch.partial, 0, _ROWS, part * REGISTER, REGISTER)


@inlined
def _read_row(block: Points, table: Table, frame: Frame, scratch: Scratch, slot: int, row: int, ahead: int) -> None:
    """Put a row into the frame, and measure it and its gap from its own center."""
    width, padded = block.values.shape[1], table.framed.shape[1]
    center = max(item(block.labels, slot), 0) * padded
    gap2 = squares = highest = splat(f32(0), REGISTER)
    longest2 = f32(0)
    for chunk in range(0, width, CHUNK):
        chunk2 = splat(f32(0), REGISTER)
        for column in range(chunk, min(chunk + CHUNK, width), REGISTER):
            prefetch(block.values, ahead * width + column)
            x = framed_columns(block.values, slot, column, frame)
            store(scratch.rows, row * padded + column, x)
            gap = x - load(table.framed, center + column, REGISTER)
            gap2, chunk2, highest = (
                multiply_add(gap, gap, gap2),
                multiply_add(x, x, chunk2),
                greater(absolute(x), highest),
            )
        squares = squares + chunk2
        if not HAS_VNNI:
            longest2 = max(longest2, total(chunk2))
    store(scratch.partial, (_GAP2 * REGISTER + row) * REGISTER, gap2)
    store(scratch.partial, (_SQUARES * REGISTER + row) * REGISTER, squares)
    store(scratch.partial, (_HIGHEST * REGISTER + row) * REGISTER, highest)
    scratch.lanes[_LONGEST2 + row] = longest2


@inlined
def _encode_rows(block: Points, coded: ByteTable, scratch: Scratch, first: int, rows: int) -> None:
    lanes, codes, width = scratch.lanes, scratch.codes, block.values.shape[1]
    steps = byte_step(greatest_of_tile(_partial(scratch, _HIGHEST)), load(lanes, _LONGEST2, REGISTER), ROW_PEAK)
    store(lanes, _STEP, steps)
    store(lanes, _INVERSE, splat(f32(1), REGISTER) / steps)
    for row in range(rows):
        slot, scale = item(scratch.due, first + row), (item(lanes, _STEP + row), item(lanes, _INVERSE + row))
        if item(scratch.lowest, slot) <= item(block.upper, slot):  # still due
            lost2 = write_bytes(scratch.rows[row], width, scale, ROW_ZERO, codes[slot])
            store(scratch.partial, (_LOST2 * REGISTER + row) * REGISTER, lost2)
    norm2, lost = total_of_tile(_partial(scratch, _SQUARES)), sqrt(total_of_tile(_partial(scratch, _LOST2)))
    store(lanes, _NORM2, norm2)
    # x.c - coded x . coded c = lost x . c + coded x . lost c, here in units of the center's step
    store(lanes, _ERROR, multiply_add(sqrt(norm2) + lost, coded.limits[1], lost * coded.limits[0]))
    for row in range(rows):
        facts = (item(scratch.due, first + row) + 1) * codes.shape[1] - FACTS
        store(codes, facts + NORM2, load(lanes, _NORM2 + row, 1))
        store(codes, facts + STEP, load(lanes, _STEP + row, 1))
        store(codes, facts + ERROR, load(lanes, _ERROR + row, 1))
