"""Ways in which peers pool what they have read. Every function here that takes a peer is collective."""

import json
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from peermeans.bsp import Peer
from peermeans.kmeans.inputs.matrix import BLOCK_CELLS, Matrix, Spool, blocks

T = TypeVar("T")

_VALUES_PER_SORT = 1 << 23


def even_parts(count: int, peers: int) -> list[range]:
    return [range(count * rank // peers, count * (rank + 1) // peers) for rank in range(peers)]


def held_parts(peer: Peer, own_count: int) -> list[range]:
    """Every peer's rows, when each holds some and they are numbered in rank order."""
    edges = [0, *np.cumsum(peer.share(np.array([own_count], np.int64))).tolist()]
    return [range(start, stop) for start, stop in pairwise(edges)]


def share_json(peer: Peer, value: object) -> list[Any]:
    """Every peer's value, in rank order."""
    lines = peer.share(np.frombuffer(json.dumps(value).encode() + b"\n", np.uint8))
    return [json.loads(line) for line in lines.tobytes().splitlines()]


def in_step(peer: Peer, work: Iterable[T], every: int) -> Iterator[T]:
    """Go through this peer's own work, and meet the others now and then, so that a failure or a cancel is noticed."""
    for number, item in enumerate(work, 1):
        yield item
        if number % every == 0:
            peer.sync(more=True)
    while peer.sync():
        pass


def spool_rows(peer: Peer, matrix: Matrix, own: range) -> Spool:
    """A copy of this peer's rows."""
    spool = Spool(matrix.width, matrix.dtype)
    for start, stop in in_step(peer, blocks(own, matrix.width), every=16):
        spool.append(matrix.read(start, stop))
    return spool


def move_rows(peer: Peer, own: Spool, have: list[range], want: list[range]) -> Spool:
    """Deal rows anew. In each round, every peer takes in its next block from those who have it."""
    moved, held = Spool(own.width, own.dtype, own.in_memory), have[peer.rank]
    channel = peer.channel(own.dtype)
    step = max(1, BLOCK_CELLS // max(own.width, 1) // peer.size)
    for done in range(0, max(map(len, want)), step):
        for rank, wanted in enumerate(want):
            block = wanted[done : done + step]
            if (start := max(block.start, held.start)) < (stop := min(block.stop, held.stop)):
                channel.send(rank, own.read(start - held.start, stop - held.start))
        peer.sync()
        moved.append(channel.inbox().reshape(len(want[peer.rank][done : done + step]), own.width))
    return moved


def gather_rows(peer: Peer, own: Spool) -> Spool:
    """All peers' rows in order on peer 0, which adds the others' to its own."""
    channel = peer.channel(own.dtype)
    for rank, part in list(enumerate(held_parts(peer, own.count)))[1:]:
        for start, stop in blocks(range(len(part)), own.width * own.dtype.itemsize // 4):
            if rank == peer.rank:
                channel.send(0, own.read(start, stop))
            peer.sync()
            if peer.rank == 0:
                own.append(channel.inbox().reshape(-1, own.width))
    return own


def distinct_and_whole(peer: Peer, own: Matrix) -> bool:
    """Whether one column's values, over all peers, could be IDs. Missing ones are passed over."""

    def values() -> Iterator[NDArray[np.float64]]:
        for start, stop in blocks(range(own.count), 1):
            block = own.read(start, stop)[:, 0].astype(np.float64)
            yield block[np.abs(block) < 2**53]  # larger IDs are whole, but may have been rounded to equal floats

    whole, rising, first, last = True, True, np.inf, -np.inf
    for block in filter(len, values()):
        whole &= bool((block == np.rint(block)).all())
        rising &= bool(block[0] > last and (block[1:] > block[:-1]).all())
        first, last = min(first, block[0]), block[-1]
    facts = peer.share(np.array([[whole, rising, first, last, own.count]]))
    if not facts[:, 0].all():
        return False
    if facts[:, 1].all() and (facts[1:, 2] > np.maximum.accumulate(facts[:-1, 3])).all():
        return True
    # Equal values hash to the same peer and the same pass, so each pass sorts a bounded share of them.
    passes, channel = int(facts[:, 4].sum()) // (peer.size * _VALUES_PER_SORT) + 1, peer.channel(np.int64)
    for turn in range(passes):
        pending, arrived, more = values(), [], True
        while more:
            batch = next(pending, None)
            if batch is not None:
                ids = batch.astype(np.int64)
                homes = (ids.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) % (passes * peer.size)
                for rank in range(peer.size):
                    channel.send(rank, ids[homes == turn * peer.size + rank])
            more = peer.sync(more=batch is not None)
            arrived.append(channel.inbox())
        ids = np.sort(np.concatenate(arrived))
        if peer.sync(more=bool((ids[1:] == ids[:-1]).any())):
            return False
    return True
