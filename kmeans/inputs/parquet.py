"""Parquet files. pyarrow reads them a page at a time, whereas Polars would hold a whole row group."""

import contextlib
from collections.abc import Collection, Iterator
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.columns import Schema, distinct_names
from peermeans.kmeans.inputs.frames import SAMPLE_ROWS, frame_columns
from peermeans.kmeans.inputs.sources import Piece, Source, reading


class ParquetTable:
    def __init__(self, source: Source, batch_bytes: int) -> None:
        self._source = source
        with self._opened() as file:
            stored, facts = file.schema_arrow.names, file.metadata
            self._names = dict(zip(distinct_names(stored), stored, strict=True))
            self._starts = [0, *accumulate(facts.row_group(group).num_rows for group in range(facts.num_row_groups))]
            nothing = pa.Table.from_batches([], file.schema_arrow)
            first = next(file.iter_batches(SAMPLE_ROWS, use_threads=False), nothing)
            sample = _as_frame(first, list(self._names))
        self._batch_rows = max(1, batch_bytes // 2 // (8 + int(sample.estimated_size()) // max(sample.height, 1)))
        columns = frame_columns(sample)
        for at, column in enumerate(columns):
            if column.kind == "number" and not column.vector and sample[column.name].cast(float).is_nan().all():
                columns[at] = column._replace(unsure=True)
        self.schema = Schema(source.name, columns, named=True)

    def batches(self, piece: Piece, wanted: Collection[str] | None, numeric: Collection[str]) -> Iterator[Batch]:
        start, stop = (self._starts[-1] * edge // self._source.size for edge in (piece.start, piece.stop))
        groups = [at for at, (low, high) in enumerate(pairwise(self._starts)) if max(low, start) < min(high, stop)]
        if not groups:
            return
        names, row = list(wanted or self._names), self._starts[groups[0]]
        stored = [self._names[name] for name in names]
        with self._opened() as file:
            for batch in file.iter_batches(self._batch_rows, groups, stored, use_threads=False):
                own = batch.select(stored)[max(start - row, 0) : stop - row]
                if len(own):
                    yield Batch(_as_frame(own, names))
                if (row := row + len(batch)) >= stop:
                    break
        pa.default_memory_pool().release_unused()  # the fit's budget needs it

    def find(self, row: int) -> str | int:
        return f"{self._source.name}, row {row + 1}" if row < self._starts[-1] else self._starts[-1]

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        faults = OSError, KeyError, pa.ArrowInvalid, pa.ArrowNotImplementedError, pl.exceptions.PolarsError
        # Given a name in place of a file, pyarrow might take it for the address of a server.
        with reading(self._source.name, *faults), pa.OSFile(self._source.path) as file:
            yield pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True)


def _as_frame(rows: Any, names: list[str]) -> pl.DataFrame:
    plain = pa.schema(field.with_type(_plain_type(field.type)) for field in rows.schema)
    return pl.DataFrame((rows if plain == rows.schema else rows.cast(plain)).rename_columns(names))


def _plain_type(kind: Any) -> Any:
    """Polars takes no tensors, which are lists underneath, and no decimals of 256 bits."""
    if isinstance(kind, pa.BaseExtensionType):
        return kind.storage_type
    return pa.float64() if pa.types.is_decimal256(kind) else kind


def write_parquet(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    """One row group for each frame. There must be at least one, and it sets the types."""
    first = next(frames)
    kinds = pl.Schema({name: pl.String if kind == pl.Null else kind for name, kind in first.schema.items()})
    schema = first.cast(kinds).to_arrow().schema
    repetitive = [name for name, kind in kinds.items() if not (kind.is_float() or kind.is_nested())]
    with path.open("wb") as file, pq.ParquetWriter(file, schema, use_dictionary=repetitive) as writer:
        for frame in chain([first], frames):
            writer.write_table(frame.cast(kinds).to_arrow())
