"""Tables whose columns have types: Polars and pandas frames."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import Batch, Spelling
from peermeans.kmeans.inputs.columns import Column
from peermeans.kmeans.inputs.conversion import list_lengths
from peermeans.kmeans.inputs.kinds import classify
from peermeans.kmeans.inputs.matrix import blocks
from peermeans.kmeans.inputs.options import MOST_COLUMNS

_NARROW = (pl.Float16, pl.Float32, pl.Int8, pl.Int16, pl.UInt8, pl.UInt16, pl.Boolean)
SAMPLE_ROWS = 1000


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


def is_spoiled(cells: pl.Series) -> bool:
    """Whether a column is text only because of a few words among its numbers, as a library's CSV reader leaves it."""
    if cells.dtype != pl.String:
        return False
    if classify(cells.name, cells.drop_nulls().head(SAMPLE_ROWS).to_list(), Spelling()).kind != "number":
        return False
    return cells.cast(pl.Float64, strict=False).null_count() > cells.null_count()


def _usual_length(cells: pl.Series) -> int:
    lengths = list_lengths(cells).drop_nulls()
    usual, count = np.unique(lengths.head(SAMPLE_ROWS).to_numpy(), return_counts=True)
    if not len(usual) or 2 * count.max() < count.sum():
        return 0
    if (length := int(usual[count.argmax()])) > MOST_COLUMNS:
        raise InputError(f"column {cells.name!r} holds vectors of {length:,} values; the limit is {MOST_COLUMNS:,}")
    return length


def frame_batches(frame: pl.DataFrame) -> Iterator[Batch]:
    width = int(frame.estimated_size()) // max(frame.height, 1) // 8
    return (Batch(frame[start:stop]) for start, stop in blocks(range(frame.height), width))


def as_frame(data: Any, names: Sequence[str]) -> pl.DataFrame:
    """A Polars or pandas frame under new names. Polars' own conversion refuses a column of mixed types."""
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
        if isinstance(present.iloc[0], Decimal) and set(map(type, present)) <= {Decimal, int, float}:  # from a database
            return _from_pandas(cells.where(cells.notna(), np.nan).astype(float))
        if present.infer_objects().dtype.kind in "fiub":  # numbers among Nones
            return _from_pandas(cells.convert_dtypes())
    numbers, levels = cells.factorize()
    text = pl.Series([*map(str, levels), None], dtype=pl.String).gather(numbers)  # -1, for missing, is the last
    return text.cast(pl.Categorical) if cells.dtype == "category" else text
