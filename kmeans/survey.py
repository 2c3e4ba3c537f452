"""One look at the range of all values, which fixes the grid of the sums."""

import math
from typing import NamedTuple

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.kernels.sums import Grid, span_of
from peermeans.kmeans.limits import LARGEST_VALUE, LARGEST_WEIGHT
from peermeans.kmeans.store import Store

_MOST_LEVELS = 12  # of 30 to 50 bits: sums are exact unless the data spans more than that
_GUARD_BITS = 60


class Survey(NamedTuple):
    largest: float  # magnitude in a row or a center
    grid: Grid
    distance_rounders: Doubles


def survey(peer: Peer, store: Store, largest_center: float) -> Survey:
    """Collective. Refuses values that the arithmetic cannot hold."""
    spans = np.array([[[0.0, np.inf]] * 2] + [[span_of(p.values), _span_of_weights(p.weights)] for p in store.visit()])
    spans = peer.share(np.stack([spans[..., 0].max(0), spans[..., 1].min(0)], axis=1)[None])
    (largest, heaviest), (finest, lightest) = spans[..., 0].max(0), spans[..., 1].min(0)
    if not np.isfinite([largest, heaviest]).all():
        raise InputError("the rows hold a missing (NaN) or infinite value")
    largest = max(largest, largest_center)
    limit = min(LARGEST_VALUE, float(np.finfo(store.dtype).max))
    if largest > limit or heaviest > LARGEST_WEIGHT:
        raise InputError(f"values may reach {limit:.3g} and weights {LARGEST_WEIGHT:.3g}; scale the data down")
    if store.weighted and heaviest == 0:
        raise InputError("all weights are zero")
    if 0 < largest < 1 / LARGEST_VALUE or 0 < heaviest < 1 / LARGEST_WEIGHT:
        raise InputError(
            f"some value must reach {1 / LARGEST_VALUE:.3g} and some weight {1 / LARGEST_WEIGHT:.3g}; scale the data up"
        )
    top, bottom = _exponents(largest, finest)
    weight_top, weight_bottom = _exponents(heaviest, lightest) if store.weighted else (0, 0)
    bits = min(50, 62 - store.total_count.bit_length())  # so that one limb of every row fits in 63
    most = _MOST_LEVELS + (weight_top - weight_bottom) // bits  # a cluster may have none but the lightest rows
    squares_top = 2 * top + 3 + store.width.bit_length() + weight_top
    return Survey(
        float(largest) or 1.0,
        Grid(
            _rounders(top + weight_top, bottom + weight_bottom, bits, most),
            _rounders(weight_top, weight_bottom, bits, most if store.weighted else 0),
            _rounders(squares_top, 2 * bottom + weight_bottom - _GUARD_BITS, bits, _MOST_LEVELS + most),
        ),
        _rounders(top + 2 + store.width.bit_length() + weight_top, bottom + weight_bottom - _GUARD_BITS, bits, most),
    )


def _span_of_weights(weights: Doubles) -> tuple[float, float]:
    return span_of(weights[:, None]) if len(weights) else (0.0, math.inf)


def _exponents(largest: float, finest: float) -> tuple[int, int]:
    """All numbers are below 2**top, and multiples of 2**bottom."""
    top = math.frexp(largest)[1]
    return top, math.frexp(finest)[1] - 1 if finest < math.inf else top - 1


def _rounders(top: int, bottom: int, bits: int, most: int) -> Doubles:
    levels = min(most, max(1, -(-(top - bottom) // bits)))
    return np.array([math.ldexp(1.5, 52 + max(top - bits * (level + 1), -1074)) for level in range(levels)])
