"""`KMeans.save`, by one process or by all ranks together."""

from typing import Any

import numpy as np

from peermeans.bsp import Peer, run
from peermeans.kmeans.arrays import Ints
from peermeans.kmeans.estimator.fitting import ranks_of
from peermeans.kmeans.files import PathLike
from peermeans.kmeans.inputs.exchange import held_parts
from peermeans.kmeans.results.file import publish_labels, save_result
from peermeans.kmeans.results.model import Model


def save(path: PathLike, model: Model, labels: Ints | None) -> None:
    if labels is None:
        save_result(path, model)
    else:
        save_result(path, model, [labels], len(labels))


def save_together(path: PathLike, model: Model, labels: Ints, comm: Any) -> None:
    """Collective. Each rank passes the labels of its own rows."""

    def program(peer: Peer) -> None:
        parts, channel = held_parts(peer, len(labels)), peer.channel(np.int32)
        own = parts[peer.rank]

        def gather(start: int, stop: int) -> Ints:
            channel.send(0, labels[max(start - own.start, 0) : max(stop - own.start, 0)])
            peer.sync()
            return channel.inbox()

        publish_labels(peer, path, model, parts[-1].stop, gather)

    run(program, ranks_of(comm))
