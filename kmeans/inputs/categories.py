"""Categorical columns as numbers. Every level is a vector of length 1 in at most 64 columns.

Up to 64 levels are one-hot. More levels are words of the Reed-Muller code RM(2, 6) without its constant term, written
as +1/8 and -1/8. Two such words differ in 16 to 48 of their 64 places, so two levels lie at a squared distance of
1 to 3. The 64 most frequent levels get the linear words, which are orthogonal, at the distance 2 of one-hot.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from peermeans.kmeans.arrays import Doubles, Values

CODE_WIDTH = 64
UNSEEN = -1  # in place of a level's number; a missing cell is NaN

_LINEAR = [sum(1 << place for place in range(CODE_WIDTH) if place >> bit & 1) for bit in range(6)]
_QUADRATIC = [first & second for first, second in combinations(_LINEAR, 2)]


@dataclass(frozen=True, eq=False)
class Category:
    name: str
    levels: tuple[str, ...]  # the most frequent first
    fill: Doubles  # the mean of its rows' vectors, which stands for a missing cell

    @classmethod
    def counted(cls, name: str, counts: dict[str, int]) -> "Category":
        levels = tuple(sorted(counts, key=lambda level: (-counts[level], level)))
        rows = np.array([counts[level] for level in levels], np.int64)
        if len(levels) <= CODE_WIDTH:
            return cls(name, levels, rows / rows.sum())
        words = _words(len(levels))
        negative = np.array([rows[words >> np.uint64(place) & np.uint64(1) == 1].sum() for place in range(CODE_WIDTH)])
        return cls(name, levels, (rows.sum() - 2 * negative) / (8 * rows.sum()))

    @property
    def width(self) -> int:
        return len(self.fill)

    def encode(self, numbers: Values, out: Values) -> None:
        """Write the vectors of levels, given by number. An unseen level is 0, equally far from all others."""
        known = numbers >= 0
        levels = np.where(known, numbers, 0).astype(np.intp)
        if len(self.levels) <= CODE_WIDTH:
            out[:] = levels[:, None] == np.arange(self.width)
        else:
            bits = np.unpackbits(self._words[levels].astype("<u8").view(np.uint8), bitorder="little")
            out[:] = np.float32(0.125) - np.float32(0.25) * bits.reshape(-1, CODE_WIDTH)
        out[~known] = 0
        out[np.isnan(numbers)] = self.fill

    @cached_property
    def _words(self) -> NDArray[np.uint64]:
        return _words(len(self.levels))


def _words(count: int) -> NDArray[np.uint64]:
    level = np.arange(count, dtype=np.uint64)
    # An odd factor permutes the quadratic forms. Most have a high rank, which puts their words near distance 2.
    terms = level % 64 + (level // 64 * 20_021 % 2**15) * 64
    words = np.zeros(count, np.uint64)
    for bit, word in enumerate(_LINEAR + _QUADRATIC):
        words ^= (terms >> np.uint64(bit) & np.uint64(1)) * np.uint64(word)
    return words
