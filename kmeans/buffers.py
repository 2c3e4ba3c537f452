"""Arrays as the kernels want them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from peermeans.kmeans.arrays import Doubles, Ints

_CACHE_LINE = 64


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line. Pages that are never written take no memory."""
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view. Numba compiles anew for writable arrays, so all rows reach the kernels in this form."""
    view = (array if array.flags.aligned and array.flags.c_contiguous else array.copy()).view(np.ndarray)
    view.setflags(write=False)
    return view


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


NO_CODES: Ints = np.empty(0, np.int32)
NO_WEIGHTS: Doubles = frozen(np.empty(0))
