"""Delimited text, parsed a chunk at a time."""

import dataclasses
import re
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
import polars as pl

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import FILLER, Batch
from peermeans.kmeans.inputs.conversion import cells_frame
from peermeans.kmeans.inputs.footer import cut_totals, find_end
from peermeans.kmeans.inputs.layout import find_layout, unclear_mark
from peermeans.kmeans.inputs.options import LONGEST_LINE, InputOptions
from peermeans.kmeans.inputs.records import BLANKS, NEWLINE, QuotingError, Record, quoted, quotes_in, split, squeeze
from peermeans.kmeans.inputs.sources import Piece, Source
from peermeans.kmeans.inputs.text import Text

_THOUSANDS_OR_DECIMALS = re.compile(rb'(?m)(?:^|;)[ "]*(-?[1-9][0-9]{0,2}\.[0-9]{3})[ "\r]*(?:;|$)')
_THREE_DIGITS = re.compile(rb"\.[0-9]{3}(?![0-9])")  # rules that out far more quickly
_CELLS_PER_STEP = 1 << 17  # held as Python strings at a time


class TextTable:
    """Polars parses each chunk that is a regular table. It would pad short rows and keep empty ones without a word,
    so a chunk with any such row, a comment or odd quotes is split again with care."""

    def __init__(self, source: Source, options: InputOptions, batch_bytes: int, leads: bool) -> None:
        """The first of several shards `leads`: its kinds of column count for all."""
        self._text = Text(source, options)
        self._layout = find_layout(self._text, options, leads)
        if self._text.is_sheet and self._layout.spelling.decimal == "," != options.decimal:
            # Cells of text have decimal commas, so those that are numbers must be written out with them too.
            self._text = Text(source, options := dataclasses.replace(options, decimal=","))
            self._layout = find_layout(self._text, options, leads)
        text, schema, spelling = self._text, self._layout.schema, self._layout.spelling
        self._names, self._batch_bytes = [column.name for column in schema.columns], batch_bytes
        end = find_end(text, self._layout.start, spelling, len(self._names))
        self._stop = end.stop
        end = cut_totals(text, end, schema, spelling, lambda stop: self._batches(self._layout.start, stop, self._names))
        self._stop, self.schema = end.stop, dataclasses.replace(schema, notes=[*schema.notes, *end.notes])

    def batches(self, piece: Piece, wanted: Collection[str] | None, numeric: Collection[str]) -> Iterator[Batch]:
        if self._text.is_copy:  # a copy is never shared, and the piece does not measure it
            return self._batches(self._layout.start, self._stop, numeric)
        start, stop = self._boundary(piece.start, piece.start_quoted), self._boundary(piece.stop, piece.stop_quoted)
        return self._batches(start, stop, numeric)

    def _batches(self, start: int, stop: int, numeric: Collection[str]) -> Iterator[Batch]:
        floats = set() if self._layout.spelling.missing else self._layout.bare & set(numeric)
        for offset, chunk in self._chunks(start, stop):
            self._check_mark(chunk, offset)
            # With decimal commas Polars still reads 1.234 as a fraction.
            tried = floats if floats and not (self._layout.spelling.decimal == "," and b"." in chunk) else set()
            frame, tidy = self._parse_regular(chunk, tried), chunk
            if frame is None and len(tidy := _without_idle_lines(chunk, self._layout.spelling.separator)) < len(chunk):
                frame = self._parse_regular(tidy, tried)
            if frame is None and tried and (frame := self._parse_regular(tidy, set())) is not None:
                floats = set()  # the file has missing or dressed numbers, and its next chunk will too
            for part in [frame] if frame is not None else self._parse_irregular(chunk, offset):
                yield Batch(part, self._layout.spelling)

    def find(self, row: int) -> str | int:
        before = 0
        for offset, chunk in self._chunks(self._layout.start, self._stop):
            frame = self._parse_regular(chunk, set())
            if frame is not None and before + frame.height <= row:
                before += frame.height
                continue
            for record in self._rows(chunk, offset):
                if before == row:
                    return self._text.place(offset, record.line)
                before += 1
        return before

    def _check_mark(self, chunk: bytes, offset: int) -> None:
        """Semicolons often go with points between thousands, and the first rows may have shown no mark at all."""
        spelling = self._layout.spelling
        in_doubt = spelling.separator == ";" and not spelling.decimal and _THREE_DIGITS.search(chunk)
        if in_doubt and (found := _THOUSANDS_OR_DECIMALS.search(chunk)):
            raise unclear_mark(self._text.place(offset, chunk.count(b"\n", 0, found.start(1))), found[1].decode())

    def _chunks(self, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        """Runs of whole records, with their offsets."""
        while start < stop:
            end = min(self._boundary(start + self._batch_bytes, in_quotes=False), stop)
            chunk = self._text.read(start, end)
            if quotes_in(chunk) % 2:  # cut inside a cell
                end = min(self._boundary(end, in_quotes=True), stop)
                chunk += self._text.read(start + len(chunk), end)
            at = 0
            while len(chunk) - at > LONGEST_LINE:
                if (newline := chunk.rfind(b"\n", at, at + LONGEST_LINE + 1)) < 0:
                    raise self._text.too_long(start + at)
                at = newline + 1
            yield start, squeeze(chunk) if self._layout.spelling.separator == BLANKS else chunk
            start = end

    def _boundary(self, offset: int, in_quotes: bool) -> int:
        """The end of the record that holds an offset; or of the line, if a stray quote has upset the count."""
        start, stop = self._layout.start, self._stop
        if not start < offset < stop:
            return min(max(offset, start), stop)
        for length in (1 << 14, LONGEST_LINE):
            data = np.frombuffer(self._text.read(offset, min(offset + length, stop)), np.uint8)
            if len(ends := np.flatnonzero((data == NEWLINE) & ~quoted(data, in_quotes))):
                return offset + int(ends[0]) + 1
        if offset + len(data) == stop:
            return stop
        if not len(ends := np.flatnonzero(data == NEWLINE)):
            raise self._text.too_long(offset)
        return offset + int(ends[0]) + 1

    def _parse_regular(self, chunk: bytes, floats: Collection[str]) -> pl.DataFrame | None:
        separator, has_quotes = self._layout.spelling.separator.encode(), b'"' in chunk
        if not self._layout.comments.only_rows and b"#" in chunk and (chunk.startswith(b"#") or b"\n#" in chunk):
            return None
        if has_quotes and separator + b' "' in chunk:
            return None
        try:
            frame = pl.read_csv(
                chunk,
                has_header=False,
                separator=self._layout.spelling.separator,
                schema={name: pl.Float64 if name in floats else pl.String for name in self._names},
                decimal_comma=self._layout.spelling.decimal == "," != self._layout.spelling.separator,
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        if frame[:, -1].null_count():  # these may be short rows
            data = np.frombuffer(chunk, np.uint8)
            between = (data == ord(separator)) & ~quoted(data) if has_quotes else data == ord(separator)
            if np.count_nonzero(between) != frame.height * (frame.width - 1):
                return None
        return None if _has_blank_row(frame, floats) else frame

    def _parse_irregular(self, chunk: bytes, offset: int) -> Iterator[pl.DataFrame]:
        rows = (record.cells for record in self._rows(chunk, offset))
        while block := list(islice(rows, max(1, _CELLS_PER_STEP // len(self._names)))):
            yield cells_frame(block, self._names)

    def _rows(self, chunk: bytes, offset: int) -> Iterator[Record]:
        try:
            for record in split(self._text.decode(chunk, offset), self._layout.spelling.separator):
                if (is_row := self._layout.comments.is_row(record) if record.marked else not record.blank) is None:
                    raise InputError(
                        f"{self._text.place(offset, record.line)} starts with {record.cells[0][:30]!r} and could be a "
                        "row or a comment; put that cell in quotes, or delete the line"
                    )
                if is_row:
                    yield record if len(record.cells) == len(self._names) else self._mend(record, offset)
        except QuotingError as error:
            raise self._text.badly_quoted(offset, error.args[0]) from None

    def _mend(self, record: Record, offset: int) -> Record:
        """A row whose cells are too many or too few is taken only if there is no doubt where each belongs."""
        width, cells = len(self._names), record.cells
        beyond = "".join(cells[width:]).strip(FILLER)
        if len(cells) >= self._layout.fewest_cells and (not beyond or beyond.startswith("#")):
            return record
        if self._layout.spelling.separator == "\t" and len(filled := list(filter(str.strip, cells))) == width:
            return record._replace(cells=filled)
        advice = (
            "the file may be truncated" if len(cells) < width else "put quotes around a cell that holds a separator"
        )
        raise InputError(
            f"{self._text.place(offset, record.line)} has {len(cells):,} cell{'s' * (len(cells) != 1)} where the table "
            f"has {width:,}; {advice}, or check --separator and --skip-lines"
        )


def _without_idle_lines(chunk: bytes, separator: str) -> bytes:
    """Take out blank lines and plain comments, unless one of them could be part of a quoted cell."""
    data = np.frombuffer(chunk, np.uint8)
    if b'"' in chunk and (quoted(data) & (data == NEWLINE)).any():
        return chunk
    remark = "." if separator == BLANKS else f"[^\n{re.escape(separator)}]"  # never a line that could be a row
    return re.sub(rf"\n(?:[ \t\r,;]*|#+ +(?![\d\s.+-]){remark}*)(?=\n)".encode(), b"", b"\n" + chunk)[1:]


def _has_blank_row(frame: pl.DataFrame, floats: Collection[str]) -> bool:
    for name in sorted(frame.columns, key=lambda name: name not in floats):  # numbers are the quickest to rule it out
        cells = frame[name]
        blank = cells.is_null() if name in floats else cells.str.strip_chars(FILLER).fill_null("") == ""
        if not blank.any():
            return False
        frame = frame.filter(blank)
    return True
