"""Primitives that work lane by lane."""

from typing import Any

from llvmlite import ir
from numba import types

from peermeans.kmeans.kernels.vectors.core import Code, Typed, VectorType, choose, emits, lanewise, primitive, suffix


@primitive
def splat(_: Any, value: Any, lanes: Any) -> Typed:
    vector = VectorType(types.unliteral(value), lanes.literal_value)
    return emits(vector(vector.element, lanes), lambda code, x, _: code.repeat(x, vector.lanes))


def _llvm_function(name: str, *kinds: Any) -> Typed:
    result = max((kind for kind in kinds if isinstance(kind, VectorType)), key=lambda kind: kind.count)
    return lanewise(result, kinds, lambda code, *xs: code.call(f"llvm.{name}.{suffix(result)}", result.llvm, *xs))


@primitive
def multiply_add(_: Any, x: Any, y: Any, z: Any) -> Typed:
    """x * y + z, rounded once or twice as suits the CPU: for filters only."""
    return _llvm_function("fmuladd", x, y, z)


@primitive
def fma(_: Any, x: Any, y: Any, z: Any) -> Typed:
    """x * y + z, rounded once on every CPU."""
    return _llvm_function("fma", x, y, z)


@primitive
def sqrt(_: Any, x: Any) -> Typed:
    return _llvm_function("sqrt", x)


@primitive
def absolute(_: Any, x: Any) -> Typed:
    return _llvm_function("fabs", x)


@primitive
def lesser(_: Any, x: Any, y: Any) -> Typed:
    """The lesser in each lane; y where x is NaN."""
    return lanewise(x, (x, y), lambda code, a, b: choose(code, "<", a, b))


@primitive
def greater(_: Any, x: Any, y: Any) -> Typed:
    """The greater in each lane; y where x is NaN."""
    return lanewise(x, (x, y), lambda code, a, b: choose(code, ">", a, b))


@primitive
def where(_: Any, mask: Any, x: Any, y: Any) -> Typed:
    return lanewise(y, (mask, x, y), lambda code, chosen, a, b: code.build.select(chosen, a, b))


def _retyped(x: Any, kind: Any, how: str) -> Typed:
    result = x.of(kind.instance_type)

    def emit(code: Code, value: Any, _: Any) -> Any:
        return code.tile([getattr(code.build, how)(vector, result.llvm) for vector in code.vectors(value, x, x)])

    return emits(result(x, kind), emit)


@primitive
def convert(_: Any, x: Any, kind: Any) -> Typed:
    """Floats or integers as floats of another type, or integers as integers of another width."""
    wider = kind.instance_type.bitwidth > x.element.bitwidth
    if isinstance(x.element, types.Float):
        return _retyped(x, kind, "fpext" if wider else "fptrunc")
    return _retyped(x, kind, "sitofp" if isinstance(kind.instance_type, types.Float) else "sext" if wider else "trunc")


@primitive
def bits_as(_: Any, x: Any, kind: Any) -> Typed:
    return _retyped(x, kind, "bitcast")


@primitive
def without_lowest_bit(_: Any, x: Any) -> Typed:
    """Floats with the lowest set bit of their representation cleared."""
    integers = ir.VectorType(ir.IntType(x.element.bitwidth), x.lanes)

    def emit(code: Code, value: Any) -> Any:
        bits = code.build.bitcast(value, integers)
        return code.build.bitcast(code.build.and_(bits, code.build.sub(bits, integers([1] * x.lanes))), x.llvm)

    return lanewise(x, (x,), emit)


@primitive
def two_least(_: Any, least: Any, second: Any, tile: Any) -> Typed:
    """In each lane, the two least of `least`, `second` and the tile's vectors."""

    def emit(code: Code, low: Any, high: Any, values: Any) -> Any:
        for vector in code.vectors(values, tile, tile):
            low, high = choose(code, "<", low, vector), choose(code, "<", high, choose(code, ">", low, vector))
        return code.tile([low, high])

    return emits(types.UniTuple(least, 2)(least, second, tile), emit)
