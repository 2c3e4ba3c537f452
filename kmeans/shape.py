"""Which filter the kernels use for a problem, and how they cut it up. That changes their speed, never a label."""

import functools
from typing import NamedTuple

from peermeans.kmeans.buffers import round_up
from peermeans.kmeans.kernels.codes import MOST_COLUMNS
from peermeans.kmeans.kernels.cpu import HAS_AVX2, LANES, TILE
from peermeans.kmeans.kernels.direct import SWEEP

_SIEVE_CLUSTERS, _SIEVE_COLUMNS, _SIEVE_WORDS = 767, 256, 6400  # beyond these, bytes or bounds for groups do better
_DIRECT_CLUSTERS, _DIRECT_COLUMNS = 15, 96  # the most, and the least for each sweep
_BYTES_PAY = 4096  # numbers in all centers, from which the kernel tries the byte filter
_LEAST_GROUP, _GROUP_STEPS = 8, 2048  # a smaller group costs more in listing and laying out its rows than it saves
_BLOCK_ROWS = 2048
_CACHED_ROWS, _CACHED_BYTES = 1 << 17, 1 << 19  # numbers in a block whose rows, or bytes, stay in the second cache


class Shape(NamedTuple):
    group_size: int
    groups: int
    block: int  # rows
    sieve_words: int = 0  # in a row's code
    directly: bool = False
    in_bytes: bool = False  # where that pays, block by block

    @staticmethod
    @functools.lru_cache
    def of(k: int, width: int, most_groups: int, may_sieve: bool) -> "Shape":
        words = -(-width // 2)
        if k <= _DIRECT_CLUSTERS and width >= _DIRECT_COLUMNS * -(-k // SWEEP):
            return Shape(round_up(k, TILE), 1, _block(_BLOCK_ROWS, _CACHED_BYTES, width), directly=True)
        suits_sieve = 1 < k <= _SIEVE_CLUSTERS and width <= _SIEVE_COLUMNS and k * words <= _SIEVE_WORDS
        if HAS_AVX2 and may_sieve and suits_sieve:
            return Shape(round_up(k, TILE), 1, _block(2 * _BLOCK_ROWS, _CACHED_ROWS, width), sieve_words=words)
        in_bytes = HAS_AVX2 and min(k, width) >= 16 and k * width >= _BYTES_PAY and width <= MOST_COLUMNS
        steps = width // 2 if in_bytes else width  # the time for one center and vector of rows
        worth_a_bound = max(_LEAST_GROUP, _GROUP_STEPS // (steps + 4))
        groups = max(1, min(most_groups, k // worth_a_bound))
        group_size = round_up(-(-k // groups), TILE)
        block = _block(_BLOCK_ROWS, _CACHED_ROWS if groups == 1 else _CACHED_BYTES, width)
        return Shape(group_size, -(-k // group_size), block, in_bytes=in_bytes)

    @property
    def row_bytes(self) -> int:
        """For a row's label, bounds and code."""
        return 4 * (2 + self.groups + self.sieve_words)


def _block(most_rows: int, most_numbers: int, width: int) -> int:
    return round_up(min(most_rows, -(-most_numbers // width)), LANES)
