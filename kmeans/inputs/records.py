"""Splitting lines into cells with care. This is for samples and irregular stretches; Polars parses the rest."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Flags
from peermeans.kmeans.inputs.cells import FILLER
from peermeans.kmeans.inputs.options import LONGEST_LINE
from peermeans.kmeans.inputs.storage import Bytes

BLANKS = " "  # as a separator: any run of spaces and tabs
QUOTE, NEWLINE = ord('"'), ord("\n")

_COMMENT = re.compile(r"[ \t]*#(?!N/?[AV]\b|N/[BD]\b|[¡¿]?[A-Z]+(/0)?[!?])")  # but for a spreadsheet's errors
_CLIENT_REMARK = re.compile(
    r"\(\d+ rows?( affected)?\)|\d+ rows? (in set.*|selected\.)|\[\d+ rows x \d+ columns]|\\\.|```\w*"
)
_RULE = re.compile(r"(?=.*[-=]{3})[-=+:|,; \t]*")

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


class Record(NamedTuple):
    line: int  # where it starts, from 0
    cells: list[str]
    marked: bool = False  # it starts as a comment does; a # in quotes does not count

    @property
    def blank(self) -> bool:
        """A lone "" is not: that is how a table of one column writes a missing value."""
        return self.cells != [""] and not "".join(self.cells).strip(FILLER)

    @property
    def is_plain(self) -> bool:
        return not (self.blank or self.marked)

    @property
    def is_rule(self) -> bool:
        """Such as a database client draws around its header."""
        return bool(_RULE.fullmatch("".join(self.cells)))

    @property
    def is_client_remark(self) -> bool:
        """Such as the count of rows that a database client prints last, or the fence around a pasted table."""
        return len(self.cells) < 10 and bool(_CLIENT_REMARK.fullmatch(" ".join(self.cells)))


class QuotingError(Exception):
    """Its argument is the line where the record starts."""


def split(text: str, separator: str) -> Iterator[Record]:
    """Text with runs of blanks must have been squeezed."""
    lines = [line if line.strip() else "\n" for line in io.StringIO(text, newline=None)]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != BLANKS, strict=True)
    start = 0
    try:
        for cells in reader:
            yield Record(start, cells, bool(_COMMENT.match(lines[start])))
            start = reader.line_num
    except csv.Error:
        raise QuotingError(start) from None


def quotes_in(chunk: bytes) -> int:
    """Several times as fast as `chunk.count`."""
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == QUOTE)) if b'"' in chunk else 0


def quoted(data: Bytes, already: bool = False) -> Flags:
    """Which bytes lie between quotes."""
    lengths = np.diff(np.flatnonzero(data == QUOTE), prepend=0, append=len(data))
    return np.repeat(np.arange(len(lengths)) % 2 != already, lengths)


def squeeze(chunk: bytes) -> bytes:
    """Leave one space between cells and none around them."""
    data = np.frombuffer(chunk, np.uint8)
    blank = (data == ord(" ")) | (data == ord("\t")) | (data == ord("\r"))
    if b'"' in chunk:
        blank &= ~quoted(data)
    keep = ~blank
    keep[1:] |= ~blank[:-1] & (data[:-1] != NEWLINE)  # the first blank after a cell
    data, blank = np.where(blank, np.uint8(ord(" ")), data)[keep], blank[keep]
    return bytes(data[~(blank & np.append(data[1:] == NEWLINE, True)[: len(data)])])
