"""Opening files for a job."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.inputs import binary
from peermeans.kmeans.inputs.array_input import ArrayShards, gather_matrix
from peermeans.kmeans.inputs.columns import Schema, choose
from peermeans.kmeans.inputs.dataset import Dataset
from peermeans.kmeans.inputs.exchange import even_parts, share_json, spool_rows
from peermeans.kmeans.inputs.matrix import row_dtype
from peermeans.kmeans.inputs.options import InputOptions
from peermeans.kmeans.inputs.preparation import Preparation
from peermeans.kmeans.inputs.raw import Request
from peermeans.kmeans.inputs.sources import Source, find_sources
from peermeans.kmeans.inputs.table_files import TableFiles
from peermeans.kmeans.inputs.table_input import gather_table


@contextlib.contextmanager
def open_dataset(
    peer: Peer,
    sources: Sequence[str],
    options: InputOptions,
    memory: int | None = None,
    preparation: Preparation | None = None,
) -> Iterator[Dataset]:
    """Open files, folders or globs. Collective.

    `memory` is this peer's budget in bytes. With a `preparation`, its columns are found and treated as it says.
    """
    if preparation is not None:
        options = dataclasses.replace(options, missing_values=(*options.missing_values, *preparation.missing_values))
    files = [Source(*file) for file in share_json(peer, find_sources(sources) if peer.rank == 0 else None)[0]]
    name = files[0].name + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
    if files[0].format in binary.FORMATS:
        shards = ArrayShards([binary.open_matrix(file) for file in files], [file.name for file in files])
        schema = Schema.plain(name, shards.width, narrow=row_dtype(shards.dtype) == np.float32)
        request = Request(schema, choose(schema, options, preparation), shards, preparation)
        parts = even_parts(shards.count, peer.size)
        if binary.is_packed(files[0]):  # unpacked once, not in every pass
            own = parts[peer.rank]
            raw = gather_matrix(peer, request, spool_rows(peer, shards, own), parts, own if peer.size > 1 else None)
        else:
            raw = gather_matrix(peer, request, shards, parts)
    else:
        tables = TableFiles(peer, files, name, options, memory)
        request = Request(
            tables.schema, choose(tables.schema, options, preparation, find_ids=True), tables, preparation
        )
        raw = gather_table(peer, request, tables.own_batches(peer, request.selection))
    yield Dataset(peer, raw, options, preparation, digest=True)


def read_names(peer: Peer, sources: Sequence[str], options: InputOptions) -> list[str]:
    """The columns of files that hold a table; none for arrays or a pipe, which can be read only once. Collective."""
    files = find_sources(sources)
    if files[0].format in binary.FORMATS or not files[0].size:
        return []
    return [column.name for column in TableFiles(peer, files, files[0].name, options, None).schema.columns]
