"""Opening arrays and data frames that are already in memory."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peermeans.bsp import Peer, Threads, run
from peermeans.kmeans.arrays import Flags, Values
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.array_input import gather_matrix
from peermeans.kmeans.inputs.binary import check_array
from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.columns import Column, Schema, choose, distinct_names
from peermeans.kmeans.inputs.dataset import Dataset
from peermeans.kmeans.inputs.exchange import even_parts, held_parts, share_json
from peermeans.kmeans.inputs.matrix import InMemory, Matrix, row_dtype
from peermeans.kmeans.inputs.options import InputOptions
from peermeans.kmeans.inputs.preparation import Preparation
from peermeans.kmeans.inputs.raw import Request
from peermeans.kmeans.inputs.table_input import gather_table

_NAME = "the data"


@contextlib.contextmanager
def open_data(
    peer: Peer,
    data: Any,
    options: InputOptions,
    weights: Any = None,
    partial: bool = False,
    preparation: Preparation | None = None,
) -> Iterator[Dataset]:
    """Open an array, a sparse matrix or a pandas or Polars frame, with one weight a row if given. Collective.

    All peers pass the same data, or with `partial` each its own rows. No column counts as an ID.
    """
    schema, count, source = _describe(
        data, as_table=bool(preparation.categories if preparation else options.categorical)
    )
    parts = held_parts(peer, count) if partial else even_parts(count, peer.size)
    own, is_table = parts[peer.rank], hasattr(source, "schema")
    if partial:
        schema = _agree(peer, schema, count, (is_table, weights is None))
    if weights is not None and preparation is not None:
        preparation = preparation.unweighted()
    request = Request(schema, choose(schema, options, preparation), _Numbered(), preparation, in_memory=True)
    if is_table:
        from peermeans.kmeans.inputs.frames import frame_batches

        mine = source if partial else source[own.start : own.stop]
        raw = gather_table(peer, request, frame_batches(mine))
    else:
        raw = gather_matrix(peer, request, source, parts, own if partial else None)
    if weights is not None:
        column = np.asarray(weights, np.float64)
        if column.shape != (count,):
            raise InputError(f"there are {count:,} rows, but the weights have the shape {column.shape}")
        if request.selection.weights:
            raise InputError("give either a column of weights or an array of them, not both")
        column = column if partial or raw.held is None else column[own.start : own.stop]
        raw = dataclasses.replace(raw, weights=InMemory(column[:, None]))
    yield Dataset(peer, raw, options, preparation, digest=False)


def prepare(data: Any, preparation: Preparation) -> tuple[Values, Flags | None]:
    """The prepared rows of an array or frame, and which of its rows they are; None if all."""

    def program(peer: Peer) -> tuple[Values, Flags | None]:
        with open_data(peer, data, InputOptions(), preparation=preparation.unweighted()) as rows:
            kept = None if rows.count == rows.input_count else rows.kept.flags(0, rows.input_count)
            return rows.read(0, rows.count).values, kept

    return run(program, Threads(1))[0]


def _describe(data: Any, as_table: bool) -> tuple[Schema, int, Any]:
    """The columns, the row count, and the data as a Matrix or, if it is not all numbers, as a Polars frame."""
    if not hasattr(data, "columns"):
        matrix = _Sparse(data) if hasattr(data, "tocsr") else _dense(np.asarray(data))
        return Schema.plain(_NAME, matrix.width, row_dtype(matrix.dtype) == np.float32), matrix.count, matrix
    named = all(isinstance(name, str) for name in data.columns)
    names = distinct_names(list(data.columns) if named else [""] * len(data.columns))
    if not as_table and names and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in data.dtypes):
        columns = [
            Column(name, narrow=row_dtype(dtype) == np.float32) for name, dtype in zip(names, data.dtypes, strict=True)
        ]
        schema = Schema(_NAME, columns, named)
        return schema, len(data), _dense(data.to_numpy(schema.dtype(range(len(names)))))
    from peermeans.kmeans.inputs.frames import as_frame, frame_columns, is_spoiled

    frame = as_frame(data, names)
    columns = [
        Column(column.name) if column.kind == "text" and is_spoiled(frame[column.name]) else column
        for column in frame_columns(frame)
    ]
    return Schema(_NAME, columns, named), frame.height, frame


def _dense(array: NDArray[Any]) -> Matrix:
    return InMemory(array.reshape(check_array(_NAME, array.shape, array.dtype)))


class _Sparse:
    def __init__(self, matrix: Any) -> None:
        self.count, self.width = check_array(_NAME, matrix.shape, matrix.dtype)
        self.dtype, self._rows = matrix.dtype, matrix.tocsr()

    def read(self, start: int, stop: int) -> NDArray[Any]:
        return np.asarray(self._rows[start:stop].toarray()).reshape(-1, self.width)


def _agree(peer: Peer, own: Schema, count: int, form: object) -> Schema:
    """One schema for the parts that the peers hold. A column is float32 only if it is so wherever there are rows."""
    shared = share_json(peer, (own.columns, count, ([column.name for column in own.columns], own.named, form)))
    if any(shape != shared[0][2] for _, _, shape in shared):
        raise InputError("the ranks differ in their columns or weights; each must pass data of the same form")
    filled = [columns for columns, rows, _ in shared if rows] or [shared[0][0]]
    columns = []
    for cells in zip(*filled, strict=True):
        alike = [Column(*cell) for cell in cells]
        typed = min(alike, key=lambda column: (column.kind != "number", column.kind == "empty"))
        columns.append(typed._replace(narrow=all(column.narrow for column in alike)))
    return dataclasses.replace(own, columns=columns)


class _Numbered:
    """The origin of data in memory."""

    def place(self, row: int) -> str:
        return f"row {row} (from 0)"

    def batches(self) -> Iterator[Batch]:
        raise TypeError("only the rows of a file are written back")
