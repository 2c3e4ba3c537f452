"""Finding from a text's first lines how its table is laid out: separator, header, kinds of column, decimal mark."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import FILLER, PADDING, WITH_COMMA, WITH_POINT, Spelling
from peermeans.kmeans.inputs.columns import Column, Schema, distinct_names
from peermeans.kmeans.inputs.header import Sample, find_header
from peermeans.kmeans.inputs.options import LONGEST_LINE, InputOptions
from peermeans.kmeans.inputs.records import BLANKS, QuotingError, Record, split, squeeze
from peermeans.kmeans.inputs.separator import SEPARATORS, find_separator, first_records
from peermeans.kmeans.inputs.text import Text

_SAMPLE_BYTES, _SAMPLE_ROWS, _FEWEST_ROWS = 1 << 17, 1000, 30
_DATE = re.compile(r"\d{1,4}([-/.:])\d{1,2}\1\d{1,4}\b|\d{1,2}:\d\d$|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}$")
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|datum|fecha)(?![a-z]))|[a-z]Date$")
_DAY_NUMBER = re.compile(r"(19|20)\d\d[01]\d[0-3]\d|[1-6]\d{4}([.,]\d+)?")  # 20240131, or as a sheet counts days
_TOTAL = re.compile(r"((grand|overall) )?(totals?|totale|totaal|sum|summe|gesamt|итого|合計|合计):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    schema: Schema
    spelling: Spelling
    start: int  # the offsets between which the rows lie
    stop: int
    fewest_cells: int  # in a row; any further columns are nameless and empty
    bare: frozenset[str]  # the columns whose first rows hold only numbers that need no tidying


def find_layout(text: Text, options: InputOptions) -> Layout:
    begin = _skip(text, options.skip_lines or 0)
    head = _head(text, begin)
    spelling = Spelling(missing=options.missing_values)
    separator = "," if text.is_sheet else options.separator or find_separator(text, head, begin, spelling)
    records = first_records(text, head, begin, separator, _SAMPLE_ROWS)
    if all(record.blank or record.marked for record in records):
        raise InputError(f"{text.name} is empty" if not head.strip() else f"{text.name} has no rows")
    sample = Sample(records, spelling, options, lambda line: text.place(begin, line))
    header, first_line, skipped = find_header(sample)
    rows = [record for record in sample.rows if record.line >= first_line]
    names = distinct_names([cell if cell.strip(FILLER) else "" for cell in header or [""] * sample.width])
    cells = [[row.cells[at] for row in rows if at < len(row.cells)] for at in range(len(names))]
    columns = [_classify(name, column, spelling) for name, column in zip(names, cells, strict=True)]
    if header:
        columns = [c._replace(nameless=not cell.strip(FILLER)) for c, cell in zip(columns, header, strict=True)]
    numeric = {column.name: own for column, own in zip(columns, cells, strict=True) if column.kind == "number"}
    decimal = options.decimal or _find_decimal(text.name, numeric, separator)
    spelling = Spelling(decimal, spelling.missing, separator, text.recoded or text.read(0, 3) == codecs.BOM_UTF8)
    pattern = re.compile(f"(?:[-+0-9eE{spelling.decimal or '.'}]*[0-9])?")
    bare = frozenset(name for name, own in numeric.items() if all(map(pattern.fullmatch, own)))
    start = begin + len(head) - len(head.split(b"\n", first_line)[-1]) if head.count(b"\n") >= first_line else text.size
    stop, footer = _find_end(text, start, separator, spelling, len(names))
    notes = [
        *text.notes,
        *([f"separated by {SEPARATORS.get(separator, repr(separator))}"] * (len(names) > 1 and not text.is_sheet)),
        *(["decimal commas"] * (spelling.decimal == ",")),
        *(["no header"] * (not header)),
        *skipped,
        *footer,
    ]
    needed = [at + 1 for at, column in enumerate(columns) if not (column.nameless and column.kind == "empty")]
    schema = Schema(text.name, columns, bool(header), notes)
    return Layout(schema, spelling, start, stop, max(needed, default=1), bare)


def _skip(text: Text, lines: int) -> int:
    offset = len(codecs.BOM_UTF8) if text.read(0, 3) == codecs.BOM_UTF8 else 0
    while lines and (data := text.read(offset, offset + _SAMPLE_BYTES)):
        found = min(lines, data.count(b"\n"))
        lines -= found
        offset += len(data) - (0 if lines else len(data.split(b"\n", found)[-1]))
    return offset


def _head(text: Text, begin: int) -> bytes:
    """Whole lines, enough of them to judge by."""
    length = _SAMPLE_BYTES
    while begin + length < text.size:
        head = text.read(begin, begin + length)
        filled = len(re.findall(rb"(?m)^[^#\r\n].*\n", head))
        if filled >= _FEWEST_ROWS or (length > LONGEST_LINE // 2 and filled >= 2) or length > 2 * LONGEST_LINE:
            if not filled and b"\n" not in head[-LONGEST_LINE:]:
                raise text.too_long(begin + head.rfind(b"\n") + 1)
            return head[: head.rfind(b"\n") + 1]
        length *= 2
    return text.read(begin, text.size)


def _classify(name: str, cells: Sequence[str], spelling: Spelling) -> Column:
    """A few words among numbers leave a column numeric, so that they are reported and the column is not lost."""
    numbers, words = Counter[str](), Counter[str]()
    for cell, count in Counter(cells).items():
        if (
            cell.lstrip("-").replace(".", "", 1).isdecimal() and not spelling.missing
        ):  # the usual case, without patterns
            numbers[cell] = count
        elif not spelling.is_missing(cell):
            torn = ("[" in cell) != ("]" in cell)  # the first or last number of a list that was printed as a row
            (numbers if spelling.is_number(cell.strip("[]") if torn else cell) else words)[cell] = count
    column = Column(name)
    if numbers and (numbers.total() >= words.total() or len(numbers) > len(words)):
        is_date = _DATE_NAME.search(name) and not words and all(map(_DAY_NUMBER.fullmatch, numbers))
        return column._replace(kind="date") if is_date else column
    kind = "empty" if not words else "date" if all(map(_DATE.match, words)) else "text"
    return column._replace(kind=kind, unsure=len(words) <= 1)


def _find_decimal(name: str, numeric: dict[str, list[str]], separator: str) -> str:
    votes = Counter[str]()
    doubts: dict[str, tuple[str, str]] = {}
    for column, cells in numeric.items():
        enough = votes.total() + 10
        for cell in (cell for cell in cells if "," in cell or "." in cell):
            if votes.total() == enough:
                break
            point, comma = WITH_POINT.match(cell), WITH_COMMA.match(cell)
            if point and comma:
                doubts.setdefault("," if "," in cell else ".", (column, cell))
            elif point or comma:
                votes["." if point else ","] += 1
    if votes:
        return votes.most_common(1)[0][0]
    if doubt := doubts.get(",") or (doubts.get(".") if separator == ";" else None):
        raise InputError(
            f"{name}, column {doubt[0]!r}: {doubt[1]!r} could have decimals or thousands; "
            "give the file's decimal mark as --decimal . or --decimal ,"
        )
    return ""


def _find_end(text: Text, start: int, separator: str, spelling: Spelling, width: int) -> tuple[int, list[str]]:
    """Where the rows end: before empty rows, before notes below an empty row, and before a row of totals."""
    begin = max(start, text.size - (1 << 15))
    tail = text.read(begin, text.size).splitlines(keepends=True)[begin > start :]
    stop = offset = text.size
    notes: list[str] = []
    pending: list[str] = []  # lines that are notes if an empty row stands above them
    for line in reversed(tail):
        offset -= len(line)
        try:
            record = next(split((squeeze(line) if separator == BLANKS else line).decode(), separator), Record(0, []))
        except (QuotingError, UnicodeError):
            break
        filled = [cell.strip(PADDING) for cell in record.cells if cell.strip(FILLER)]
        if line.count(b'"') % 2 or offset <= start or (width == 1 and not record.blank):
            break
        if record.blank:
            stop, notes, pending = offset, notes + pending, []
        elif len(filled) == 1 and not spelling.is_number(filled[0]) and not spelling.is_missing(filled[0]):
            pending += [] if record.marked else [f"the note {filled[0][:30]!r} at the end is left out"]
        else:
            if filled and not pending and _TOTAL.fullmatch(filled[0]):
                stop, notes = offset, [*notes, f"the last row, {filled[0]!r}, is left out"]
            break
    return stop, notes
