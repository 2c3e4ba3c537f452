"""The vector type, its operators, and the means of defining a primitive."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from peermeans.kmeans.kernels.cpu import REGISTER

Vector: TypeAlias = Any  # a value that exists in compiled code only
Typed: TypeAlias = tuple[Any, Callable[..., Any]]

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, lanes: int, count: int = 1) -> None:
        self.element, self.lanes, self.count = element, lanes, count
        super().__init__(f"{element}x{lanes}x{count}")

    def of(self, element: Any) -> "VectorType":
        return VectorType(element, self.lanes, self.count)

    @property
    def llvm(self) -> Any:
        """The type of one vector."""
        if isinstance(self.element, types.Float):
            return ir.VectorType(ir.FloatType() if self.element.bitwidth == 32 else ir.DoubleType(), self.lanes)
        return ir.VectorType(ir.IntType(getattr(self.element, "bitwidth", 1)), self.lanes)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm if vector.count == 1 else ir.ArrayType(vector.llvm, vector.count))


class Code:
    """Numba's context and LLVM's builder, with the few patterns that all primitives share."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.build = context, builder

    def address(self, kind: Any, array: Any, offset: Any, pointee: Any = None) -> Any:
        place = self.build.gep(self.context.make_array(kind)(self.context, self.build, array).data, [offset])
        return place if pointee is None else self.build.bitcast(place, pointee.as_pointer())

    def load(self, kind: Any, array: Any, offset: Any, pointee: Any = None) -> Any:
        return self.build.load(self.address(kind, array, offset, pointee), align=1)

    def listed(self, kind: Any, indices: Any, at: Any, lane: int) -> Any:
        return self.build.sext(self.load(kind, indices, self.build.add(at, I64(lane))), I64)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.build.call(cgutils.get_or_insert_function(self.build.module, signature, name), arguments)

    def pick(self, lanes: Iterable[int], first: Any, second: Any = None) -> Any:
        chosen = list(lanes)
        return self.build.shuffle_vector(first, second or first, ir.VectorType(I32, len(chosen))(chosen))

    def repeat(self, value: Any, lanes: int) -> Any:
        return self.pick([0] * lanes, self.build.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0)))

    def vectors(self, value: Any, kind: Any, like: VectorType) -> list[Any]:
        """An operand as one vector for each of `like`'s."""
        if not isinstance(kind, VectorType):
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


def primitive(define: Callable[..., Typed]) -> Callable[..., Any]:
    """`define` takes a typing context and the arguments' types, and returns `emits(...)`."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(define))


def emits(signature: Any, emit: Callable[..., Any]) -> Typed:
    return signature, lambda context, builder, _, arguments: emit(Code(context, builder), *arguments)


def suffix(vector: VectorType) -> str:
    return f"v{vector.lanes}{'f' if isinstance(vector.element, types.Float) else 'i'}{vector.element.bitwidth}"


def lanewise(result: VectorType, kinds: tuple[Any, ...], emit: Callable[..., Any], like: Any = None) -> Typed:
    """Apply `emit` to each vector of the operands. Scalars take the element type of `like`, or of the result."""

    def each(code: Code, *values: Any) -> Any:
        operands = [code.vectors(value, kind, like or result) for value, kind in zip(values, kinds, strict=False)]
        return code.tile([emit(code, *vectors) for vectors in zip(*operands, strict=True)])

    return emits(result(*kinds), each)


def choose(code: Code, comparison: str, x: Any, y: Any) -> Any:
    compare = code.build.icmp_signed if isinstance(x.type.element, ir.IntType) else code.build.fcmp_ordered
    return code.build.select(compare(comparison, x, y), x, y)


def x86(code: Code, names: dict[int, str], result: Any, *operands: Any) -> Any:
    return code.call(f"llvm.x86.{names[REGISTER]}", result, *operands)


def _define_operator(function: Any, on_floats: str, on_integers: str) -> None:
    compares = on_floats in ("<", "<=", ">", "==")

    def typed(left: VectorType, right: Any) -> Typed:
        def emit(code: Code, x: Any, y: Any) -> Any:
            floating = isinstance(left.element, types.Float)
            if compares:
                return (code.build.fcmp_ordered if floating else code.build.icmp_signed)(on_floats, x, y)
            return getattr(code.build, on_floats if floating else on_integers)(x, y)

        return lanewise(left.of(types.boolean) if compares else left, (left, right), emit, like=left)

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, _: Any) -> Any:
            return typed(*arguments)[0] if isinstance(arguments[0], VectorType) else None

    @lower_builtin(function, VectorType, types.Any)  # type: ignore[untyped-decorator]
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
