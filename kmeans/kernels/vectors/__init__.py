"""Vector values for Numba: the only LLVM in the project.

A vector has the usual operators, lane by lane. A *tile* is a few vectors that are worked on as one value, so that
they stay in registers. A scalar operand stands for all lanes, and a vector for all of a tile's vectors. Offsets
count elements from the start of a contiguous array. LLVM maps any number of lanes onto the CPU's registers.
"""

from peermeans.kmeans.kernels.vectors.core import Vector
from peermeans.kmeans.kernels.vectors.folds import (
    count_bits,
    greatest,
    greatest_of_tile,
    lane_bits,
    lowest_bit,
    permute,
    set_bits,
    total,
    total_in_pairs,
    total_of_tile,
)
from peermeans.kmeans.kernels.vectors.lanes import (
    absolute,
    bits_as,
    convert,
    fma,
    greater,
    lesser,
    multiply_add,
    splat,
    sqrt,
    two_least,
    where,
    without_lowest_bit,
)
from peermeans.kmeans.kernels.vectors.memory import (
    columns,
    gather,
    item,
    load,
    load_tile,
    load_up_to,
    per_line,
    prefetch,
    splat_tile,
    store,
    store_tile,
)
from peermeans.kmeans.kernels.vectors.products import add_byte_products, add_short_products, whole_sums

__all__ = [
    "Vector",
    "absolute",
    "add_byte_products",
    "add_short_products",
    "bits_as",
    "columns",
    "convert",
    "count_bits",
    "fma",
    "gather",
    "greater",
    "greatest",
    "greatest_of_tile",
    "item",
    "lane_bits",
    "lesser",
    "load",
    "load_tile",
    "load_up_to",
    "lowest_bit",
    "multiply_add",
    "per_line",
    "permute",
    "prefetch",
    "set_bits",
    "splat",
    "splat_tile",
    "sqrt",
    "store",
    "store_tile",
    "total",
    "total_in_pairs",
    "total_of_tile",
    "two_least",
    "where",
    "whole_sums",
    "without_lowest_bit",
]
