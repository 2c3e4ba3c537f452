"""Finding what stands between the cells of a text."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import PADDING, Spelling
from peermeans.kmeans.inputs.options import MOST_COLUMNS
from peermeans.kmeans.inputs.records import BLANKS, QuotingError, Record, split, squeeze
from peermeans.kmeans.inputs.text import Text

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", BLANKS: "spaces"}  # the first wins a tie


def first_records(text: Text, head: bytes, begin: int, separator: str, most: int) -> list[Record]:
    """The first records, with their cells trimmed, up to any whose quotes are wrong or cut off."""
    records, filled = [], 0
    try:
        for record in split(text.decode(squeeze(head) if separator == BLANKS else head, begin), separator):
            line, cells, marked = record
            if len(cells) > MOST_COLUMNS:
                raise InputError(f"{text.place(begin, line)} has {len(cells):,} columns; the limit is {MOST_COLUMNS:,}")
            is_drawn = record.is_client_remark or (filled < 2 and record.is_rule)  # further down, dashes are cells
            records.append(Record(line, [] if is_drawn else [cell.strip(PADDING) for cell in cells], marked))
            filled += records[-1].is_plain
            if filled == most:
                break
    except QuotingError as error:
        if filled < 2:
            raise text.badly_quoted(begin, error.args[0]) from None
    if separator == "\t":  # columns lined up with several tabs
        rows = [record.cells for record in records if len(record.cells) > 1 and record.is_plain]
        if len({len(cells) - cells.count("") for cells in rows}) == 1 and len(set(map(len, rows))) > 1:
            records = [record._replace(cells=list(filter(None, record.cells))) for record in records]
    return records


class _Reading:
    """The first rows as one separator splits them."""

    def __init__(self, records: list[Record], spelling: Spelling) -> None:
        filled = [record for record in records if not record.blank]
        self.rows = [record.cells for record in filled if not record.marked] or [record.cells for record in filled]
        numbers = [[cell for cell in row if spelling.is_number(cell)] for row in self.rows]
        numeric = [row for row, found in zip(self.rows, numbers, strict=True) if found]
        self.widths = Counter(map(len, numeric or self.rows or [[""]]))
        self.width = self.widths.most_common(1)[0][0]
        first = next(
            (found for row, found in zip(self.rows, numbers, strict=True) if len(row) == self.width or found), []
        )
        self.digits = _digits(chain(*numbers))  # that stand in numbers
        self.has_header = self.digits > 0 and not first
        self.is_tidy = self.digits == _digits(chain(*numeric))  # no digit is caught in a word
        self.has_words = any(map(str.isalpha, "".join(chain(*numeric))))


def find_separator(text: Text, head: bytes, begin: int, spelling: Spelling) -> str:
    """The one that finds a header above numbers, and leaves the most digits in numbers."""
    readings, refusals = {}, []
    absent = [separator for separator in SEPARATORS if separator != BLANKS and separator.encode() not in head]
    for separator in (separator for separator in SEPARATORS if separator not in absent[1:]):  # those all read alike
        try:
            readings[separator] = _Reading(first_records(text, head, begin, separator, 100), spelling)
        except InputError as refusal:
            refusals.append(refusal)
    tables = {separator: reading for separator, reading in readings.items() if reading.width > 1}
    scores = {
        separator: (found.digits > 0, found.has_header, float(found.digits)) for separator, found in tables.items()
    }
    if (spaced := tables.get(BLANKS)) is not None:  # spaces also stand inside dates, names and addresses
        even_rival = any(
            other is not spaced and set(map(len, other.rows)) == {other.width} for other in tables.values()
        )
        if not spaced.digits or (spaced.has_words and even_rival and sum(score[0] for score in scores.values()) == 1):
            del scores[BLANKS]
        elif not spaced.is_tidy:
            scores[BLANKS] = True, spaced.has_header, 0.5
    if refusals and not any(reading.digits for reading in readings.values()):
        raise refusals[0]
    unsplit = next((separator for separator in readings if separator not in tables), ";")
    best = max(scores, key=scores.__getitem__, default=unsplit)
    if best in tables and unsplit in readings and len(tables[best].rows[0]) == 1:
        title, *lines = (" ".join(row) for row in readings[unsplit].rows)
        if not spelling.is_number(title) and all(spelling.is_number(c) or spelling.is_missing(c) for c in lines):
            if len(tables[best].widths) > 1:
                return unsplit
            raise InputError(
                f"{text.name}: {lines[0]!r} under {title!r} could be one number or several; give --separator ';' "
                f"for one column, or --separator {best!r} for several"
            )
    return best


def _digits(cells: Iterable[str]) -> int:
    return len(re.sub("[^0-9]+", "", "".join(cells)))
