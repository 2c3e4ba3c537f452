"""Tables whose columns have types: data frames and Parquet files."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.columns import Column, Schema, distinct_names
from peermeans.kmeans.inputs.matrix import blocks
from peermeans.kmeans.inputs.options import MOST_COLUMNS
from peermeans.kmeans.inputs.sources import Piece, Source, reading

_NARROW = (pl.Float16, pl.Float32, pl.Int8, pl.Int16, pl.UInt8, pl.UInt16, pl.Boolean)
_SAMPLE_ROWS = 1000
_FAULTS = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


def frame_columns(frame: pl.DataFrame) -> list[Column]:
    """A list column counts as one column for each element, if most of its first lists have one length."""
    columns = []
    for cells in frame.iter_columns():
        kind = cells.dtype
        if isinstance(kind, pl.List | pl.Array) and kind.inner.is_numeric() and (length := _usual_length(cells)):
            first = Column("", narrow=kind.inner in _NARROW, vector=cells.name, length=length)
            columns += [first._replace(name=f"{cells.name}[{at}]", element=at) for at in range(length)]
        elif kind.is_numeric() or kind == pl.Boolean:
            columns.append(Column(cells.name, narrow=kind in _NARROW))
        elif cells.null_count() == len(cells):
            columns.append(Column(cells.name, "empty"))
        else:
            is_text = kind in (pl.String, pl.Categorical, pl.Enum)
            columns.append(Column(cells.name, "text" if is_text else "date" if kind.is_temporal() else "other"))
    return columns


def _usual_length(cells: pl.Series) -> int:
    lengths = (cells.arr.len() if isinstance(cells.dtype, pl.Array) else cells.list.len()).drop_nulls()
    usual, count = np.unique(lengths.head(_SAMPLE_ROWS).to_numpy(), return_counts=True)
    if not len(usual) or 2 * count.max() < count.sum():
        return 0
    if (length := int(usual[count.argmax()])) > MOST_COLUMNS:
        raise InputError(f"column {cells.name!r} holds vectors of {length:,} values; the limit is {MOST_COLUMNS:,}")
    return length


def frame_batches(frame: pl.DataFrame) -> Iterator[Batch]:
    width = int(frame.estimated_size()) // max(frame.height, 1) // 8
    return (Batch(frame[start:stop]) for start, stop in blocks(range(frame.height), width))


def as_frame(data: Any, names: Sequence[str]) -> pl.DataFrame:
    """A Polars or pandas frame under new names. Polars' own conversion would need pyarrow."""
    if isinstance(data, pl.DataFrame):
        return data.rename(dict(zip(data.columns, names, strict=True)))
    if not hasattr(data, "iloc"):
        raise InputError(f"a {type(data).__name__} cannot be clustered; pass an array, or a pandas or Polars frame")
    return pl.DataFrame([_from_pandas(data.iloc[:, at]).alias(name) for at, name in enumerate(names)])


def _from_pandas(cells: Any) -> pl.Series:
    cells = cells.infer_objects()
    if cells.dtype.kind in "fiub":
        gaps = np.flatnonzero(cells.isna().to_numpy())
        return pl.Series(cells.to_numpy(getattr(cells.dtype, "numpy_dtype", None), na_value=0)).scatter(gaps, None)
    present = cells.dropna()
    if cells.dtype == object and len(present):
        if isinstance(present.iloc[0], np.ndarray | list):
            return pl.Series(cells.where(cells.notna(), None).tolist(), strict=False)
        if present.infer_objects().dtype.kind in "fiub":  # numbers among Nones
            return _from_pandas(cells.convert_dtypes())
    numbers, levels = cells.factorize()
    return pl.Series([*map(str, levels), None], dtype=pl.String).gather(numbers)  # -1, for missing, is the last


class ParquetTable:
    def __init__(self, source: Source, batch_bytes: int) -> None:
        self._source, self._batch_bytes = source, batch_bytes
        with reading(source.name, *_FAULTS):
            # An absolute path cannot be taken for the address of a server.
            scan = pl.scan_parquet(Path(source.path).absolute(), glob=False, hive_partitioning=False, low_memory=True)
            stored = scan.collect_schema().names()
            self._scan = scan.rename(dict(zip(stored, distinct_names(stored), strict=True)))
            self._count: int = scan.select(pl.len()).collect().item()
            sample = self._scan.head(_SAMPLE_ROWS).collect()
        self._row_bytes = 8 + int(sample.estimated_size()) // max(sample.height, 1)
        columns = frame_columns(sample)
        for at, column in enumerate(columns):
            if column.kind == "number" and not column.vector and sample[column.name].cast(float).is_nan().all():
                columns[at] = column._replace(unsure=True)
        self.schema = Schema(source.name, columns, named=True)

    def batches(self, piece: Piece, wanted: Collection[str] | None, numeric: Collection[str]) -> Iterator[Batch]:
        start, stop = (self._count * edge // self._source.size for edge in (piece.start, piece.stop))
        scan = (self._scan if wanted is None else self._scan.select(wanted)).slice(start, stop - start)
        with reading(self._source.name, *_FAULTS):
            yield from map(Batch, scan.collect_batches(chunk_size=max(1, self._batch_bytes // self._row_bytes)))

    def find(self, row: int) -> str | int:
        return f"{self._source.name}, row {row + 1}" if row < self._count else self._count
