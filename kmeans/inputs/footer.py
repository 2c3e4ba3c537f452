"""Telling the last rows of a table from the notes and totals below them."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles, Flags
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import FILLER, PADDING, TOTAL, Batch, Spelling
from peermeans.kmeans.inputs.columns import Schema
from peermeans.kmeans.inputs.conversion import cells_frame, to_numbers
from peermeans.kmeans.inputs.records import BLANKS, QuotingError, Record, split, squeeze
from peermeans.kmeans.inputs.text import Text

_TAIL_BYTES, _LAST_ROWS, _MOST_TOTALS = 1 << 15, 24, 8
_SMALL_BYTES = 1 << 18  # a larger table is added up only if one of its last rows stands out
_RARE = 1e-4  # a chance that is not put down to chance
_MEAN = re.compile(r"(?i)(average|avg|mean|mittelwert|durchschnitt|moyenne|promedio)[.:]?")
# These need no proof, and may have none: a pivot table averages the rows behind it, not those that it shows.
_TOTAL = re.compile(rf"{TOTAL.pattern}|\(?all\)?|overall")
_NOTE = re.compile(r"(?i)[*†©]|(data )?(sources?|notes?|quelle|fuente|fonte|bron) ?:")
# One of these alone could be somebody's name.
_STATISTIC = re.compile(r"(?i)(m(in|ax)(imum)?|median|count|n|sd|st(d|d?\.? ?dev)|standard deviation|var(iance)?)[.:]?")


class Line(NamedTuple):
    offset: int
    cells: list[str]
    label: str  # its first filled cell


class End(NamedTuple):
    stop: int  # the offset where the rows end
    notes: list[str]
    last: Sequence[Line] = ()  # some rows above that, from the bottom up; never the table's first


def find_end(text: Text, start: int, spelling: Spelling, width: int) -> End:
    """Before empty rows and notes. A lone word is a note only below an empty row, a clear note or a total."""
    stop = below = text.size
    notes: list[str] = []
    pending: list[str] = []
    last: list[Line] = []
    for offset, record in _records_upward(text, start, spelling.separator):
        filled = [cell.strip(PADDING) for cell in record.cells if cell.strip(FILLER)]
        is_frame = record.is_rule and not pending and "+-" in "".join(filled)
        if record.blank or is_frame or record.is_client_remark:
            if not last:
                stop, notes, pending = offset, notes + pending, []
        elif not last and width > 1 and _may_be_note(filled, spelling, width):
            pending += [] if record.marked else [f"the note {filled[0][:30]!r} at the end is left out"]
            if _NOTE.match(filled[0]):
                stop, notes, pending = offset, notes + pending, []
        elif len(last) == _LAST_ROWS or record.marked or not filled or (pending and not TOTAL.fullmatch(filled[0])):
            break
        else:
            stop, notes, pending = below if pending else stop, notes + pending, []
            last.append(Line(offset, record.cells, filled[0]))
        below = offset
    return End(stop, notes, last)


def _records_upward(text: Text, start: int, separator: str) -> Iterator[tuple[int, Record]]:
    """With their offsets, for as long as there is no doubt where they start."""
    offset, lines = text.size, b""
    for line in reversed(text.read(max(start, text.size - _TAIL_BYTES), text.size).splitlines(keepends=True)[1:]):
        offset, lines = offset - len(line), line + lines
        if lines.count(b'"') % 2 == 0:
            try:
                record, *more = split((squeeze(lines) if separator == BLANKS else lines).decode() or "\n", separator)
            except (QuotingError, UnicodeError):
                return
            if more:
                return
            yield offset, record
            lines = b""


def _may_be_note(filled: list[str], spelling: Spelling, width: int) -> bool:
    if len(filled) == 1:
        return not (spelling.is_number(filled[0]) or spelling.is_missing(filled[0]))
    return 0 < len(filled) < width and bool(_NOTE.match(filled[0])) and ":" in filled[0]


def cut_totals(
    text: Text, end: End, schema: Schema, spelling: Spelling, rows_before: Callable[[int], Iterator[Batch]]
) -> End:
    """Leave out last rows that are called totals, or that hold the sums or means of the rows before an offset."""
    columns = [column for column in schema.columns if column.kind == "number"]
    if not columns or not end.last:
        return end
    named = len([*takewhile(lambda line: _is_named(text, line, spelling), end.last[:_MOST_TOTALS])])
    count = named if named > 1 or (named and not _STATISTIC.fullmatch(end.last[0].label)) else 0
    if schema.named or len(columns) < len(schema.columns):  # bare numbers come from no spreadsheet

        def numbers(batch: Batch) -> Doubles:
            return to_numbers(batch, columns, np.dtype(np.float64))[0]

        names = [column.name for column in schema.columns]
        last = numbers(Batch(cells_frame([line.cells for line in end.last], names), spelling))
        suspects = min(named + 2, len(last))
        if text.size <= _SMALL_BYTES or (not count and _stands_out(last[:suspects], last[suspects:])):
            above = map(numbers, rows_before(end.last[suspects - 1].offset))
            count = _count_totals(text, end.last, last[:suspects], named, above) or count
    if not count:
        return end
    labels = ", ".join(repr(line.label[:30]) for line in reversed(end.last[:count]))
    return End(end.last[count - 1].offset, [*end.notes, f"totals at the end are left out: {labels}"])


def _is_named(text: Text, line: Line, spelling: Spelling) -> bool:
    """Not if rows shortly above start with its word too, as with the level "Total" of a statistical table."""
    if not any(words.fullmatch(line.label) for words in (_TOTAL, _MEAN, _STATISTIC)):
        return False
    above = text.read(max(0, line.offset - 4 * _TAIL_BYTES), line.offset)
    separator = re.escape(spelling.separator)
    alike = rf'\n[ \t"{separator}]*{re.escape(line.label)}"? *[\t{separator}]'
    return len(line.cells) > 1 and not re.search(alike.encode(), above)


def _stands_out(suspects: Doubles, others: Doubles) -> bool:
    large = np.abs(suspects) / 3 > np.fmax.reduce(np.abs(others), initial=0)
    return len(others) > 0 and bool((2 * large.sum(axis=1) >= np.isfinite(suspects).sum(axis=1).clip(1)).any())


@np.errstate(all="ignore")
def _count_totals(text: Text, lines: Sequence[Line], suspects: Doubles, named: int, rest: Iterator[Doubles]) -> int:
    """How many of the suspects, from the bottom up, sum up all rows above them. The first `named` may hold anything."""
    above = _Above(suspects.shape[1])
    for values in rest:
        above.add(values)
    for count in range(len(suspects), 0, -1):
        row, line = suspects[count - 1], lines[count - 1]
        if all(above.chance(row) < _RARE for row in suspects[min(named, count - 1) : count]):
            return count
        if count <= named and above.repeats(row):
            raise InputError(
                f"{text.place(line.offset)}: the rows above add up to a multiple of {line.label!r}, so there are "
                "subtotals among them; save the table without these"
            )
        if named == count == 1 and _MEAN.fullmatch(line.label) and not above.has_means(row).any():
            raise InputError(
                f"{text.place(line.offset)}: {line.label!r} does not hold the means of the rows above, so it could be "
                "data; delete this row if it is not, or else move it up"
            )
        above.add(row[None])
    return 0


class _Above:
    """The numbers of the rows above some row."""

    def __init__(self, width: int) -> None:
        self._sums, self._counts, self._sample = np.zeros(width), np.zeros(width), np.empty((0, width))

    def add(self, values: Doubles) -> None:
        self._sums += np.nansum(values, axis=0)
        self._counts += np.isfinite(values).sum(axis=0)
        self._sample = np.vstack([self._sample, values[:: len(values) // 50 + 1]])[-100:]

    def repeats(self, total: Doubles) -> bool:
        """Each level of subtotals counts all rows once more."""
        times = (self._sums / total)[np.isfinite(total) & (total != 0)]
        return len(times) > 0 and any(np.allclose(times, n) and self._counts.max() > n for n in (2, 3, 4))

    def has_means(self, row: Doubles) -> Flags:
        return np.abs(row - self._sums / self._counts) <= 0.6 * _last_digits(row)

    def chance(self, row: Doubles) -> float:
        """Roughly how likely a row of data is to come this near to the sum or mean of each column."""
        sums, counts, sample = self._sums, self._counts, self._sample
        if len(sample) < 3:
            return 1.0
        unit, spread = _last_digits(row), np.sort(np.nan_to_num(np.abs(sample - row)), axis=0)[len(sample) // 2]
        as_sum, as_mean = (np.maximum(unit, 2 * np.abs(row - aim)) / spread for aim in (sums, sums / counts))
        as_sum /= np.where(np.abs(row) > 1.5 * np.fmax.reduce(np.abs(sample)), counts**2, 1)  # few tower above all
        # Columns that go together meet their means together, so a mean with no extra digit counts half.
        as_mean **= np.where(unit < np.fmin.reduce(_last_digits(sample)) / 2, 1, 0.5)
        has_sums = np.abs(row - sums) <= unit * np.sqrt(counts)  # the rows above may have been rounded too
        # A column that holds neither could have been any of them.
        chances = np.select([has_sums, self.has_means(row)], np.fmin(1, [as_sum, as_mean]), len(row))
        return float(np.exp(np.log(chances[np.isfinite(row) & ((row != 0) | (chances > 1))]).sum()))


def _last_digits(values: Doubles) -> Doubles:
    """What each value's last decimal place is worth."""
    places = 10.0 ** -np.arange(10)
    scaled = values[..., None] / places
    worth = np.where(np.abs(scaled - np.rint(scaled)) < 1e-6, places, 0).max(axis=-1)
    return np.asarray(np.maximum(worth, 1e-9 * np.abs(values)))
