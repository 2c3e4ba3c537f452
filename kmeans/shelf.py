"""Where the arrays that go with the rows are kept between passes: in memory, or in a temporary file."""

import errno
import mmap
import os
import tempfile
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from peermeans.kmeans.buffers import round_up, zeros

Shelved: TypeAlias = Callable[[], NDArray[Any]]  # gives the array, which takes memory only until it is dropped
Shelf: TypeAlias = Callable[[int, DTypeLike], Shelved]  # makes an array of so many zeros


def in_memory(count: int, dtype: DTypeLike) -> Shelved:
    array = zeros(count, dtype)
    return lambda: array


class OnDisk:
    """A shelf in a private file that has no name, so that not even a kill leaves it behind."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile(prefix="peermeans-") as file:
            self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._end = 0

    def __call__(self, count: int, dtype: DTypeLike) -> Shelved:
        start, size = self._end, round_up(count * np.dtype(dtype).itemsize + 1, mmap.ALLOCATIONGRANULARITY)
        self._end += size
        os.pwrite(self._descriptor, bytes(size), start)  # a full disk is an error here, but a crash through a map
        if os.fstat(self._descriptor).st_size < self._end:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tempfile.gettempdir())
        return lambda: np.frombuffer(mmap.mmap(self._descriptor, size, offset=start), dtype, count)
