"""Telling the names of the columns from titles above them and from data below."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import FILLER, TOTAL, Spelling
from peermeans.kmeans.inputs.comments import Comments
from peermeans.kmeans.inputs.options import InputOptions
from peermeans.kmeans.inputs.records import BLANKS, Record

_ROWS_TO_JUDGE = 100
_YEARS = range(1900, 2101)
_UNIT = re.compile(
    r"-+|[(\[].*[)\]]|[%$€£°]\w?|(?:[kcmµn]?[mglsVAW]|k?Pa|k?Hz|h|min|ppm|USD|EUR|years?|days?)[23²³]?(/\w+)?"
)


class Sample:
    """The first records of a text."""

    def __init__(
        self, records: list[Record], spelling: Spelling, options: InputOptions, place: Callable[[int], str]
    ) -> None:
        self.records, self.spelling, self.options, self.place = records, spelling, options, place
        marked = [record for record in records if record.marked]
        plain = [record for record in records if record.is_plain]
        self._measure(plain or marked)
        self.comments = Comments(self.width, 0 not in self.numeric, spelling.separator == BLANKS).learn(marked)
        top = plain[0].line if plain else -1  # what is marked above that may be details of an export
        unmarked = [record for record in marked if record.line > top and self.comments.is_row(record)]
        self.rows = sorted(plain + unmarked)
        if unmarked:
            self._measure(self.rows)

    def _measure(self, rows: list[Record]) -> None:
        judged = rows[:_ROWS_TO_JUDGE]
        counted = [row for row in judged if any(map(self.spelling.is_number, row.cells))] or judged
        self.width = Counter(len(row.cells) for row in counted).most_common(1)[0][0]
        table = zip(*(row.cells for row in counted if len(row.cells) == self.width), strict=True)
        self.numeric = [at for at, cells in enumerate(table) if (n := self.count(cells))[0] and n[0] >= n[1]]

    def count(self, cells: Sequence[str]) -> tuple[int, int]:
        """Numbers and words."""
        numbers = sum(map(self.spelling.is_number, cells))
        return numbers, len(cells) - numbers - sum(map(self.spelling.is_missing, cells))

    def over_numbers(self, row: Record) -> list[str]:
        """A row's cells in the numeric columns."""
        return [row.cells[at] for at in self.numeric if at < len(row.cells)]


def find_header(sample: Sample) -> tuple[list[str], int, list[str]]:
    """The names, if there are any; the line where the data starts; and notes on the lines that are left out."""
    rows, options = sample.rows, sample.options
    header = None if options.header is False else _header_row(sample)
    if header is not None:
        at = rows.index(header)
        goes_on = at + 2 < len(rows) and (_is_units(sample, rows[at + 1]) or _names_index(rows[: at + 2]))
        notes = _title_notes(at) + ["the row below the header holds no data, and is left out"] * goes_on
        at += goes_on
        labels = [row.cells[0] for row in rows[at + 1 :]]
        if len(labels) > 2 and TOTAL.fullmatch(labels[0]) and labels[0] not in labels[1:]:
            at, notes = at + 1, [*notes, f"the first row, {labels[0]!r}, is left out"]
        last = rows[at]
        after = (record.line for record in sample.records if record.line > last.line and record.cells)
        line = next(after, last.line + 1 + "".join(last.cells).count("\n"))
        return _fit_names(sample, header, rows[at + 1 :]), line, notes
    titles = 0 if options.skip_lines is not None else len([*takewhile(lambda row: _is_title(sample, row), rows[:-1])])
    first = sample.records.index(rows[titles])
    while first and (above := sample.records[first - 1]).marked and sample.comments.is_row(above) is not False:
        first -= 1
    names = _commented_names(sample, sample.records[first - 1]) if first and options.header is not False else []
    return names, sample.records[first].line, _title_notes(titles)


def _title_notes(count: int) -> list[str]:
    return [f"lines left out above the table: {count}"] if count else []


def _is_units(sample: Sample, row: Record) -> bool:
    filled = [cell for cell in row.cells if cell.strip(FILLER)]
    enough = len(filled) > 1 or len(sample.numeric) < sample.width > 2
    return enough and all(map(_UNIT.fullmatch, filled)) and not sample.count(filled)[0]


def _names_index(rows: list[Record]) -> bool:
    """Below a header of several rows, pandas gives the names of its index a row of their own: the last of these."""
    *header, names = (row.cells for row in rows[-3:])
    count = len([*takewhile(bool, names)])
    if len(header) < 2 or count == 0 or any(names[count:]):
        return False
    spans = all(len(row) == len(names) > count and not any(row[1:count]) and row[count] for row in header)
    return spans and all(header[-1][count:])  # further up, a sheet merges equal names


def _header_row(sample: Sample) -> Record | None:
    rows, options = sample.rows, sample.options
    if options.skip_lines is not None:
        above = rows[:1]
    else:
        above = [*takewhile(lambda row: not _is_data(sample, row), rows[:_ROWS_TO_JUDGE])]
    if rows[0].cells == ["", "0"] and all(row.cells[0] for row in rows[1:]):  # a pandas series with no name
        return rows[0]
    if not sample.numeric:
        return next(row for row in rows if len(row.cells) == sample.width)
    worded = [row for row in above if (n := sample.count(sample.over_numbers(row) or row.cells))[1] > n[0]]
    fitting = [row for row in worded if len(row.cells) == sample.width and (_names(row) > 1 or sample.width <= 2)]
    first_data = next((row for row in rows if _is_data(sample, row)), rows[0])
    if fitting:
        last_gap = max((r.line for r in sample.records if r.blank and r.line < fitting[-1].line), default=-1)
        best = max((row for row in fitting if row.line > last_gap), key=_names)  # the first of equals: no row is lost
        covers = 2 * sample.count(sample.over_numbers(best))[1] > len(sample.numeric)  # unlike a pivot table's caption
        if (_names(best) > 1 and covers) or not _names_are_numbers(sample, first_data):
            return best
    if _names_are_numbers(sample, first_data):
        return first_data
    if options.header:
        return next(row for row in rows if len(row.cells) > 1 or sample.width == 1)
    return next((row for row in reversed(worded) if _names(row) > 1), None)


def _names(row: Record) -> int:
    return len({cell for cell in row.cells if cell.strip(FILLER)})


def _is_data(sample: Sample, row: Record) -> bool:
    return len(row.cells) >= sample.width and 2 * sample.count(sample.over_numbers(row))[0] > len(sample.numeric)


def _is_title(sample: Sample, row: Record) -> bool:
    numbers, words = sample.count(row.cells)
    return not numbers and words > 0 and len(row.cells) < sample.width


def _names_are_numbers(sample: Sample, row: Record) -> bool:
    """Such as pandas' 0, 1, 2, years or wavelengths: they rise from left to right, as data seldom does."""
    values = _rising(sample, sample.over_numbers(row))
    below = [sample.over_numbers(other) for other in sample.rows[:_ROWS_TO_JUDGE] if other.line > row.line]
    if not values or not below or sample.options.header:
        return False
    if all(value in _YEARS for value in values):
        if any(re.fullmatch(r"(19|20)\d\d", cells[-1]) for cells in below if cells):
            return False
        sure, possible = len(values) > 1, sample.count(row.cells)[1] > 0
    elif len(values) > 1 and values == list(range(len(values))):
        fractions = not any(all(re.fullmatch("-?[0-9]+", cell) for cell in cells) for cells in below)
        sure, possible = not row.cells[0] or (fractions and (len(values) > 2 or len(below) >= 20)), len(values) > 2
        possible = possible and not any(_rising(sample, cells) for cells in below)
    else:
        sure, possible = False, len(values) >= 5 and not any(_rising(sample, cells) for cells in below)
        possible = possible and (len(values) >= 10 or len({after - before for before, after in pairwise(values)}) == 1)
    if possible and not sure:
        raise InputError(
            f"{sample.place(row.line)}: {', '.join(row.cells[:4])} could be names of columns or data; "
            "say which with --header or --no-header"
        )
    return sure


def _rising(sample: Sample, cells: list[str]) -> list[float]:
    """The numbers among some cells, if each is above the one before."""
    values = [float(cell.replace(",", ".")) for cell in cells if re.fullmatch("[0-9]+([.,][0-9]+)?", cell)]
    rises = len(values) == sample.count(cells)[0] and all(before < after for before, after in pairwise(values))
    return values if rises else []


def _fit_names(sample: Sample, header: Record, below: list[Record]) -> list[str]:
    """One name for each cell of a row. Rows with too few or too many cells are reported when they are read."""
    names, lacking = header.cells, sample.width - len(header.cells)
    if lacking <= 0 or not below:
        return names
    if not any(cell.strip(FILLER) for row in below for cell in row.cells[len(names) :]):
        return names + [""] * lacking
    firsts = [row.cells[0] for row in below]
    numbered = firsts == [str(number + 1) for number in range(len(firsts))]
    numbered |= sample.spelling.separator == BLANKS and all(map(str.isdecimal, firsts))  # some rows, or from 0
    if lacking == 1 and len(set(firsts)) == len(firsts) > 1 and (numbered or 0 not in sample.numeric):
        return ["", *names]  # R writes no name above its row names
    return names


def _commented_names(sample: Sample, record: Record) -> list[str]:
    """NumPy writes its header as a comment, and a column of row numbers may be called #."""
    if not record.marked or sample.count(record.cells)[0]:
        return []
    first = record.cells[0].lstrip("# ")
    names = [first, *record.cells[1:]] if first else record.cells[len(record.cells) > sample.width :]
    return names if len(names) == sample.width > 1 else []
