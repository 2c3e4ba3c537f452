"""Numbers in rows and columns that can be read a range of rows at a time, wherever they are kept."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from peermeans.kmeans.inputs.storage import Scratch, map_bytes

BLOCK_CELLS = 1 << 20


class Matrix(Protocol):
    count: int
    width: int
    dtype: np.dtype[Any]

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """Some rows, in any memory order."""


def row_dtype(stored: np.dtype[Any]) -> np.dtype[Any]:
    """float32 if that holds every value of the stored type, else float64."""
    return np.dtype(np.float32 if np.can_cast(stored, np.float32) else np.float64)


def blocks(rows: range, width: int) -> Iterator[tuple[int, int]]:
    """Cut rows into ranges of a few megabytes."""
    step = max(1, BLOCK_CELLS // max(width, 1))
    return ((start, min(start + step, rows.stop)) for start in range(rows.start, rows.stop, step))


class InMemory:
    def __init__(self, values: NDArray[Any]) -> None:
        self.count, self.width = values.shape
        self.dtype, self._values = values.dtype, values

    @classmethod
    def blank(cls, count: int) -> "InMemory":
        """Rows with no columns."""
        return cls(np.empty((count, 0)))

    def read(self, start: int, stop: int) -> NDArray[Any]:
        return self._values[start:stop]


class Spool:
    """Rows that are appended block by block. They move to a temporary file once they pass `in_memory` bytes."""

    def __init__(self, width: int, dtype: DTypeLike, in_memory: float = 1 << 20) -> None:
        self.count, self.width, self.dtype = 0, width, np.dtype(dtype)
        self.in_memory = in_memory
        self._blocks = [np.empty((0, width), dtype)]
        self._scratch: Scratch | None = None

    def append(self, rows: NDArray[Any]) -> None:
        self.count += len(rows)
        self._blocks.append(np.ascontiguousarray(rows, self.dtype))
        if self.count * self.width * self.dtype.itemsize > self.in_memory:
            self._scratch = self._scratch or Scratch()
            while self._blocks:
                self._scratch.append(self._blocks.pop(0))

    def read(self, start: int, stop: int) -> NDArray[Any]:
        if self._scratch is None:
            if len(self._blocks) > 1:
                self._blocks = [np.concatenate(self._blocks)]
            return self._blocks[0][start:stop]
        row_bytes = self.width * self.dtype.itemsize
        cells = map_bytes(self._scratch.file, start * row_bytes, (stop - start) * row_bytes)
        return cells.view(self.dtype).reshape(stop - start, self.width)


class Stacked:
    """Shards of one width, one below the other."""

    def __init__(self, shards: Sequence[Matrix]) -> None:
        self._shards, self._starts = shards, [0, *accumulate(shard.count for shard in shards)]
        self.count, self.width = self._starts[-1], shards[0].width
        self.dtype = np.result_type(*{shard.dtype for shard in shards})

    def locate(self, row: int) -> tuple[int, int]:
        """The shard that holds a row, and the row's number there."""
        shard = bisect_right(self._starts, row) - 1
        return shard, row - self._starts[shard]

    def read(self, start: int, stop: int) -> NDArray[Any]:
        parts = []
        while start < stop:
            shard, row = self.locate(start)
            parts.append(self._shards[shard].read(row, min(row + stop - start, self._shards[shard].count)))
            start += len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, self.width), self.dtype), *parts])


class _Picked:
    def __init__(self, parts: Sequence[Matrix], columns: Sequence[int]) -> None:
        self._parts, self._columns = parts, np.array(columns, np.intp)
        self.count, self.width = parts[0].count, len(columns)
        self.dtype = np.result_type(*(part.dtype for part in parts))

    def read(self, start: int, stop: int) -> NDArray[Any]:
        parts = [part.read(start, stop) for part in self._parts]
        return (parts[0] if len(parts) == 1 else np.hstack(parts)).take(self._columns, axis=1)


class _Masked:
    def __init__(self, matrix: Matrix, marks: Sequence[float]) -> None:
        self.count, self.width, self.dtype = matrix.count, matrix.width, row_dtype(matrix.dtype)
        with np.errstate(over="ignore"):  # a mark is rounded as the cells were
            self._matrix, self._marks = matrix, np.array(marks, matrix.dtype if matrix.dtype.kind == "f" else float)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        rows = self._matrix.read(start, stop).astype(self.dtype)
        rows[np.isin(rows, self._marks)] = np.nan
        return rows


def without(matrix: Matrix, marks: Sequence[float]) -> Matrix:
    """The matrix with NaN for the numbers that mark a missing cell."""
    return _Masked(matrix, marks) if marks else matrix


def pick(parts: Sequence[Matrix], columns: Sequence[int]) -> Matrix:
    """Some columns of matrices that stand side by side."""
    if not columns:
        return InMemory.blank(parts[0].count)
    if list(columns) == list(range(parts[0].width)):
        return parts[0]
    return _Picked(parts, columns)
