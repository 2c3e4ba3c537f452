"""Picking rows out of all peers' stores, with the same outcome however the rows are spread."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Values
from peermeans.kmeans.collective import highest, highest_across
from peermeans.kmeans.kernels.draws import divide_by_uniform
from peermeans.kmeans.nearest import Nearest
from peermeans.kmeans.store import Store

_MOST_ASKED = 1 << 19  # numbers that are gathered in the search for distinct rows


class Picked(NamedTuple):
    """Rows, in falling order of their keys."""

    values: Values
    weights: Doubles
    keys: Doubles


def random_key(*numbers: int) -> np.uint64:
    """The key of the stream of draws that these numbers name."""
    return np.uint64(np.random.SeedSequence(numbers).generate_state(1, np.uint64)[0])


def pick(peer: Peer, store: Store, keys: Iterable[Doubles], count: int, first_only: bool = False) -> Picked:
    """Collective: up to `count` rows with the highest positive keys, given the keys of each piece.

    With `first_only`, the other peers than peer 0 get only the keys.
    """
    best_keys, best_ids, best_places = np.empty(0), np.empty(0, np.int64), np.empty((0, 2), np.int64)
    for number, (piece, piece_keys) in enumerate(zip(store.pieces, keys, strict=True)):
        slots = np.flatnonzero(piece_keys >= best_keys[-1]) if len(best_keys) == count else slice(None)
        ids = piece.ids()[slots]
        top = highest(piece_keys[slots], ids, count)
        top_slots = top if isinstance(slots, slice) else slots[top]
        places = np.concatenate([best_places, np.stack([np.full(len(top), number), top_slots], axis=1)])
        best_keys, best_ids = np.concatenate([best_keys, piece_keys[top_slots]]), np.concatenate([best_ids, ids[top]])
        kept = highest(best_keys, best_ids, count)
        best_keys, best_ids, best_places = best_keys[kept], best_ids[kept], places[kept]
    taken_keys, taken_ids = highest_across(peer, best_keys, best_ids, count)
    ranks = np.flatnonzero(np.isin(taken_ids, best_ids))  # this peer's rows among them are its first ones, in order
    numbers, slots = best_places[: len(ranks)].T
    values, weights = np.empty((len(ranks), store.width), store.dtype), np.ones(len(ranks))
    for number in np.unique(numbers).tolist():
        block, here = store.pieces[number].read(), numbers == number
        values[here] = block.values[slots[here]]
        if block.weights is not None:
            weights[here] = block.weights[slots[here]]
    ranks, weights, values = _gather(peer, first_only, ranks, weights, values)
    order = np.argsort(ranks)
    return Picked(values.reshape(-1, store.width)[order], weights[order], taken_keys)


def _gather(peer: Peer, first_only: bool, *arrays: Values) -> list[Values]:
    channels = [peer.channel(array.dtype) for array in arrays]
    for channel, array in zip(channels, arrays, strict=True):
        channel.send(0, array) if first_only else channel.broadcast(array)
    peer.sync()
    gathered = [channel.inbox() for channel in channels]
    peer.sync()  # lets go of the letters
    return gathered


def sample(
    peer: Peer,
    store: Store,
    key: np.uint64,
    count: int,
    scores: Iterable[Doubles] | None = None,
    first_only: bool = False,
) -> Picked:
    """Collective: draw distinct rows with chances that grow with weight times score (priority sampling).

    A row's key is that product over a uniform number.
    """

    def priorities() -> Iterator[Doubles]:
        for piece, score in zip(store.pieces, scores or (np.ones(p.count) for p in store.pieces), strict=True):
            keys = score * weights if store.weighted and (weights := piece.read().weights) is not None else score
            divide_by_uniform(key, piece.ids(), keys)
            yield keys

    return pick(peer, store, priorities(), count, first_only)


class Coverage:
    """Each row's squared distance to the nearest of some centers; 0 for a row of no weight."""

    def __init__(self, peer: Peer, store: Store) -> None:
        self._peer, self._store, shelf = peer, store, store.new_shelf()
        self._nearest2 = [shelf(piece.count, np.float64) for piece in store.pieces]
        for piece, nearest2 in zip(store.pieces, self._nearest2, strict=True):
            weights = piece.read().weights if store.weighted else None
            nearest2()[:] = np.inf if weights is None else np.where(weights > 0, np.inf, 0)

    def add(self, centers: Values, by_label: bool = False) -> None:
        """With `by_label`, measure each row only against the center that its label names."""
        nearest = Nearest(centers)
        for piece, shelved in zip(self._store.pieces, self._nearest2, strict=True):
            values, nearest2 = piece.read().values, shelved()
            if by_label or len(centers) == 1:
                labels = piece.labels()[: piece.count] if by_label else np.zeros(piece.count, np.int32)
                distances2 = nearest.squared_distances(values, labels)
            else:
                distances2 = nearest.labels_and_distances(values)[1]
            np.minimum(nearest2, distances2, out=nearest2)

    def scores(self, extra: float = 0.0) -> Iterator[Doubles]:
        return (shelved() + extra for shelved in self._nearest2)

    def farthest(self, count: int) -> Values:
        """Collective: up to `count` distinct rows, farthest first. None if all rows lie on centers."""
        asked, most = count, max(count, _MOST_ASKED // self._store.width)
        while True:  # looking further costs less than another pass over the rows
            rows = pick(self._peer, self._store, (shelved() for shelved in self._nearest2), asked).values
            if len(found := distinct(rows)) >= count or len(rows) < asked or asked == most:
                return found[:count]
            asked = min(8 * asked, most)


def distinct(values: Values) -> Values:
    """The first of each kind of row, in order."""
    rows = np.ascontiguousarray(values + 0.0)  # turns -0.0 into 0.0
    return values[np.sort(np.unique(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel(), return_index=True)[1])]
