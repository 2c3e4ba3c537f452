"""The final labels, back in the order of the input."""

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Ints
from peermeans.kmeans.kernels.travel import deal_labels, place_labels
from peermeans.kmeans.store import Store

_ROUND = 1 << 20  # labels sent by one peer in one superstep


class Labels:
    """Each peer holds runs of labels, and hands out whichever a peer asks for."""

    def __init__(self, peer: Peer, store: Store, in_order: bool) -> None:
        """Collective. Rows that have traveled are not in order, so their labels are first dealt out by row number."""
        self._peer = peer
        if in_order:
            self._runs = [(int(piece.numbers), piece.count, piece.labels) for piece in store.pieces]
        else:
            first, labels = _sorted_out(peer, store)
            self._runs = [(first, len(labels), lambda: labels)]

    def __call__(self, start: int, stop: int) -> Ints:
        """Collective: the labels of these rows. Each peer names its own range, which may be empty."""
        peer, wanted = self._peer, self._peer.share(np.array([[start, stop]], np.int64)).tolist()
        spans, parts = peer.channel(np.int64), peer.channel(np.int32)
        for first, count, labels in self._runs:
            for to, (low, high) in enumerate(wanted):
                if (low := max(low, first)) < (high := min(high, first + count)):
                    spans.send(to, [low, high])
                    parts.send(to, labels()[low - first : high - first])
        peer.sync()
        out, arrived, at = np.empty(max(stop - start, 0), np.int32), parts.inbox(), 0
        for low, high in spans.inbox().reshape(-1, 2).tolist():
            out[low - start : high - start], at = arrived[at : at + high - low], at + high - low
        return out


def _sorted_out(peer: Peer, store: Store) -> tuple[int, Ints]:
    """This peer's equal share of the labels, and the number of its first row."""
    (piece,), share = store.pieces, -(-store.total_count // peer.size)
    first, channel = peer.rank * share, peer.channel(np.int64)
    out, start, more = np.empty(max(0, min(share, store.total_count - first)), np.int32), 0, True
    while more:
        ids, labels = piece.ids()[start : start + _ROUND], piece.labels()[start : min(start + _ROUND, piece.count)]
        tags, ends = np.empty(len(ids), np.int64), np.zeros(peer.size + 1, np.int64)
        deal_labels(ids, labels, share, tags, ends)
        for to in range(peer.size):
            channel.send(to, tags[ends[to - 1] if to else 0 : ends[to]])
        start += _ROUND
        more = peer.sync(more=start < piece.count)
        place_labels(channel.inbox(), first, out)
    return first, out
