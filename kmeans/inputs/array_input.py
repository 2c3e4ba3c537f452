"""Arrays as input: any peer reads any rows straight from them."""

from collections.abc import Iterator, Sequence

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.matrix import InMemory, Matrix, Stacked, blocks, pick, row_dtype
from peermeans.kmeans.inputs.preparation import unnamed
from peermeans.kmeans.inputs.raw import Raw, Request
from peermeans.kmeans.inputs.table_input import gather_table


class ArrayShards(Stacked):
    """The arrays of some files as one matrix, and as the origin of its rows."""

    def __init__(self, shards: Sequence[Matrix], names: Sequence[str]) -> None:
        for shard, name in zip(shards, names, strict=True):
            if shard.width != shards[0].width:
                raise InputError(f"{name} has {shard.width:,} columns, but {names[0]} has {shards[0].width:,}")
        super().__init__(shards)
        self._names = names

    def place(self, row: int) -> str:
        shard, row = self.locate(row)
        return f"{self._names[shard]}, row {row + 1}"

    def batches(self) -> Iterator[Batch]:
        return _batches(self, range(self.count), unnamed(self.width))


def gather_matrix(peer: Peer, request: Request, matrix: Matrix, parts: list[range], held: range | None = None) -> Raw:
    """Take columns from a matrix of all rows, or of those `held` by this peer. Collective."""
    schema, selection = request.schema, request.selection
    if selection.categorical:  # their levels must be counted and numbered, as a table's are
        own = parts[peer.rank] if held is None else range(len(held))
        batches = _batches(matrix, own, [column.name for column in schema.columns])
        return gather_table(peer, request, batches)
    numbers, weights = pick([matrix], selection.numbers), pick([matrix], selection.weights)
    return Raw(schema, selection, request.origin, numbers, InMemory.blank(matrix.count), weights, parts, held)


def _batches(matrix: Matrix, rows: range, names: Sequence[str]) -> Iterator[Batch]:
    import polars as pl

    dtype = matrix.dtype.newbyteorder("=") if matrix.dtype.kind in "iu" else row_dtype(matrix.dtype)
    for start, stop in blocks(rows, matrix.width):
        yield Batch(pl.from_numpy(np.asarray(matrix.read(start, stop), dtype), list(names), orient="row"))
