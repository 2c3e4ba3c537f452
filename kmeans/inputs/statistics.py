"""One look at all rows: each column's range, mean and missing cells, and a fingerprint of the content.

Sums have the same bits however the rows are split among peers. Rows are summed in tiles that start at fixed row
numbers, and the tiles' sums are added along one fixed binary tree.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Flags, Longs, Values
from peermeans.kmeans.buffers import frozen
from peermeans.kmeans.inputs.exchange import in_step
from peermeans.kmeans.inputs.raw import Kept, Raw, RawBlock

_TILE_CELLS = 1 << 19  # stays in the cache between the sums and the hash
_LANES = 256  # narrow rows are laid side by side up to this width, to fill the vector registers


@dataclass(frozen=True, eq=False)
class Statistics:
    """Of the kept rows. `least`, `greatest` and `missing` cover numbers, levels and weights, side by side."""

    least: Doubles
    greatest: Doubles
    missing: Longs
    means: Doubles  # weighted; NaN for a column with no values
    weight: Doubles  # of each numeric column's values
    zero_rows: bool
    digest: int


def measure(peer: Peer, raw: Raw, kept: Kept, *, find_zero_rows: bool, digest: bool) -> Statistics:
    width, tree = raw.numbers.width, _Tree()
    extremes, missing = np.full((2, raw.width), np.inf), np.zeros(raw.width, np.int64)  # least, and minus greatest
    hashes, zeros = 0, False
    for number, tile in _tiles(peer, raw, kept):
        sums = [_add_up(tile.numbers, tile.weights)]
        sums += [_add_up(part, tile.weights[:, :0]) for part in (tile.levels, tile.weights) if part.shape[1]]
        tree.add(0, number, np.concatenate([sums[0].total, sums[0].weight]))
        np.minimum(extremes, np.hstack([(part.least, -part.greatest) for part in sums]), out=extremes)
        missing += np.concatenate([part.missing for part in sums])
        zeros = zeros or (find_zero_rows and bool(zero_rows(tile.numbers).any()))
        if digest:
            for kind, part in enumerate(tile):
                hashes += xxhash.xxh3_64_intdigest(
                    np.ascontiguousarray(part).ravel().view("u1").data, 3 * number + kind
                )
    total, weight = tree.total(peer, 2 * width).reshape(2, width)
    facts = np.dtype(
        [("extremes", "f8", extremes.shape), ("missing", "i8", missing.shape), ("hash", "u8"), ("zeros", "?")]
    )
    shared = peer.share(np.array([(extremes, missing, hashes % 2**64, zeros)], facts))
    least, greatest = shared["extremes"].min(axis=0) * [[1], [-1]] + 0.0  # adding 0 makes -0 and 0 alike
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.clip(total / weight, least[:width], greatest[:width])
    missing = shared["missing"].sum(axis=0)
    return Statistics(least, greatest, missing, means, weight, bool(shared["zeros"].any()), int(shared["hash"].sum()))


def deviations(peer: Peer, raw: Raw, kept: Kept, found: Statistics) -> Doubles:
    """Each numeric column's standard deviation over its values, as scikit-learn's StandardScaler has it; 1 for none."""
    width, tree = raw.numbers.width, _Tree()
    spread = found.greatest[:width] - found.least[:width]
    unit = np.ldexp(1.0, np.frexp(spread)[1])  # a power of two keeps the squares in range and costs no digit
    for number, tile in _tiles(peer, raw, kept):
        offsets = tile.numbers - found.means
        offsets /= unit
        tree.add(0, number, _add_up(np.square(offsets, out=offsets), tile.weights).total)
    scales = np.sqrt(tree.total(peer, width) / found.weight) * unit
    return np.where(scales > 0, scales, 1.0)


def zero_rows(numbers: Values) -> Flags:
    from peermeans.kmeans.kernels.columns import find_zero_rows

    zero = np.empty(len(numbers), bool)
    find_zero_rows(frozen(numbers), zero)
    return zero


def _tiles(peer: Peer, raw: Raw, kept: Kept) -> Iterator[tuple[int, RawBlock]]:
    """The tiles that start in this peer's rows, with their numbers. Later peers send the rest of the last one."""
    height = max(1, _TILE_CELLS // max(raw.numbers.width, 1))
    parts = [kept.among(part) for part in raw.parts]
    own = parts[peer.rank]
    first = min(own.start + -own.start % height, own.stop)
    head = kept.read(raw, own.start, first)
    channels = [peer.channel(part.dtype) for part in head]
    if first > own.start:
        owner = next(rank for rank, part in enumerate(parts) if own.start // height * height in part)
        for channel, part in zip(channels, head, strict=True):
            channel.send(owner, part)
    peer.sync()
    rest = [channel.inbox() for channel in channels]
    for start in in_step(peer, range(first, own.stop, height), every=128):
        tile = kept.read(raw, start, min(start + height, own.stop))
        if lacking := max(0, min(start + height, kept.count) - own.stop):
            tile = RawBlock(*(np.vstack([a, b.reshape(lacking, a.shape[1])]) for a, b in zip(tile, rest, strict=True)))
        yield start // height, tile


class _Sums(NamedTuple):
    total: Doubles
    weight: Doubles
    least: Doubles
    greatest: Doubles
    missing: Longs


@np.errstate(invalid="ignore", over="ignore")  # infinite cells are reported afterwards, by name
def _add_up(values: Values, weights: Values) -> _Sums:
    """Over the cells that are not missing."""
    width = values.shape[1]
    total, least, greatest = _lanes(values, weights)
    if not np.isnan(total).any():
        weight = _lanes(weights, weights[:, :0])[0, 0] if weights.shape[1] else len(values)
        return _Sums(total, np.full(width, weight, np.float64), least, greatest, np.zeros(width, np.int64))
    gaps = np.isnan(values)
    present = (~gaps).astype(values.dtype)
    counts = _lanes(present, weights[:, :0])[0]
    weight = _lanes(present, weights)[0] if weights.shape[1] else counts
    total = _lanes(np.where(gaps, 0, values), weights)[0]
    return _Sums(total, weight, least, greatest, len(values) - counts.astype(np.int64))


def _lanes(values: Values, weights: Values) -> Doubles:
    """Each column's weighted sum, least and greatest."""
    from peermeans.kmeans.kernels.columns import add_lanes

    rows, width = values.shape
    abreast = 1 if weights.shape[1] else max(1, _LANES // max(width, 1))
    lanes = np.zeros((4, abreast * width))
    lanes[2], lanes[3] = np.inf, -np.inf
    line_weights = weights.ravel() if weights.shape[1] else np.ones(-(-rows // abreast))
    add_lanes(frozen(values.ravel()), frozen(line_weights), lanes)
    total, lost, least, greatest = lanes.reshape(4, abreast, width)
    return np.array([(total + lost).cumsum(axis=0)[-1], least.min(axis=0), greatest.max(axis=0)])


class _Tree:
    """Adds tiles 0 and 1, 2 and 3, then those two sums, and so on. A peer's tiles leave a few whole subtrees."""

    def __init__(self) -> None:
        self._nodes: list[tuple[int, int, Doubles]] = []  # height, number at that height, sum

    @np.errstate(invalid="ignore", over="ignore")
    def add(self, height: int, number: int, total: Doubles) -> None:
        while number % 2 and self._nodes and self._nodes[-1][:2] == (height, number - 1):
            height, number, total = height + 1, number // 2, self._nodes.pop()[2] + total
        self._nodes.append((height, number, total))

    @np.errstate(invalid="ignore", over="ignore")
    def total(self, peer: Peer, width: int) -> Doubles:
        """Over all peers."""
        node = np.dtype([("height", "i8"), ("number", "i8"), ("total", "f8", (width,))])
        whole = _Tree()
        for height, number, total in peer.share(np.array(self._nodes, node)):
            whole.add(height, number, total)
        return sum((total for _, _, total in whole._nodes), np.zeros(width))
