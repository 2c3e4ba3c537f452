"""The rows that the algorithm sees: numbers only, with nothing missing."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from peermeans.kmeans.arrays import Doubles, Values


class Block(NamedTuple):
    values: Values  # rows x width; never written to
    weights: Doubles | None


class Rows(Protocol):
    """Prepared rows, numbered from 0 across the whole job."""

    @property
    def count(self) -> int: ...

    @property
    def width(self) -> int: ...

    @property
    def dtype(self) -> np.dtype[Any]:
        """float32 or float64, the same on every peer."""

    @property
    def weighted(self) -> bool: ...

    @property
    def held(self) -> range | None:
        """The rows that this peer alone can read, or None if every peer can read any row."""

    def read(self, start: int, stop: int) -> Block:
        """Some rows, without a copy where possible. Their memory is given back when the block is dropped."""


class ArrayRows:
    """Rows in memory: all of the job's, or with `held` and `count` this peer's part of them."""

    def __init__(
        self, values: Values, weights: Doubles | None = None, held: range | None = None, count: int | None = None
    ) -> None:
        self.count = len(values) if count is None else count
        self.width: int = values.shape[1]
        self.dtype, self.weighted, self.held = values.dtype, weights is not None, held
        self._values, self._weights = values, weights

    def read(self, start: int, stop: int) -> Block:
        first = 0 if self.held is None else self.held.start
        part = slice(start - first, stop - first)
        return Block(self._values[part], None if self._weights is None else self._weights[part])
