"""Vector values for Numba: the only LLVM in the project.

A vector has the usual operators, lane by lane. A *tile* is a few vectors that are worked on as one value, so that
they stay in registers. A scalar operand stands for all lanes, and a vector for all of a tile's vectors. Offsets
count elements from the start of a contiguous array. LLVM maps any number of lanes onto the CPU's registers.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from peermeans.kmeans.kernels.cpu import HAS_VNNI, REGISTER

Vector: TypeAlias = Any  # a value that exists in compiled code only
_Typed: TypeAlias = tuple[Any, Callable[..., Any]]

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, lanes: int, count: int = 1) -> None:
        self.element, self.lanes, self.count = element, lanes, count
        super().__init__(f"{element}x{lanes}x{count}")

    def of(self, element: Any) -> "_VectorType":
        return _VectorType(element, self.lanes, self.count)

    @property
    def llvm(self) -> Any:
        """The type of one vector."""
        if isinstance(self.element, types.Float):
            return ir.VectorType(ir.FloatType() if self.element.bitwidth == 32 else ir.DoubleType(), self.lanes)
        return ir.VectorType(ir.IntType(getattr(self.element, "bitwidth", 1)), self.lanes)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.llvm if vector.count == 1 else ir.ArrayType(vector.llvm, vector.count))


class _Code:
    """Numba's context and LLVM's builder, with the few patterns that all primitives share."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.build = context, builder

    def address(self, kind: Any, array: Any, offset: Any, pointee: Any = None) -> Any:
        place = self.build.gep(self.context.make_array(kind)(self.context, self.build, array).data, [offset])
        return place if pointee is None else self.build.bitcast(place, pointee.as_pointer())

    def load(self, kind: Any, array: Any, offset: Any, pointee: Any = None) -> Any:
        return self.build.load(self.address(kind, array, offset, pointee), align=1)

    def listed(self, kind: Any, indices: Any, at: Any, lane: int) -> Any:
        return self.build.sext(self.load(kind, indices, self.build.add(at, _I64(lane))), _I64)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.build.call(cgutils.get_or_insert_function(self.build.module, signature, name), arguments)

    def pick(self, lanes: Iterable[int], first: Any, second: Any = None) -> Any:
        chosen = list(lanes)
        return self.build.shuffle_vector(first, second or first, ir.VectorType(_I32, len(chosen))(chosen))

    def repeat(self, value: Any, lanes: int) -> Any:
        return self.pick([0] * lanes, self.build.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0)))

    def vectors(self, value: Any, kind: Any, like: _VectorType) -> list[Any]:
        """An operand as one vector for each of `like`'s."""
        if not isinstance(kind, _VectorType):
            value = self.repeat(self.context.cast(self.build, value, kind, like.element), like.lanes)
        elif kind.count > 1:
            return list(cgutils.unpack_tuple(self.build, value, kind.count))
        return [value] * like.count

    def tile(self, vectors: list[Any]) -> Any:
        return vectors[0] if len(vectors) == 1 else cgutils.pack_array(self.build, vectors)

    def join(self, parts: list[Any]) -> Any:
        while len(parts) > 1:
            parts = [self.pick(range(2 * a.type.count), a, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    def registers(self, vector: Any) -> list[Any]:
        return [self.pick(range(start, start + REGISTER), vector) for start in range(0, vector.type.count, REGISTER)]


def _primitive(define: Callable[..., _Typed]) -> Callable[..., Any]:
    """`define` takes a typing context and the arguments' types, and returns `_emits(...)`."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(define))


def _emits(signature: Any, emit: Callable[..., Any]) -> _Typed:
    return signature, lambda context, builder, _, arguments: emit(_Code(context, builder), *arguments)


def _suffix(vector: _VectorType) -> str:
    return f"v{vector.lanes}{'f' if isinstance(vector.element, types.Float) else 'i'}{vector.element.bitwidth}"


def _lanewise(result: _VectorType, kinds: tuple[Any, ...], emit: Callable[..., Any], like: Any = None) -> _Typed:
    """Apply `emit` to each vector of the operands. Scalars take the element type of `like`, or of the result."""

    def each(code: _Code, *values: Any) -> Any:
        operands = [code.vectors(value, kind, like or result) for value, kind in zip(values, kinds, strict=False)]
        return code.tile([emit(code, *vectors) for vectors in zip(*operands, strict=True)])

    return _emits(result(*kinds), each)


def _define_operator(function: Any, on_floats: str, on_integers: str) -> None:
    compares = on_floats in ("<", "<=", ">", "==")

    def typed(left: _VectorType, right: Any) -> _Typed:
        def emit(code: _Code, x: Any, y: Any) -> Any:
            floating = isinstance(left.element, types.Float)
            if compares:
                return (code.build.fcmp_ordered if floating else code.build.icmp_signed)(on_floats, x, y)
            return getattr(code.build, on_floats if floating else on_integers)(x, y)

        return _lanewise(left.of(types.boolean) if compares else left, (left, right), emit, like=left)

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, _: Any) -> Any:
            return typed(*arguments)[0] if isinstance(arguments[0], _VectorType) else None

    @lower_builtin(function, _VectorType, types.Any)  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return typed(*signature.args)[1](context, builder, signature, arguments)


for _operator in (
    (operator.add, "fadd", "add"),
    (operator.sub, "fsub", "sub"),
    (operator.mul, "fmul", "mul"),
    (operator.truediv, "fdiv", "sdiv"),
    (operator.and_, "and_", "and_"),
    (operator.or_, "or_", "or_"),
    (operator.lshift, "shl", "shl"),
    (operator.rshift, "ashr", "ashr"),
    (operator.lt, "<", "<"),
    (operator.le, "<=", "<="),
    (operator.gt, ">", ">"),
    (operator.eq, "==", "=="),
):
    _define_operator(*_operator)


# Memory


@_primitive
def load(_: Any, array: Any, offset: Any, lanes: Any) -> _Typed:
    vector = _VectorType(array.dtype, lanes.literal_value)
    return _emits(vector(array, types.int64, lanes), lambda code, a, at, _: code.load(array, a, at, vector.llvm))


@_primitive
def load_up_to(_: Any, array: Any, offset: Any, count: Any, lanes: Any) -> _Typed:
    """Like `load`, but memory past `count` elements is not touched, and those lanes are 0."""
    vector = _VectorType(array.dtype, lanes.literal_value)

    def emit(code: _Code, values: Any, at: Any, wanted: Any, _: Any) -> Any:
        build, place = code.build, code.address(array, values, at, vector.llvm)
        with build.if_else(build.icmp_signed(">=", wanted, _I64(vector.lanes)), likely=True) as (whole, part):
            with whole:
                full = build.load(place, align=1), build.block
            with part:
                numbers = ir.VectorType(_I32, vector.lanes)(list(range(vector.lanes)))
                mask = build.icmp_signed("<", numbers, code.repeat(build.trunc(wanted, _I32), vector.lanes))
                name = f"llvm.masked.load.{_suffix(vector)}.p0"
                masked = code.call(name, vector.llvm, place, _I32(1), mask, vector.llvm(None)), build.block
        result = build.phi(vector.llvm)
        result.add_incoming(*full)
        result.add_incoming(*masked)
        return result

    return _emits(vector(array, types.int64, types.int64, lanes), emit)


@_primitive
def store(_: Any, array: Any, offset: Any, vector: Any) -> _Typed:
    """Write a vector's bytes, whatever the array's type."""

    def emit(code: _Code, values: Any, at: Any, stored: Any) -> None:
        code.build.store(stored, code.address(array, values, at, vector.llvm), align=1)

    return _emits(types.none(array, types.int64, vector), emit)


@_primitive
def load_tile(_: Any, array: Any, offset: Any, stride: Any, lanes: Any, count: Any) -> _Typed:
    tile = _VectorType(array.dtype, lanes.literal_value, count.literal_value)

    def emit(code: _Code, values: Any, at: Any, step: Any, *_: Any) -> Any:
        places = [code.build.add(at, code.build.mul(step, _I64(j))) for j in range(tile.count)]
        return code.tile([code.load(array, values, place, tile.llvm) for place in places])

    return _emits(tile(array, types.int64, types.int64, lanes, count), emit)


@_primitive
def store_tile(_: Any, array: Any, offset: Any, stride: Any, tile: Any) -> _Typed:
    def emit(code: _Code, values: Any, at: Any, step: Any, stored: Any) -> None:
        for vector in code.vectors(stored, tile, tile):
            code.build.store(vector, code.address(array, values, at, tile.llvm), align=1)
            at = code.build.add(at, step)

    return _emits(types.none(array, types.int64, types.int64, tile), emit)


@_primitive
def splat_tile(_: Any, array: Any, offset: Any, lanes: Any, count: Any) -> _Typed:
    """A tile whose vector j has array[offset + j] in all lanes."""
    tile = _VectorType(array.dtype, lanes.literal_value, count.literal_value)

    def emit(code: _Code, values: Any, at: Any, *_: Any) -> Any:
        items = [code.load(array, values, code.build.add(at, _I64(j))) for j in range(tile.count)]
        return code.tile([code.repeat(value, tile.lanes) for value in items])

    return _emits(tile(array, types.int64, lanes, count), emit)


@_primitive
def item(_: Any, array: Any, offset: Any) -> _Typed:
    """One element, without Numba's test for a negative index."""
    return _emits(array.dtype(array, types.int64), lambda code, values, at: code.load(array, values, at))


@_primitive
def gather(_: Any, array: Any, offset: Any, indices: Any, at: Any, lanes: Any) -> _Typed:
    """array[offset + indices[at + lane]] in each lane."""
    vector = _VectorType(array.dtype, lanes.literal_value)

    def emit(code: _Code, values: Any, base: Any, listed: Any, first: Any, _: Any) -> Any:
        result = vector.llvm(ir.Undefined)
        for lane in range(vector.lanes):
            place = code.build.add(base, code.listed(indices, listed, first, lane))
            result = code.build.insert_element(result, code.load(array, values, place), _I32(lane))
        return result

    return _emits(vector(array, types.int64, indices, types.int64, lanes), emit)


@_primitive
def columns(_: Any, table: Any, column: Any, rows: Any, at: Any, count: Any) -> _Typed:
    """`count` neighboring columns of the rows listed from rows[at] on: a tile with one row in each lane."""
    width = count.literal_value
    tile, piece = _VectorType(table.dtype, REGISTER, width), _VectorType(table.dtype, width)

    def emit(code: _Code, values: Any, start: Any, listed: Any, first: Any, _: Any) -> Any:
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

    return _emits(tile(table, types.int64, rows, types.int64, count), emit)


@_primitive
def per_line(_: Any, array: Any) -> _Typed:
    """How many of the array's elements fill a cache line: a constant, unlike a division by `itemsize`."""
    return _emits(types.int64(array), lambda *_: _I64(512 // array.dtype.bitwidth))


@_primitive
def prefetch(_: Any, array: Any, offset: Any) -> _Typed:
    def emit(code: _Code, values: Any, at: Any) -> None:
        code.call("llvm.prefetch.p0", ir.VoidType(), code.address(array, values, at, _I8), _I32(0), _I32(3), _I32(1))

    return _emits(types.none(array, types.int64), emit)


# Lane by lane


@_primitive
def splat(_: Any, value: Any, lanes: Any) -> _Typed:
    vector = _VectorType(types.unliteral(value), lanes.literal_value)
    return _emits(vector(vector.element, lanes), lambda code, x, _: code.repeat(x, vector.lanes))


def _llvm_function(name: str, *kinds: Any) -> _Typed:
    result = max((kind for kind in kinds if isinstance(kind, _VectorType)), key=lambda kind: kind.count)
    return _lanewise(result, kinds, lambda code, *xs: code.call(f"llvm.{name}.{_suffix(result)}", result.llvm, *xs))


@_primitive
def multiply_add(_: Any, x: Any, y: Any, z: Any) -> _Typed:
    """x * y + z, rounded once or twice as suits the CPU: for filters only."""
    return _llvm_function("fmuladd", x, y, z)


@_primitive
def fma(_: Any, x: Any, y: Any, z: Any) -> _Typed:
    """x * y + z, rounded once on every CPU."""
    return _llvm_function("fma", x, y, z)


@_primitive
def sqrt(_: Any, x: Any) -> _Typed:
    return _llvm_function("sqrt", x)


@_primitive
def absolute(_: Any, x: Any) -> _Typed:
    return _llvm_function("fabs", x)


def _choose(code: _Code, comparison: str, x: Any, y: Any) -> Any:
    compare = code.build.icmp_signed if isinstance(x.type.element, ir.IntType) else code.build.fcmp_ordered
    return code.build.select(compare(comparison, x, y), x, y)


@_primitive
def lesser(_: Any, x: Any, y: Any) -> _Typed:
    """The lesser in each lane; y where x is NaN."""
    return _lanewise(x, (x, y), lambda code, a, b: _choose(code, "<", a, b))


@_primitive
def greater(_: Any, x: Any, y: Any) -> _Typed:
    """The greater in each lane; y where x is NaN."""
    return _lanewise(x, (x, y), lambda code, a, b: _choose(code, ">", a, b))


@_primitive
def where(_: Any, mask: Any, x: Any, y: Any) -> _Typed:
    return _lanewise(y, (mask, x, y), lambda code, chosen, a, b: code.build.select(chosen, a, b))


def _retyped(x: Any, kind: Any, how: str) -> _Typed:
    result = x.of(kind.instance_type)

    def emit(code: _Code, value: Any, _: Any) -> Any:
        return code.tile([getattr(code.build, how)(vector, result.llvm) for vector in code.vectors(value, x, x)])

    return _emits(result(x, kind), emit)


@_primitive
def convert(_: Any, x: Any, kind: Any) -> _Typed:
    """Floats or integers as floats of another type, or integers as integers of another width."""
    wider = kind.instance_type.bitwidth > x.element.bitwidth
    if isinstance(x.element, types.Float):
        return _retyped(x, kind, "fpext" if wider else "fptrunc")
    return _retyped(x, kind, "sitofp" if isinstance(kind.instance_type, types.Float) else "sext" if wider else "trunc")


@_primitive
def bits_as(_: Any, x: Any, kind: Any) -> _Typed:
    return _retyped(x, kind, "bitcast")


@_primitive
def without_lowest_bit(_: Any, x: Any) -> _Typed:
    """Floats with the lowest set bit of their representation cleared."""
    integers = ir.VectorType(ir.IntType(x.element.bitwidth), x.lanes)

    def emit(code: _Code, value: Any) -> Any:
        bits = code.build.bitcast(value, integers)
        return code.build.bitcast(code.build.and_(bits, code.build.sub(bits, integers([1] * x.lanes))), x.llvm)

    return _lanewise(x, (x,), emit)


@_primitive
def two_least(_: Any, least: Any, second: Any, tile: Any) -> _Typed:
    """In each lane, the two least of `least`, `second` and the tile's vectors."""

    def emit(code: _Code, low: Any, high: Any, values: Any) -> Any:
        for vector in code.vectors(values, tile, tile):
            low, high = _choose(code, "<", low, vector), _choose(code, "<", high, _choose(code, ">", low, vector))
        return code.tile([low, high])

    return _emits(types.UniTuple(least, 2)(least, second, tile), emit)


# Across lanes


@_primitive
def lane_bits(_: Any, mask: Any) -> _Typed:
    """An integer with one bit for each true lane."""
    packed = ir.IntType(mask.lanes)
    return _emits(types.int64(mask), lambda code, value: code.build.zext(code.build.bitcast(value, packed), _I64))


@_primitive
def count_bits(_: Any, number: Any) -> _Typed:
    return _emits(types.int64(types.int64), lambda code, value: code.build.ctpop(value))


@_primitive
def lowest_bit(_: Any, number: Any) -> _Typed:
    return _emits(types.int64(types.int64), lambda code, value: code.build.cttz(value, ir.IntType(1)(1)))


@_primitive
def permute(_: Any, x: Any, indices: Any) -> _Typed:
    """In each lane, the word of the register x that the low bits of the index name."""
    names = {8: "avx2.permd", 16: "avx512.permvar.si.512"}

    def emit(code: _Code, words: Any, chosen: Any) -> Any:
        return code.join([_x86(code, names, words.type, words, part) for part in code.registers(chosen)])

    return _emits(indices(x, indices), emit)


@_primitive
def set_bits(_: Any, bits: Any) -> _Typed:
    """A register that starts with the numbers of the set bits, of which there are at most REGISTER."""
    vector = _VectorType(types.int32, REGISTER)

    def emit(code: _Code, number: Any) -> Any:
        if REGISTER == 16:
            mask = code.build.bitcast(code.build.trunc(number, _I16), ir.VectorType(ir.IntType(1), 16))
            lanes = vector.llvm(list(range(16)))
            return code.call("llvm.x86.avx512.mask.compress.v16i32", vector.llvm, lanes, lanes, mask)
        lists = [sorted(range(REGISTER), key=lambda bit: not each >> bit & 1) for each in range(1 << REGISTER)]
        table = code.context.make_constant_array(code.build, kind := types.int32[:, ::1], np.array(lists, np.int32))
        return code.load(kind, table, code.build.mul(number, _I64(REGISTER)), vector.llvm)

    return _emits(vector(types.int64), emit)


def _fold(code: _Code, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := value.type.count // 2) >= 1:
        value = combine(code.pick(range(half), value), code.pick(range(half, 2 * half), value))
    return code.build.extract_element(value, _I32(0))


@_primitive
def total(_: Any, x: Any) -> _Typed:
    """The sum of the lanes: the upper half is added to the lower until one lane is left."""
    add = "fadd" if isinstance(x.element, types.Float) else "add"
    return _emits(x.element(x), lambda code, value: _fold(code, value, getattr(code.build, add)))


@_primitive
def total_in_pairs(_: Any, x: Any) -> _Typed:
    """The sum of eight lanes as ((0 + 1) + (2 + 3)) + ((4 + 5) + (6 + 7))."""
    order = 0, 4, 2, 6, 1, 5, 3, 7
    return _emits(x.element(x), lambda code, value: _fold(code, code.pick(order, value), code.build.fadd))


@_primitive
def greatest(_: Any, x: Any) -> _Typed:
    return _emits(x.element(x), lambda code, value: _fold(code, value, lambda a, b: _choose(code, ">", a, b)))


def _fold_tile(tile: _VectorType, combine: Callable[[_Code, Any, Any], Any]) -> _Typed:
    def emit(code: _Code, value: Any) -> Any:
        vectors = code.vectors(value, tile, tile)
        while len(vectors) > 1:
            vectors = [combine(code, a, b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        return vectors[0]

    return _emits(_VectorType(tile.element, tile.lanes)(tile), emit)


@_primitive
def total_of_tile(_: Any, tile: Any) -> _Typed:
    return _fold_tile(tile, lambda code, a, b: code.build.fadd(a, b))


@_primitive
def greatest_of_tile(_: Any, tile: Any) -> _Typed:
    return _fold_tile(tile, lambda code, a, b: _choose(code, ">", a, b))


# Bytes, four to a word


def _by_register(code: _Code, instruction: Callable[..., Any], *vectors: Any) -> Any:
    return code.join([instruction(code, *parts) for parts in zip(*map(code.registers, vectors), strict=True)])


def _x86(code: _Code, names: dict[int, str], result: Any, *operands: Any) -> Any:
    return code.call(f"llvm.x86.{names[REGISTER]}", result, *operands)


def _add_byte_products(code: _Code, sums: Any, unsigned: Any, signed: Any) -> Any:
    octets = [code.build.bitcast(words, ir.VectorType(_I8, 4 * REGISTER)) for words in (unsigned, signed)]
    if HAS_VNNI:
        return _x86(code, {8: "avx512.vpdpbusd.256", 16: "avx512.vpdpbusd.512"}, sums.type, sums, *octets)
    halves = ir.VectorType(_I16, 2 * REGISTER)
    products = _x86(code, {8: "avx2.pmadd.ub.sw", 16: "avx512.pmaddubs.w.512"}, halves, *octets)
    return code.build.bitcast(code.build.add(code.build.bitcast(sums, halves), products), sums.type)


@_primitive
def add_byte_products(_: Any, sums: Any, unsigned: Any, signed: Any) -> _Typed:
    """Add the products of each word's bytes. Without VNNI a word holds two sums of 16 bits, which wrap around."""
    return _lanewise(sums, (sums, unsigned, signed), lambda code, *xs: _by_register(code, _add_byte_products, *xs))


def _whole_sums(code: _Code, words: Any) -> Any:
    halves, names = ir.VectorType(_I16, 2 * REGISTER), {8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}
    return _x86(code, names, words.type, code.build.bitcast(words, halves), halves([1] * halves.count))


@_primitive
def whole_sums(_: Any, sums: Any) -> _Typed:
    """The sums of `add_byte_products` as 32-bit integers."""
    return _lanewise(sums, (sums,), lambda code, words: words if HAS_VNNI else _by_register(code, _whole_sums, words))


def _add_short_products(code: _Code, sums: Any, x: Any, y: Any) -> Any:
    halves = [code.build.bitcast(words, ir.VectorType(_I16, 2 * REGISTER)) for words in (x, y)]
    if HAS_VNNI:
        return _x86(code, {8: "avx512.vpdpwssd.256", 16: "avx512.vpdpwssd.512"}, sums.type, sums, *halves)
    return code.build.add(sums, _x86(code, {8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}, sums.type, *halves))


@_primitive
def add_short_products(_: Any, sums: Any, x: Any, y: Any) -> _Typed:
    """Add the products of each word's two signed halves."""
    return _lanewise(sums, (sums, x, y), lambda code, *xs: _by_register(code, _add_short_products, *xs))
