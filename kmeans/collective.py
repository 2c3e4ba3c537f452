"""Two things that peers often work out together."""

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Longs

_FEW = 1 << 16  # numbers that every peer can cheaply take from all the others


def add_across(peer: Peer, numbers: Longs) -> Longs:
    """The sum of all peers' arrays. For a large one, each peer adds up a slice."""
    if numbers.size * peer.size <= _FEW:
        return np.asarray(peer.share(numbers[None]).sum(0))
    slices = peer.channel(np.int64)
    for to, part in enumerate(np.array_split(numbers.ravel(), peer.size)):
        slices.send(to, part)
    peer.sync()
    return peer.share(slices.inbox().reshape(peer.size, -1).sum(0)).reshape(numbers.shape)


def highest(keys: Doubles, ids: Longs, count: int) -> Longs:
    """Where the `count` highest positive keys are, highest first; ties go to the lowest id."""
    least = np.partition(keys, -count)[-count] if count < len(keys) else 0.0
    places = np.flatnonzero(keys >= least if least > 0 else keys > 0)
    places = places[np.argsort(-keys[places])]
    if (np.diff(ordered := keys[places]) == 0).any():  # sorting by two keys takes many times as long
        places = places[np.lexsort((ids[places], -ordered))]
    return places[:count]


def highest_across(peer: Peer, keys: Doubles, ids: Longs, count: int) -> tuple[Doubles, Longs]:
    """The `count` highest of all peers' keys, with their ids. Each peer passes its own in the order of `highest`.

    A peer offers little more than its share, and more only if all that it offered were taken.
    """
    quota = 2 * count // peer.size + 32
    while True:
        offer = np.zeros(min(quota, len(keys)), [("key", "f8"), ("id", "i8"), ("has_more", "i8")])
        offer["key"], offer["id"], offer["has_more"][-1:] = keys[:quota], ids[:quota], len(keys) > quota
        offers = peer.share(offer)
        taken = offers[highest(offers["key"], offers["id"], count)]
        if not taken["has_more"].any():
            return taken["key"], taken["id"]
        quota *= 4
