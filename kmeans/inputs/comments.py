"""Telling a comment from a row whose first cell starts with #."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from peermeans.kmeans.inputs.cells import Spelling
from peermeans.kmeans.inputs.records import Record


class Comments(NamedTuple):
    """What a table shows of how it uses #."""

    width: int
    text_first: bool  # its first column is not numeric
    spaced: bool  # blanks separate its cells, so that any remark has several
    starts_rows: bool | None = None  # None: its first lines have neither a clear comment nor a clear row with #

    def learn(self, marked: Sequence[Record]) -> "Comments":
        verdicts = set(map(self.is_row, marked))
        return self._replace(starts_rows=False if False in verdicts else True if True in verdicts else None)

    def is_row(self, record: Record) -> bool | None:
        """Of a marked record. None if it could as well be a row that was commented out."""
        first, *rest = map(str.strip, record.cells)
        if not rest or (self.only_rows and len(record.cells) == self.width):
            return bool(rest)
        numbers = [*map(Spelling().is_number, rest)]
        if len(record.cells) != self.width:  # it could be a damaged row
            in_doubt = self.text_first and " " not in first and any(numbers)
        elif not first.strip("#"):  # a lone # as a name, or the #### of a cell too narrow
            return (self.text_first or len(first) > 2) and all(numbers)
        elif not self.text_first:  # #1042 could be an order's number
            in_doubt = first[1:].isdecimal()
        elif not re.match(r"#[^\s#]", first):  # such as "# of rooms"
            in_doubt = any(numbers)
        elif any(numbers):  # a color, a tag or a rank
            return True
        else:
            in_doubt = " " not in first and all(map(Spelling().is_missing, rest))
        return self.starts_rows if in_doubt and not self.spaced else False

    @property
    def only_rows(self) -> bool:
        """Whether every line with the table's number of cells is a row."""
        return bool(self.starts_rows) and not self.spaced
