"""Which filter the kernels use for a problem, and how they cut it up. That changes their speed, never a label."""

import functools
from typing import NamedTuple

from peermeans.kmeans.buffers import round_up
from peermeans.kmeans.kernels.codes import MOST_COLUMNS
from peermeans.kmeans.kernels.cpu import HAS_AVX2, LANES, TILE
from peermeans.kmeans.kernels.direct import SWEEP

_SIEVE_CLUSTERS, _SIEVE_COLUMNS, _SIEVE_WORDS = 767, 256, 6400  # beyond these, bytes or bounds for groups do better
_SIEVE_BLOCK_ROWS, _SIEVE_BLOCK_NUMBERS = 4096, 1 << 17  # a block's movers stay in the second-level cache
_DIRECT_CLUSTERS, _DIRECT_COLUMNS = 15, 96  # the most, and the least for each sweep
_BYTES_PAY = 4096  # numbers in all centers, from which the kernel tries the byte filter
_LEAST_GROUP, _GROUP_STEPS = 8, 2048  # a smaller group costs more in listing and laying out its rows than it saves
_BLOCK_ROWS, _BLOCK_NUMBERS = 2048, 1 << 19  # a block's bytes stay in the second-level cache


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
        block, words = round_up(min(_BLOCK_ROWS, _BLOCK_NUMBERS // width + 1), LANES), -(-width // 2)
        if k <= _DIRECT_CLUSTERS and width >= _DIRECT_COLUMNS * -(-k // SWEEP):
            return Shape(round_up(k, TILE), 1, block, directly=True)
        suits_sieve = 1 < k <= _SIEVE_CLUSTERS and width <= _SIEVE_COLUMNS and k * words <= _SIEVE_WORDS
        if HAS_AVX2 and may_sieve and suits_sieve:
            block = round_up(min(_SIEVE_BLOCK_ROWS, _SIEVE_BLOCK_NUMBERS // width), LANES)
            return Shape(round_up(k, TILE), 1, block, sieve_words=words)
        in_bytes = HAS_AVX2 and min(k, width) >= 16 and k * width >= _BYTES_PAY and width <= MOST_COLUMNS
        steps = width // 2 if in_bytes else width  # the time for one center and vector of rows
        worth_a_bound = max(_LEAST_GROUP, _GROUP_STEPS // (steps + 4))
        groups = max(1, min(most_groups, k // worth_a_bound))
        group_size = round_up(-(-k // groups), TILE)
        return Shape(group_size, -(-k // group_size), block, in_bytes=in_bytes)

    @property
    def row_bytes(self) -> int:
        """For a row's label, bounds and code."""
        return 4 * (2 + self.groups + self.sieve_words)
