"""Telling from its first cells whether a column of text holds numbers, dates or words."""

import re
from collections import Counter
from collections.abc import Sequence

from peermeans.kmeans.inputs.cells import Spelling
from peermeans.kmeans.inputs.columns import Column

_DATE = re.compile(r"\d{1,4}([-/.:])\d{1,2}\1\d{1,4}\b|\d{1,2}:\d\d$|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}$")
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(date|datum|fecha)(?![a-z]))|[a-z]Date$")
_DAY_NUMBER = re.compile(r"(19|20)\d\d[01]\d[0-3]\d|[1-6]\d{4}([.,]\d+)?")  # 20240131, or as a sheet counts days
_BOUNDS = "<>≤≥= "  # before a reading beyond an instrument's range


def classify(name: str, cells: Sequence[str], spelling: Spelling) -> Column:
    """A few words among numbers leave a column numeric, so that they are reported and the column is not lost."""
    numbers, words = Counter[str](), Counter[str]()
    for cell, count in Counter(cells).items():
        is_plain = cell.lstrip("-").replace(".", "", 1).isdecimal()  # the usual case needs no pattern
        if is_plain and not spelling.missing:
            numbers[cell] = count
        elif not spelling.is_missing(cell):
            torn = ("[" in cell) != ("]" in cell)  # the first or last number of a list that was printed as a row
            (numbers if spelling.is_number(cell.strip("[]") if torn else cell) else words)[cell] = count
    column = Column(name)
    only_bounds = all(spelling.is_number(word.lstrip(_BOUNDS)) for word in words)
    if numbers and (numbers.total() >= words.total() or len(numbers) > len(words) or only_bounds):
        is_date = _DATE_NAME.search(name) and not words and all(map(_DAY_NUMBER.fullmatch, numbers))
        return column._replace(kind="date") if is_date else column
    kind = "empty" if not words else "date" if all(map(_DATE.match, words)) else "text"
    return column._replace(kind=kind, unsure=len(words) <= 1)
