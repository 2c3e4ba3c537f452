"""Finding from a text's first lines how its table is laid out: separator, header, kinds of column, decimal mark."""

import re
from collections import Counter
from dataclasses import dataclass

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import FILLER, WITH_COMMA, WITH_POINT, Spelling
from peermeans.kmeans.inputs.columns import Schema, distinct_names
from peermeans.kmeans.inputs.comments import Comments
from peermeans.kmeans.inputs.header import Sample, find_header
from peermeans.kmeans.inputs.kinds import classify
from peermeans.kmeans.inputs.options import LONGEST_LINE, InputOptions
from peermeans.kmeans.inputs.separator import SEPARATORS, find_separator, first_records
from peermeans.kmeans.inputs.text import Text

_SAMPLE_BYTES, _SAMPLE_ROWS, _FEWEST_ROWS = 1 << 17, 1000, 30


@dataclass(frozen=True)
class Layout:
    schema: Schema
    spelling: Spelling
    comments: Comments
    start: int  # the offset of the first row
    fewest_cells: int  # in a row; any further columns are nameless and empty
    bare: frozenset[str]  # the columns whose first rows hold only numbers that need no tidying


def find_layout(text: Text, options: InputOptions, with_kinds: bool) -> Layout:
    begin = _skip(text, options.skip_lines or 0)
    head = _head(text, begin)
    spelling = Spelling(missing=options.missing_values)
    separator = "," if text.is_sheet else options.separator or find_separator(text, head, begin, spelling)
    # Beyond the first few, rows tell only the kinds of column, and whether commas stand inside numbers.
    thorough = with_kinds or separator == ";" or (b'"' if separator == "," else b",") in head
    records = first_records(text, head, begin, separator, _SAMPLE_ROWS if thorough else min(_SAMPLE_ROWS, 128))
    if all(record.blank for record in records):
        raise InputError(f"{text.name} is empty" if not head.strip() else f"{text.name} has no rows")
    sample = Sample(records, spelling._replace(separator=separator), options, lambda line: text.place(begin, line))
    if not sample.rows:
        raise InputError(f"{text.name} has no rows, only comments")
    header, first_line, skipped = find_header(sample)
    rows = [record for record in sample.rows if record.line >= first_line]
    names = distinct_names([cell if cell.strip(FILLER) else "" for cell in header or [""] * sample.width])
    cells = [[row.cells[at] for row in rows if at < len(row.cells)] for at in range(len(names))]
    columns = [classify(name, column, spelling) for name, column in zip(names, cells, strict=True)]
    if header:
        columns = [c._replace(nameless=not cell.strip(FILLER)) for c, cell in zip(columns, header, strict=True)]
    numeric = {column.name: own for column, own in zip(columns, cells, strict=True) if column.kind == "number"}
    decimal = options.decimal or _find_decimal(text.name, numeric, separator)
    spelling = Spelling(decimal, spelling.missing, separator, text.recoded or text.start > 0)
    pattern = re.compile(f"(?:[-+0-9eE{spelling.decimal or '.'}]*[0-9])?")
    bare = frozenset(name for name, own in numeric.items() if all(map(pattern.fullmatch, own)))
    start = begin + len(head) - len(head.split(b"\n", first_line)[-1]) if head.count(b"\n") >= first_line else text.size
    notes = [
        *text.notes,
        *([f"separated by {SEPARATORS.get(separator, repr(separator))}"] * (len(names) > 1 and not text.is_sheet)),
        *(["decimal commas"] * (spelling.decimal == ",")),
        *(["no header"] * (not header)),
        *skipped,
    ]
    needed = [at + 1 for at, column in enumerate(columns) if not (column.nameless and column.kind == "empty")]
    schema = Schema(text.name, columns, bool(header), notes)
    return Layout(schema, spelling, sample.comments, start, max(needed, default=1), bare)


def _skip(text: Text, lines: int) -> int:
    offset = text.start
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
        filled = len(re.findall(rb"(?m)^(?:[^#\r\n]|#[^\s#]).*\n", head))
        if filled >= _FEWEST_ROWS or (length > LONGEST_LINE // 2 and filled >= 2) or length > 2 * LONGEST_LINE:
            if not filled and b"\n" not in head[-LONGEST_LINE:]:
                raise text.too_long(begin + head.rfind(b"\n") + 1)
            return head[: head.rfind(b"\n") + 1]
        length *= 2
    return text.read(begin, text.size)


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
        if (decimal := votes.most_common(1)[0][0]) == ",":
            _refuse_thousands(name, numeric)
        return decimal
    if doubt := doubts.get(",") or (doubts.get(".") if separator == ";" else None):
        raise unclear_mark(f"{name}, column {doubt[0]!r}", doubt[1])
    return ""


def _refuse_thousands(name: str, numeric: dict[str, list[str]]) -> None:
    """No format of decimals writes both 1,360 and 980, so such a column was pasted in from elsewhere."""
    for column, cells in numeric.items():
        commas = [cell for cell in cells if "," in cell]
        padded = next((cell for cell in commas if cell.endswith("0")), None)
        if padded and all(map(WITH_POINT.match, commas)) and len({c for c in cells if c.isdecimal()} - {"0"}) > 1:
            raise InputError(
                f"{name}, column {column!r}: {padded!r} looks like thousands, but other columns have decimal commas; "
                "take the commas out of this column, or give --decimal , if they are decimal too"
            )


def unclear_mark(place: str, cell: str) -> InputError:
    return InputError(
        f"{place}: {cell!r} could have decimals or thousands; "
        "give the file's decimal mark as --decimal . or --decimal ,"
    )
