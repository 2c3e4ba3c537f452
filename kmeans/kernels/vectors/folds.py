"""Primitives that combine or reorder lanes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from peermeans.kmeans.kernels.cpu import REGISTER
from peermeans.kmeans.kernels.vectors.core import I16, I32, I64, Code, Typed, VectorType, choose, emits, primitive, x86


@primitive
def lane_bits(_: Any, mask: Any) -> Typed:
    """An integer with one bit for each true lane."""
    packed = ir.IntType(mask.lanes)
    return emits(types.int64(mask), lambda code, value: code.build.zext(code.build.bitcast(value, packed), I64))


@primitive
def count_bits(_: Any, number: Any) -> Typed:
    return emits(types.int64(types.int64), lambda code, value: code.build.ctpop(value))


@primitive
def lowest_bit(_: Any, number: Any) -> Typed:
    return emits(types.int64(types.int64), lambda code, value: code.build.cttz(value, ir.IntType(1)(1)))


@primitive
def permute(_: Any, x: Any, indices: Any) -> Typed:
    """In each lane, the word of the register x that the low bits of the index name."""
    names = {8: "avx2.permd", 16: "avx512.permvar.si.512"}

    def emit(code: Code, words: Any, chosen: Any) -> Any:
        return code.join([x86(code, names, words.type, words, part) for part in code.registers(chosen)])

    return emits(indices(x, indices), emit)


@primitive
def set_bits(_: Any, bits: Any) -> Typed:
    """A register that starts with the numbers of the set bits, of which there are at most REGISTER."""
    vector = VectorType(types.int32, REGISTER)

    def emit(code: Code, number: Any) -> Any:
        if REGISTER == 16:
            mask = code.build.bitcast(code.build.trunc(number, I16), ir.VectorType(ir.IntType(1), 16))
            lanes = vector.llvm(list(range(16)))
            return code.call("llvm.x86.avx512.mask.compress.v16i32", vector.llvm, lanes, lanes, mask)
        lists = [sorted(range(REGISTER), key=lambda bit: not each >> bit & 1) for each in range(1 << REGISTER)]
        table = code.context.make_constant_array(code.build, kind := types.int32[:, ::1], np.array(lists, np.int32))
        return code.load(kind, table, code.build.mul(number, I64(REGISTER)), vector.llvm)

    return emits(vector(types.int64), emit)


def _fold(code: Code, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := value.type.count // 2) >= 1:
        value = combine(code.pick(range(half), value), code.pick(range(half, 2 * half), value))
    return code.build.extract_element(value, I32(0))


@primitive
def total(_: Any, x: Any) -> Typed:
    """The sum of the lanes: the upper half is added to the lower until one lane is left."""
    add = "fadd" if isinstance(x.element, types.Float) else "add"
    return emits(x.element(x), lambda code, value: _fold(code, value, getattr(code.build, add)))


@primitive
def total_in_pairs(_: Any, x: Any) -> Typed:
    """The sum of eight lanes as ((0 + 1) + (2 + 3)) + ((4 + 5) + (6 + 7))."""
    order = 0, 4, 2, 6, 1, 5, 3, 7
    return emits(x.element(x), lambda code, value: _fold(code, code.pick(order, value), code.build.fadd))


@primitive
def greatest(_: Any, x: Any) -> Typed:
    return emits(x.element(x), lambda code, value: _fold(code, value, lambda a, b: choose(code, ">", a, b)))


def _fold_tile(tile: VectorType, combine: Callable[[Code, Any, Any], Any]) -> Typed:
    def emit(code: Code, value: Any) -> Any:
        vectors = code.vectors(value, tile, tile)
        while len(vectors) > 1:
            vectors = [combine(code, a, b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        return vectors[0]

    return emits(VectorType(tile.element, tile.lanes)(tile), emit)


@primitive
def total_of_tile(_: Any, tile: Any) -> Typed:
    return _fold_tile(tile, lambda code, a, b: code.build.fadd(a, b))


@primitive
def greatest_of_tile(_: Any, tile: Any) -> Typed:
    return _fold_tile(tile, lambda code, a, b: choose(code, ">", a, b))
