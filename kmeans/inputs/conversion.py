"""From a table's cells to numbers and levels."""

from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from peermeans.kmeans.arrays import Values
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import (
    FILLER,
    MINUS,
    NO_LEVEL,
    NO_MONEY,
    NO_NUMBER,
    PADDING,
    Batch,
    Spelling,
    number_pattern,
)
from peermeans.kmeans.inputs.columns import Column


class Strays(NamedTuple):
    """The cells of one column and batch that are neither numbers nor missing."""

    total: int
    row: int  # the first one
    problem: str


def cells_frame(rows: Sequence[Sequence[str]], names: Sequence[str]) -> pl.DataFrame:
    """Rows of text, padded or cut to these columns."""
    columns = zip_longest(*rows, names, fillvalue="")
    cells = {name: column[:-1] for name, column in zip(names, columns, strict=False)}
    return pl.DataFrame(cells, dict.fromkeys(names, pl.String)).select(pl.all().replace("", None))


def to_numbers(batch: Batch, columns: Sequence[Column], dtype: np.dtype[Any]) -> tuple[Values, dict[str, Strays]]:
    """Columns side by side, with NaN for a cell that is missing or stray; and the strays by column name."""
    target = pl.Float32 if dtype == np.float32 else pl.Float64
    parts: list[Values] = []
    strays: dict[str, Strays] = {}
    for vector, run in groupby(columns, key=lambda column: column.vector):
        members = list(run)
        if vector:
            values, stray = _vectors(batch.frame[vector], members[0].length, target)
            elements = [column.element for column in members]
            parts.append(values if elements == list(range(values.shape[1])) else values[:, elements])
            strays |= {members[0].name: stray} if stray else {}
            continue
        frame = batch.frame[[column.name for column in members]]
        words = [name for name, kind in frame.schema.items() if not (kind.is_numeric() or kind == pl.Boolean)]
        if words:
            texts = [_as_text(frame[name]) for name in words]
            parsed, stray_cells = _parse(pl.concat(texts), batch.spelling)  # one call serves any number of columns
            frame = frame.with_columns(parsed.slice(at * len(frame), len(frame)).alias(n) for at, n in enumerate(words))
            places, firsts, totals = np.unique(stray_cells // len(frame), return_index=True, return_counts=True)
            for at, row, total in zip(places, stray_cells[firsts] % len(frame), totals, strict=True):
                strays[words[at]] = Strays(int(total), int(row), _complain(texts[at], int(row), batch.spelling))
        parts.append((frame if set(frame.dtypes) == {target} else frame.cast(target)).to_numpy(order="c"))
    values = parts[0] if len(parts) == 1 else np.hstack([np.empty((batch.frame.height, 0), dtype), *parts])
    return values, strays


def with_numbers(batch: Batch, columns: Sequence[Column]) -> pl.DataFrame:
    """The batch's frame, with numbers in place of text in these columns."""
    kinds = batch.frame.schema
    texts = [column for column in columns if kinds.get(column.name) == pl.String]
    values = to_numbers(batch, texts, np.dtype(np.float64))[0]
    return batch.frame.with_columns(pl.Series(c.name, values[:, at], nan_to_null=True) for at, c in enumerate(texts))


def to_levels(batch: Batch, column: Column) -> tuple[list[str], Values]:
    """The distinct levels of a column, and each row's number among them, or NaN."""
    if column.vector:
        raise InputError(f"column {column.vector!r} holds lists, so it cannot be categorical")
    cells = _as_text(batch.frame[column.name]).fill_null("")
    spellings = cells.unique()
    text = spellings.str.replace_all("[\0\r]", "").str.strip_chars(PADDING).str.normalize("NFC")
    text = text.str.replace(r"^'([=+\-@])", "$1")  # the guard against formulas in a table of labels
    lower = text.str.to_lowercase()
    missing = lower.is_in(list(NO_LEVEL)) | text.is_in(list(batch.spelling.missing))
    # One level stays one level whether a file holds it as text or as a typed value.
    text = lower.zip_with(lower.is_in(["true", "false"]), text.str.replace(r"^(-?[0-9]+)[.,]0$", "$1"))
    levels = text.filter(~missing).unique()
    numbers = text.replace_strict(levels, np.arange(len(levels)), default=None, return_dtype=pl.Float64)
    rows = cells.replace_strict(spellings, numbers.set(missing, None), return_dtype=pl.Float64)
    return levels.to_list(), rows.to_numpy()


def list_lengths(cells: pl.Series) -> pl.Series:
    return cells.arr.len() if isinstance(cells.dtype, pl.Array) else cells.list.len()


def _as_text(cells: pl.Series) -> pl.Series:
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(f"column {cells.name!r} holds values of type {cells.dtype}, which cannot be used") from None


def _parse(cells: pl.Series, spelling: Spelling) -> tuple[pl.Series, Values]:
    """The numbers in some text, and the places of the strays. Only what is not a bare number meets the pattern."""
    if spelling.missing:
        cells = cells.set(cells.str.strip_chars(PADDING).is_in(list(spelling.missing)).fill_null(False), None)
    bare = cells
    if spelling.decimal == ",":
        bare = cells.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    values = bare.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count():
        return values, np.empty(0, np.int64)
    places = (values.is_null() & cells.is_not_null()).arg_true()
    text = pl.col("text")
    found = text.str.extract_groups(number_pattern(spelling.decimal)).struct
    digits = found["digits"].str.replace_all("[^0-9,]" if spelling.decimal == "," else "[^0-9.]", "")
    power = found["power"].str.slice(1).cast(pl.Int64, strict=False).fill_null(0) - 2 * found["percent"].is_not_null()
    sign = pl.when(text.str.contains(MINUS)).then(pl.lit("-")).otherwise(pl.lit(""))
    number = pl.concat_str(sign, digits.str.replace(",", ".", literal=True), pl.lit("e"), power).cast(pl.Float64)
    paired = text.str.contains("(", literal=True) == text.str.contains(")", literal=True)
    dressed = cells.gather(places).str.strip_chars(PADDING)
    bare_once_stripped = bare.gather(places).str.strip_chars(PADDING).cast(pl.Float64, strict=False)
    table = pl.DataFrame({"place": places, "text": dressed, "value": bare_once_stripped})
    rest = (
        table.lazy()
        .filter(pl.col("value").is_null() & ~text.str.strip_chars(FILLER).str.to_lowercase().is_in(list(NO_NUMBER)))
        .with_columns(value=pl.when(text.str.contains(NO_MONEY.pattern)).then(0.0).when(paired).then(number))
        .collect()
    )
    values = values.scatter(places, bare_once_stripped).scatter(rest["place"], rest["value"])
    return values, rest.filter(pl.col("value").is_null())["place"].to_numpy().astype(np.int64)


def _complain(cells: pl.Series, row: int, spelling: Spelling) -> str:
    cell = cells[row]
    if cell.strip(PADDING) == cells.name:
        return "the header stands here again, as if files were joined; delete this line, or give the files one by one"
    shown = repr(cell if len(cell) <= 40 else cell[:40] + "...")
    if spelling.is_number(cell.strip(PADDING)) and ("," in cell or "." in cell):
        return f"{shown} is not a number with the decimal mark {spelling.decimal or '.'!r}; --decimal sets the mark"
    return (
        f"{shown} is not a number. Correct it or name it in --missing-values, or give the column to --ignore or "
        "--categorical; if the table starts further down, use --skip-lines"
    )


def _vectors(cells: pl.Series, length: int, target: type[pl.DataType]) -> tuple[Values, Strays | None]:
    """A null vector is a row of missing cells."""
    lists = list_lengths(cells)
    if len(wrong := (lists != length).arg_true()):
        stray = Strays(len(wrong), wrong[0], f"this vector has {lists[wrong[0]]:,} values, not {length:,}")
        return np.full((len(cells), length), np.nan), stray
    values = cells.drop_nulls().cast(pl.Array(target, length)).to_numpy()
    if not cells.null_count():
        return values, None
    spread = np.full((len(cells), length), np.nan, values.dtype)
    spread[cells.is_not_null().to_numpy()] = values
    return spread, None
