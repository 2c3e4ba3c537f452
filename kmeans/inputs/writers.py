"""Writing a table a batch at a time, in the format that its file's name asks for."""

import gzip
import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import Batch

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384
_FORMULA = r"^(\s*[=+\-@\u{ff1d}\u{ff0b}\u{ff0d}\u{ff20}]|[\t\r])"
_HARMLESS = r"^ *([+-][$€£¥]?[0-9.,'\u{a0}\u{202f} ]*([eE][+-]?[0-9]+)? ?[%€]?|--) *$"  # a signed number, or a dash


def write_table(path: Path, batches: Iterator[Batch]) -> None:
    """There must be at least one batch. Text keeps a semicolon and decimal comma, so that it opens as its input did."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        from peermeans.kmeans.inputs.parquet import write_parquet

        write_parquet(path, (batch.frame for batch in batches))
    elif suffix == ".xlsx":
        _write_sheet(path, (batch.frame for batch in batches))
    else:
        with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) if suffix == ".gz" else path.open("wb") as file:
            write_text(file, batches, tabs=bool({".tsv", ".tab"} & {part.lower() for part in path.suffixes[-2:]}))


def write_text(file: IO[bytes] | gzip.GzipFile, batches: Iterator[Batch], tabs: bool = False) -> None:
    first = next(batches)
    separator = "\t" if tabs else ";" if first.spelling.separator == ";" else ","
    comma = first.spelling.decimal == ","
    header = pl.DataFrame([[name] for name in first.frame.columns])
    for frame in chain([header, first.frame], (batch.frame for batch in batches)):
        flat, skip = _flattened(frame), frozenset() if frame is header or first.spelling.missing else first.checked
        texts = flat.select(name for name, kind in flat.schema.items() if kind == pl.String and name not in skip)
        # Bare numbers need no guard, and parsing them is much quicker than matching them.
        parsed = texts.cast(pl.Float64, strict=False)
        mixed = [cells for cells in texts if parsed[cells.name].null_count() > cells.null_count()]
        guarded = flat.with_columns(map(_as_text, mixed))
        marked = first.spelling.marked and frame is header
        block = io.BytesIO()  # Polars would write past a wrapper such as gzip, straight to its descriptor
        guarded.write_csv(block, include_header=False, include_bom=marked, separator=separator, decimal_comma=comma)
        file.write(block.getbuffer())


def _as_text(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    suspect = cells.str.contains(_FORMULA)
    if not suspect.any():
        return cells
    return ("'" + cells).zip_with(suspect & ~cells.str.contains(_HARMLESS), cells).alias(cells.name)


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """With text in place of the types that a cell of text or of a sheet cannot hold."""
    changed = []
    for name, kind in frame.schema.items():
        cells = frame[name]
        if kind.is_nested():
            changed.append(cells.alias("v").to_frame().to_struct(name).struct.json_encode().str.slice(5).str.head(-1))
        elif kind == pl.Binary:
            changed.append(cells.bin.encode("hex"))
        elif kind == pl.Duration:
            changed.append(cells.dt.to_string())
        elif kind in (pl.Categorical, pl.Enum, pl.Null):
            changed.append(cells.cast(pl.String))
    return frame.with_columns(changed) if changed else frame


def check_sheet_size(rows: int, columns: int) -> None:
    if rows > _SHEET_ROWS or columns > _SHEET_COLUMNS:
        raise InputError(f"a sheet holds at most {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns; write .csv")


def _write_sheet(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    import xlsxwriter

    only_text = {"strings_to_formulas": False, "strings_to_urls": False}
    typed = {"nan_inf_to_errors": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, **only_text, **typed}) as book:
        sheet, first = book.add_worksheet(), next(frames)
        sheet.add_write_handler(str, type(sheet).write_string)  # or {=...} would still be a formula
        rows = chain.from_iterable(_flattened(frame).iter_rows() for frame in chain([first], frames))
        for number, row in enumerate(chain([first.columns], rows)):
            check_sheet_size(number, len(row))
            if sheet.write_row(number, 0, row):
                raise InputError(f"row {number:,} has a cell that is too long for a sheet; write .csv")
