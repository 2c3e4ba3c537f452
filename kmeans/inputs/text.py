"""Any file of text, and any sheet, as UTF-8 bytes that can be read at any offset."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import os
import re
import sys
import weakref
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO, Any

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.options import LONGEST_LINE, InputOptions
from peermeans.kmeans.inputs.records import quotes_in
from peermeans.kmeans.inputs.sources import STANDARD_INPUT, Source, reading, refuse_foreign
from peermeans.kmeans.inputs.storage import Scratch

_STEP = 1 << 20
_PACKINGS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


class Text:
    """The file itself if it is plain; else a temporary copy that is unpacked and decoded."""

    def __init__(self, source: Source, options: InputOptions) -> None:
        self.name, self.is_sheet = source.name, source.format == "workbook"
        self.notes: list[str] = []
        self.recoded = self.is_sheet
        with reading(source.name, OSError, EOFError, zlib.error, lzma.LZMAError):
            self.is_copy = not is_plain(source, options)
            if self.is_copy:
                self._copy = self._copy_sheet(source, options) if self.is_sheet else self._decode(source, options)
                self._file: IO[bytes] = self._copy.file
            else:
                self._file = Path(source.path).open("rb", buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
        self.size = os.fstat(self._file.fileno()).st_size
        self.start = len(codecs.BOM_UTF8) if self.read(0, 3) == codecs.BOM_UTF8 else 0

    def read(self, start: int, stop: int) -> bytes:
        length = max(0, min(stop, self.size) - start)
        if len(data := os.pread(self._file.fileno(), length, start)) < length:
            raise InputError(f"{self.name} changed while it was being read")
        return data

    def place(self, offset: int, lines: int = 0) -> str:
        """Of the line that is `lines` below the one at this offset."""
        lines += sum(self.read(at, min(at + _STEP, offset)).count(b"\n") for at in range(0, offset, _STEP))
        return f"{self.name}, {'row' if self.is_sheet else 'line'} {lines + 1}"

    def decode(self, data: bytes, offset: int) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            place = self.place(offset, data.count(b"\n", 0, error.start))
            raise InputError(f"{place}: this is not UTF-8 text; if it is text, name its --encoding") from None

    def too_long(self, offset: int) -> InputError:
        return InputError(f"{self.place(offset)} is longer than the limit of {LONGEST_LINE >> 20} MiB")

    def badly_quoted(self, offset: int, lines: int) -> InputError:
        return InputError(
            f"{self.place(offset, lines)}: a quoted cell does not end at a separator. The file may be truncated; "
            'inside quotes, write a quote as ""'
        )

    def _decode(self, source: Source, options: InputOptions) -> Scratch:
        copy, piped = Scratch(), Scratch()
        with Path(source.path).open("rb") if source.path != STANDARD_INPUT else _standard_input() as opened:
            stream = opened
            if not source.size:  # a pipe cannot go back to its start
                while data := opened.read(_STEP):
                    piped.append(data)
                stream = piped.file
            stream.seek(0)
            unpack = _packing(stream.read(8))
            stream.seek(0)
            stream = unpack(stream) if unpack else stream
            refuse_foreign(self.name, head := stream.read(_STEP), within_text=True)
            encoding = _encoding(self.name, head, options)
            stream.seek(0)
            if encoding != "utf-8":
                self.recoded, self.notes = True, [f"encoding {encoding}"]
            with io.TextIOWrapper(stream, encoding) as lines:
                try:
                    while text := lines.read(_STEP):
                        copy.append(text.encode())
                except UnicodeError:
                    raise InputError(
                        f"{self.name} is not {encoding} text; if it is text, name its --encoding"
                    ) from None
        return copy

    def _copy_sheet(self, source: Source, options: InputOptions) -> Scratch:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

        with reading(source.name, CalamineError), CalamineWorkbook.from_path(source.path) as book:
            if source.inner and source.inner not in book.sheet_names:
                raise InputError(f"{source.path} has no sheet {source.inner!r}; it has {', '.join(book.sheet_names)}")
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in ([source.inner] if source.inner else visible)
            ]
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            if len(sheets) > 1:
                self.notes.append(
                    f"sheet {sheet.name!r}, the largest of {len(sheets)}; {source.path}:SHEET picks another"
                )
            copy, rows = Scratch(), sheet.iter_rows() if sheet.height else iter(())
            while block := list(islice(rows, 4096)):
                text = io.StringIO()
                plain, quoting = csv.writer(text), csv.writer(text, quoting=csv.QUOTE_ALL)
                for row in block:  # a sheet has no comments, and in quotes no cell passes for one
                    writer = quoting if str(row[0]).lstrip().startswith("#") else plain
                    writer.writerow([_as_shown(cell, options.decimal) for cell in row])
                copy.append(text.getvalue().encode())
        return copy


def is_plain(source: Source, options: InputOptions) -> bool:
    """Whether a file is UTF-8 with line feeds as it lies, so that peers can each read a part."""
    if source.format != "text" or not source.size:
        return False
    with reading(source.name), Path(source.path).open("rb") as file:
        head = file.read(_STEP)
    return not _packing(head) and _encoding(source.name, head, options) == "utf-8" and not re.search(rb"\r[^\n]", head)


def count_quotes(source: Source, start: int, stop: int) -> int:
    with reading(source.name), Path(source.path).open("rb") as file:
        parts = (os.pread(file.fileno(), min(_STEP, stop - at), at) for at in range(start, stop, _STEP))
        return sum(map(quotes_in, parts))


def _standard_input() -> IO[bytes]:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("nothing is piped to standard input")
    return open(sys.stdin.fileno(), "rb", closefd=False)


def _packing(head: bytes) -> Callable[[IO[bytes]], Any] | None:
    return next((unpack for signature, unpack in _PACKINGS.items() if head.startswith(signature)), None)


def _encoding(name: str, head: bytes, options: InputOptions) -> str:
    """A table has too few words to tell one code page from another, so the library chooses among the usual ones."""
    import chardet

    found = options.encoding or chardet.detect(head, max_bytes=_STEP, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError(
            f"{name} is in no format that can be read; if it is text with control characters, name its --encoding"
        )
    codec = codecs.lookup(found).name
    return "utf-8" if codec in ("ascii", "utf-8-sig") else codec


def _as_shown(cell: object, decimal: str | None) -> object:
    if not isinstance(cell, float):
        return cell
    if cell.is_integer() and abs(cell) < 1e16:  # a sheet keeps 12 as 12.0
        return int(cell)
    return repr(cell).replace(".", ",") if decimal == "," else cell
