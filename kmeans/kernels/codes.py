"""Rows and centers as the filters see them: shifted float32, and bytes."""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Ints, Singles, Values
from peermeans.kmeans.kernels.compiler import inlined
from peermeans.kmeans.kernels.cpu import HAS_VNNI, REGISTER
from peermeans.kmeans.kernels.vectors import (
    Vector,
    bits_as,
    convert,
    greater,
    load,
    load_up_to,
    multiply_add,
    splat,
    sqrt,
    store,
)

f32 = np.float32

# Without VNNI, byte products are summed in 16 bits, CHUNK columns at a time. The codes of a chunk are at most
# CHUNK_LENGTH + 4 long after rounding, and 181 * 181 < 2**15, so the true sum fits and wrapping around loses nothing.
# A row's bytes stay below 128 there, because the instruction saturates a pair of products.
MOST_COLUMNS = 1 << 16  # whose byte products fit in 32 bits
CHUNK = MOST_COLUMNS if HAS_VNNI else 64
CHUNK_LENGTH = 177
ROW_PEAK = 127 if HAS_VNNI else 63
ROW_ZERO = ROW_PEAK + 1  # a row's bytes are unsigned
CENTER_PEAK = 127
ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float32's low bits
_LEAST_STEP = 2.0**-60


class Frame(NamedTuple):
    """The filters work on value * scale + shift, which is near 0 for typical rows and squares without overflow."""

    scale: float  # a power of two
    shift: Values  # of the rows' type, padded with zeros


@inlined
def in_frame(values: Vector, shift: Vector, frame: Frame) -> Vector:
    return convert(multiply_add(values, frame.scale, shift), f32)


@inlined
def framed_columns(values: Values, row: int, column: int, frame: Frame) -> Vector:
    """One register of a row's columns, with zeros past its end."""
    width = values.shape[1]
    raw = load_up_to(values, row * width + column, width - column, REGISTER)
    return in_frame(raw, load(frame.shift, column, REGISTER), frame)


@inlined
def byte_step(highest: Vector, longest2: Vector, peak: int) -> Vector:
    """The finest step for rows with this greatest magnitude, and this greatest squared length of a chunk."""
    step = greater(highest * f32(1 / peak), f32(_LEAST_STEP))
    return step if HAS_VNNI else greater(sqrt(longest2) * f32(1 / CHUNK_LENGTH), step)


@inlined
def write_bytes(floats: Singles, width: int, scale: tuple[f32, f32], zero: int, codes: Ints) -> Vector:
    """Write x = step * (byte - zero) + lost, given the step and its inverse. Returns lanes that add up to |lost|^2."""
    (step, inverse), rounder, lost2 = scale, f32(ROUNDER + zero), splat(f32(0), REGISTER)
    for i in range(0, width, REGISTER):
        x = load(floats, i, REGISTER)
        rounded = multiply_add(x, inverse, rounder)
        store(codes, i >> 2, convert(bits_as(rounded, np.int32), np.int8))
        lost = multiply_add(rounded - rounder, -step, x)
        lost2 = multiply_add(lost, lost, lost2)
    return lost2
