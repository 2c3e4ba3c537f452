"""Random numbers that depend on a key and a row number alone, never on the peer that draws them."""

import numpy as np

from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.kernels.compiler import inlined, kernel

u64 = np.uint64


@inlined
def uniform(key: np.uint64, counter: int) -> float:
    """Number `counter` of the SplitMix64 stream that starts at `key`, strictly between 0 and 1."""
    bits = key + u64(counter + 1) * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return (float(np.int64((bits ^ (bits >> u64(31))) >> u64(12))) + 0.5) * 2.0**-52


@kernel
def divide_by_uniform(key: np.uint64, ids: Longs, scores: Doubles) -> None:
    for row in range(len(ids)):
        scores[row] /= uniform(key, ids[row])
