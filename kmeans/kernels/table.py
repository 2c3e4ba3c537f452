"""The centers, laid out for the filters."""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Singles
from peermeans.kmeans.kernels.codes import CENTER_PEAK, CHUNK, ROW_ZERO, Frame, byte_step, write_bytes
from peermeans.kmeans.kernels.compiler import inlined, step
from peermeans.kmeans.kernels.cpu import HAS_VNNI, REGISTER, TILE
from peermeans.kmeans.kernels.distance import reference
from peermeans.kmeans.kernels.vectors import absolute, greater, greatest, item, load, splat, total

f32 = np.float32

PANEL = 64
FAR = f32(np.inf)
PADDING2 = f32(2.0**126)  # finite, so that a score can give its low bits to its place
UP, DOWN = f32(1 + 2**-21), f32(1 - 2**-21)  # cover a few float32 roundings
FLOOR2 = f32(2.0**-120)  # covers underflow in a squared distance, in the filters and in the reference
FLOOR = f32(2.0**-60)

_NO_PULL = 0x3F80  # the upper half of 1.0


class Table(NamedTuple):
    centers: Doubles  # by cluster
    framed: Singles  # by cluster, padded with zeros both ways
    lengths: Singles  # by cluster: |c| in the frame
    motion: Ints  # for no cluster, then by cluster: the upper halves of two floats, its drift and its pull
    drift: Singles  # by cluster: at least how far the center has moved since the last pass
    group_drift: Singles  # the most in each group
    position: Ints  # by cluster
    group: Ints  # by cluster
    cluster: Ints  # by position; -1 pads the last tile
    norm2: Singles  # by position: |c|^2 * (1 - margin); PADDING2 for padding
    floats: Singles  # tiles x columns x TILE: -2 c
    group_size: int
    margin: f32  # |x|^2 + |c|^2 - 2 x.c in float32 is within margin * (|x|^2 + |c|^2) of the true squared distance


class ByteTable(NamedTuple):
    """Each center as c = step * bytes + lost. The arrays are empty when the byte filter is not in use."""

    words: Ints  # tiles x words x TILE
    bias: Ints  # tiles x chunks x TILE: takes the rows' ROW_ZERO out of the sums
    step: Singles  # by position
    coarsest: Singles  # by tile: the largest step
    limits: Singles  # the most of |c| / step, and of |lost| / step, that any center has had
    scratch: Ints


@inlined
def at_least(distance2: float, frame: Frame) -> f32:
    """A reference distance as an upper bound in the frame."""
    return f32(f32(np.sqrt(distance2) * frame.scale) * UP + FLOOR)


@inlined
def at_most(distance2: float, frame: Frame) -> f32:
    """A reference distance as a lower bound in the frame."""
    return f32(f32(np.sqrt(distance2) * frame.scale) * DOWN - FLOOR)


@inlined
def _upper_half(number: f32) -> int:
    """The upper 16 bits of a float that is no less."""
    return int((f32(number).view(np.int32) + 0xFFFF) >> 16)


@inlined
def _motion(drift: f32) -> int:
    return _upper_half(drift) << 16 | _NO_PULL


@step
def move_centers(table: Table, coded: ByteTable, frame: Frame, centers: Doubles, everything: bool) -> None:
    """Bring the table up to date, and note how far each center has moved."""
    width = centers.shape[1]
    for group in range(len(table.group_drift)):
        table.group_drift[group] = 0
    for cluster in range(len(centers)):
        changed = everything
        for i in range(cluster * width, (cluster + 1) * width):
            changed |= item(centers, i) != item(table.centers, i)
        table.drift[cluster], table.motion[cluster + 1] = 0, _motion(FLOOR)  # not 0: denormals are slow
        if changed:
            position = table.position[cluster]
            group, drift = table.group[cluster], at_least(reference(centers, cluster, table.centers, cluster), frame)
            table.drift[cluster], table.group_drift[group] = drift, max(table.group_drift[group], drift)
            table.motion[cluster + 1] = _motion(drift)
            for i in range(width):
                table.centers[cluster, i] = centers[cluster, i]
                table.framed[cluster, i] = centers[cluster, i] * frame.scale + frame.shift[i]
            norm2 = 0.0
            for i in range(width):
                table.floats[position // TILE, i, position % TILE] = -2 * table.framed[cluster, i]
                norm2 += np.float64(table.framed[cluster, i]) ** 2
            table.lengths[cluster], table.norm2[position] = np.sqrt(norm2), norm2 * (1 - np.float64(table.margin))
            if len(coded.step):
                _encode_center(table, coded, cluster)


@step
def weigh_neighbors(table: Table, frame: Frame) -> None:
    """A center's drift matters less to the rows of a distant cluster.

    Let every other center drift at most `rate` times its gap from a row's own. That gap is at most their distances
    from the row together, so distance >= lower - rate * (distance + upper). With the *pull*
    rate / (1 + rate), that is distance >= (1 - pull) * lower - pull * upper.
    """
    for own in range(len(table.centers)):
        rate2 = 0.0
        for other in range(len(table.centers)):
            drift = np.float64(table.drift[other]) / frame.scale
            if drift > 0 and other != own:
                rate2 = max(rate2, drift * drift / reference(table.centers, own, table.centers, other))
        rate = min(np.sqrt(rate2) * UP, 2.0**60)
        table.motion[own + 1] += min(_upper_half(f32(UP * rate / (1 + rate))), _NO_PULL) - _NO_PULL


@inlined
def _encode_center(table: Table, coded: ByteTable, cluster: int) -> None:
    position, width, words = table.position[cluster], table.centers.shape[1], coded.words.shape[1]
    tile, lane = position // TILE, position % TILE
    floats, highest, longest2 = table.framed[cluster], splat(f32(0), REGISTER), f32(0)
    for chunk in range(0, width, CHUNK):
        squares = splat(f32(0), REGISTER)
        for i in range(chunk, min(chunk + CHUNK, width), REGISTER):
            x = load(floats, i, REGISTER)
            squares, highest = squares + x * x, greater(absolute(x), highest)
        longest2 = max(longest2, total(squares))
    unit = greatest(byte_step(highest, splat(longest2, REGISTER), CENTER_PEAK))
    lost = np.sqrt(total(write_bytes(floats, width, (unit, f32(1) / unit), 0, coded.scratch)))
    coded.step[position], coded.coarsest[tile] = unit, unit
    for other in range(tile * TILE, (tile + 1) * TILE):
        coded.coarsest[tile] = max(coded.coarsest[tile], coded.step[other])
    coded.limits[0] = max(coded.limits[0], table.lengths[cluster] / unit * (1 + table.margin))
    coded.limits[1] = max(coded.limits[1], lost / unit * (1 + table.margin))
    for chunk in range(coded.bias.shape[1]):
        low = high = 0  # the sums of the first two and the last two bytes of each word
        for i in range(chunk * (CHUNK // 4), min((chunk + 1) * (CHUNK // 4), words)):
            word = coded.words[tile, i, lane] = coded.scratch[i]
            low += int(np.int8(word) + np.int8(word >> 8))
            high += int(np.int8(word >> 16) + np.int8(word >> 24))
        if HAS_VNNI:
            coded.bias[tile, chunk, lane] = -ROW_ZERO * (low + high)
        else:
            coded.bias[tile, chunk, lane] = (-ROW_ZERO * low & 0xFFFF) | (-ROW_ZERO * high << 16)
