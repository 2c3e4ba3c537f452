"""Between arrays and vectors."""

from typing import Any

from llvmlite import ir
from numba import types

from peermeans.kmeans.kernels.cpu import REGISTER
from peermeans.kmeans.kernels.vectors.core import I8, I32, I64, Code, Typed, VectorType, emits, primitive, suffix


@primitive
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Typed:
    vector = VectorType(array.dtype, lanes.literal_value)
    return emits(vector(array, types.int64, lanes), lambda code, a, at, _: code.load(array, a, at, vector.llvm))


@primitive
def load_up_to(_: Any, array: Any, offset: Any, count: Any, lanes: Any) -> Typed:
    """Like `load`, but memory past `count` elements is not touched, and those lanes are 0."""
    vector = VectorType(array.dtype, lanes.literal_value)

    def emit(code: Code, values: Any, at: Any, wanted: Any, _: Any) -> Any:
        build, place = code.build, code.address(array, values, at, vector.llvm)
        with build.if_else(build.icmp_signed(">=", wanted, I64(vector.lanes)), likely=True) as (whole, part):
            with whole:
                full = build.load(place, align=1), build.block
            with part:
                numbers = ir.VectorType(I32, vector.lanes)(list(range(vector.lanes)))
                mask = build.icmp_signed("<", numbers, code.repeat(build.trunc(wanted, I32), vector.lanes))
                name = f"llvm.masked.load.{suffix(vector)}.p0"
                masked = code.call(name, vector.llvm, place, I32(1), mask, vector.llvm(None)), build.block
        result = build.phi(vector.llvm)
        result.add_incoming(*full)
        result.add_incoming(*masked)
        return result

    return emits(vector(array, types.int64, types.int64, lanes), emit)


@primitive
def store(_: Any, array: Any, offset: Any, vector: Any) -> Typed:
    """Write a vector's bytes, whatever the array's type."""

    def emit(code: Code, values: Any, at: Any, stored: Any) -> None:
        code.build.store(stored, code.address(array, values, at, vector.llvm), align=1)

    return emits(types.none(array, types.int64, vector), emit)


@primitive
def load_tile(_: Any, array: Any, offset: Any, stride: Any, lanes: Any, count: Any) -> Typed:
    tile = VectorType(array.dtype, lanes.literal_value, count.literal_value)

    def emit(code: Code, values: Any, at: Any, step: Any, *_: Any) -> Any:
        places = [code.build.add(at, code.build.mul(step, I64(j))) for j in range(tile.count)]
        return code.tile([code.load(array, values, place, tile.llvm) for place in places])

    return emits(tile(array, types.int64, types.int64, lanes, count), emit)


@primitive
def store_tile(_: Any, array: Any, offset: Any, stride: Any, tile: Any) -> Typed:
    def emit(code: Code, values: Any, at: Any, step: Any, stored: Any) -> None:
        for vector in code.vectors(stored, tile, tile):
            code.build.store(vector, code.address(array, values, at, tile.llvm), align=1)
            at = code.build.add(at, step)

    return emits(types.none(array, types.int64, types.int64, tile), emit)


@primitive
def splat_tile(_: Any, array: Any, offset: Any, lanes: Any, count: Any) -> Typed:
    """A tile whose vector j has array[offset + j] in all lanes."""
    tile = VectorType(array.dtype, lanes.literal_value, count.literal_value)

    def emit(code: Code, values: Any, at: Any, *_: Any) -> Any:
        items = [code.load(array, values, code.build.add(at, I64(j))) for j in range(tile.count)]
        return code.tile([code.repeat(value, tile.lanes) for value in items])

    return emits(tile(array, types.int64, lanes, count), emit)


@primitive
def item(_: Any, array: Any, offset: Any) -> Typed:
    """One element, without Numba's test for a negative index."""
    return emits(array.dtype(array, types.int64), lambda code, values, at: code.load(array, values, at))


@primitive
def gather(_: Any, array: Any, offset: Any, indices: Any, at: Any, lanes: Any) -> Typed:
    """array[offset + indices[at + lane]] in each lane."""
    vector = VectorType(array.dtype, lanes.literal_value)

    def emit(code: Code, values: Any, base: Any, listed: Any, first: Any, _: Any) -> Any:
        result = vector.llvm(ir.Undefined)
        for lane in range(vector.lanes):
            place = code.build.add(base, code.listed(indices, listed, first, lane))
            result = code.build.insert_element(result, code.load(array, values, place), I32(lane))
        return result

    return emits(vector(array, types.int64, indices, types.int64, lanes), emit)


@primitive
def columns(_: Any, table: Any, column: Any, rows: Any, at: Any, count: Any) -> Typed:
    """`count` neighboring columns of the rows listed from rows[at] on: a tile with one row in each lane."""
    width = count.literal_value
    tile, piece = VectorType(table.dtype, REGISTER, width), VectorType(table.dtype, width)

    def emit(code: Code, values: Any, start: Any, listed: Any, first: Any, _: Any) -> Any:
        build = code.build
        stride = build.extract_value(code.context.make_array(table)(code.context, build, values).shape, 1)
        starts = [build.mul(code.listed(rows, listed, first, lane), stride) for lane in range(REGISTER)]
        pieces = [code.load(table, values, build.add(row, start), piece.llvm) for row in starts]
        vectors = [code.join(pieces[i::width]) for i in range(width)]
        for bit in (1 << n for n in range(width.bit_length() - 1)):  # trade one bit of lane and vector number
            low = [lane - bit + REGISTER if lane & bit else lane for lane in range(REGISTER)]
            for i in (i for i in range(width) if not i & bit):
                pair = vectors[i], vectors[i + bit]
                vectors[i], vectors[i + bit] = code.pick(low, *pair), code.pick([n + bit for n in low], *pair)
        return code.tile(vectors)

    return emits(tile(table, types.int64, rows, types.int64, count), emit)


@primitive
def per_line(_: Any, array: Any) -> Typed:
    """How many of the array's elements fill a cache line: a constant, unlike a division by `itemsize`."""
    return emits(types.int64(array), lambda *_: I64(512 // array.dtype.bitwidth))


@primitive
def prefetch(_: Any, array: Any, offset: Any) -> Typed:
    def emit(code: Code, values: Any, at: Any) -> None:
        code.call("llvm.prefetch.p0", ir.VoidType(), code.address(array, values, at, I8), I32(0), I32(3), I32(1))

    return emits(types.none(array, types.int64), emit)
