"""Products of integers that are packed into words: four bytes, or two halves. They need AVX2."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from peermeans.kmeans.kernels.cpu import HAS_VNNI, REGISTER
from peermeans.kmeans.kernels.vectors.core import I8, I16, Code, Typed, lanewise, primitive, x86


def _by_register(code: Code, instruction: Callable[..., Any], *vectors: Any) -> Any:
    return code.join([instruction(code, *parts) for parts in zip(*map(code.registers, vectors), strict=True)])


def _add_byte_products(code: Code, sums: Any, unsigned: Any, signed: Any) -> Any:
    octets = [code.build.bitcast(words, ir.VectorType(I8, 4 * REGISTER)) for words in (unsigned, signed)]
    if HAS_VNNI:
        return x86(code, {8: "avx512.vpdpbusd.256", 16: "avx512.vpdpbusd.512"}, sums.type, sums, *octets)
    halves = ir.VectorType(I16, 2 * REGISTER)
    products = x86(code, {8: "avx2.pmadd.ub.sw", 16: "avx512.pmaddubs.w.512"}, halves, *octets)
    return code.build.bitcast(code.build.add(code.build.bitcast(sums, halves), products), sums.type)


@primitive
def add_byte_products(_: Any, sums: Any, unsigned: Any, signed: Any) -> Typed:
    """Add the products of each word's bytes. Without VNNI a word holds two sums of 16 bits, which wrap around."""
    return lanewise(sums, (sums, unsigned, signed), lambda code, *xs: _by_register(code, _add_byte_products, *xs))


def _multiply_halves(code: Code, x: Any, y: Any) -> Any:
    """For each word, the sum of the products of its two signed halves."""
    halves = [code.build.bitcast(words, ir.VectorType(I16, 2 * REGISTER)) for words in (x, y)]
    return x86(code, {8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}, x.type, *halves)


def _whole_sums(code: Code, words: Any) -> Any:
    return _multiply_halves(code, words, words.type([0x10001] * REGISTER))


@primitive
def whole_sums(_: Any, sums: Any) -> Typed:
    """The sums of `add_byte_products` as 32-bit integers."""
    return lanewise(sums, (sums,), lambda code, words: words if HAS_VNNI else _by_register(code, _whole_sums, words))


def _add_short_products(code: Code, sums: Any, x: Any, y: Any) -> Any:
    if not HAS_VNNI:
        return code.build.add(sums, _multiply_halves(code, x, y))
    halves = [code.build.bitcast(words, ir.VectorType(I16, 2 * REGISTER)) for words in (x, y)]
    return x86(code, {8: "avx512.vpdpwssd.256", 16: "avx512.vpdpwssd.512"}, sums.type, sums, *halves)


@primitive
def add_short_products(_: Any, sums: Any, x: Any, y: Any) -> Typed:
    """Add the products of each word's two signed halves."""
    return lanewise(sums, (sums, x, y), lambda code, *xs: _by_register(code, _add_short_products, *xs))
