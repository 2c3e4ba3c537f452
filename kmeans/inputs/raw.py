"""The chosen columns of an input as numbers, before any preparation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Flags, Longs, Values
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.categories import Category
from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.columns import Schema, Selection
from peermeans.kmeans.inputs.matrix import Matrix
from peermeans.kmeans.inputs.preparation import Preparation

_ROWS_PER_COUNT = 4096


class Origin(Protocol):
    """The input as the user knows it. Only peer 0 may ask."""

    def place(self, row: int) -> str:
        """Where to find an input row, such as "a.csv, line 7"."""

    def batches(self) -> Iterator[Batch]:
        """All input rows with all their columns, a block at a time."""


class Request(NamedTuple):
    """Which columns to take from an input."""

    schema: Schema
    selection: Selection
    origin: Origin
    stored: Preparation | None  # gives the levels of categories
    in_memory: bool = False  # no temporary files


class RawBlock(NamedTuple):
    """NaN is a missing cell. A part that the job lacks has no columns."""

    numbers: Values
    levels: Values
    weights: Values

    def rows(self, chosen: slice | Flags) -> "RawBlock":
        return RawBlock(*(part[chosen] for part in self))


@dataclass(frozen=True)
class Raw:
    schema: Schema
    selection: Selection
    origin: Origin
    numbers: Matrix
    levels: Matrix
    weights: Matrix
    parts: list[range]  # each peer's input rows
    held: range | None  # the rows in the matrices; None: all
    categories: tuple[Category, ...] = ()

    @property
    def count(self) -> int:
        return self.parts[-1].stop

    @property
    def width(self) -> int:
        return self.numbers.width + self.levels.width + self.weights.width

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return self.schema.dtype(self.selection.numbers)

    @property
    def names(self) -> list[str]:
        """Of a block's columns, side by side."""
        used = self.selection.numbers + self.selection.categorical + self.selection.weights
        return [self.schema.columns[index].name for index in used] + ["sample_weight"] * (self.width - len(used))

    def read(self, start: int, stop: int) -> RawBlock:
        first = 0 if self.held is None else self.held.start
        start, stop = (start - first, stop - first) if start < stop else (0, 0)
        return RawBlock(
            np.require(self.numbers.read(start, stop), self.dtype, ["C", "A", "E"]),
            self.levels.read(start, stop),
            np.require(self.weights.read(start, stop), np.float64, ["C", "A", "E"]),
        )


def blame(peer: Peer, origin: Origin, row: int, message: Callable[[str], str]) -> NoReturn:
    """End the job with an error about an input row, given its place. All peers call it; peer 0 finds the place."""
    if peer.rank == 0:
        raise InputError(message(origin.place(row)))
    peer.sync()
    raise AssertionError("peer 0 has failed, so the sync does not return")


class Kept:
    """Which input rows are clustered. With some dropped, it takes one bit a row."""

    def __init__(self, total: int, bits: Values | None = None) -> None:
        self.total, self._bits = total, bits
        if bits is not None:
            counts = np.add.reduceat(np.bitwise_count(bits), range(0, len(bits), _ROWS_PER_COUNT // 8), dtype=np.int64)
            self._before: Longs = np.concatenate([[0], np.cumsum(counts)])
        self.count = self.before(total)

    def flags(self, start: int, stop: int) -> Flags:
        if self._bits is None:
            return np.ones(stop - start, bool)
        return np.unpackbits(self._bits[start // 8 : -(-stop // 8)])[start % 8 :][: stop - start].view(bool)

    def before(self, row: int) -> int:
        """How many of the input rows before this one are kept."""
        if self._bits is None:
            return row
        group = row // _ROWS_PER_COUNT
        return int(self._before[group] + self.flags(group * _ROWS_PER_COUNT, row).sum())

    def among(self, rows: range) -> range:
        return range(self.before(rows.start), self.before(rows.stop))

    def input_row(self, number: int) -> int:
        """Of the kept row with this number."""
        if self._bits is None:
            return number
        group = int(np.searchsorted(self._before, number, side="right")) - 1
        start = group * _ROWS_PER_COUNT
        flags = self.flags(start, min(start + _ROWS_PER_COUNT, self.total))
        return start + int(np.flatnonzero(flags)[number - self._before[group]])

    def read(self, raw: Raw, start: int, stop: int) -> RawBlock:
        """A range of the kept rows."""
        if self._bits is None or start >= stop:
            return raw.read(start, stop)
        first, end, step = self.input_row(start), self.input_row(stop - 1) + 1, max(stop - start, _ROWS_PER_COUNT)
        spans = [(low, min(low + step, end)) for low in range(first, end, step)]  # bounded, however many are dropped
        pieces = [raw.read(*span).rows(self.flags(*span)) for span in spans]
        return RawBlock(*map(np.concatenate, zip(*pieces, strict=True)))
