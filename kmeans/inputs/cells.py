"""How people spell numbers and missing values. The patterns serve both Python and Polars."""

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import polars as pl

# In lower case. The second set could as well be levels of a category, so it counts only among numbers.
NO_LEVEL = frozenset({"", "na", "n/a", "nan", "null", "?", "#n/a", "#na", "<na>", "n.a.", "n.a", "\\n", "nat"})
NO_LEVEL |= {"#nv", "#n/b", "#n/d"}  # #N/A in other languages
NO_NUMBER = NO_LEVEL | {"-", "--", "\u2013", "\u2014", ".", "..", "none", "nil", "missing", "-nan", "n/d", "#null!"}
PADDING = " \t\r\n\0\u00a0\u202f\u200b\ufeff"
FILLER = PADDING + ",;"  # a cell with nothing else is empty: spreadsheets leave stray separators

_CURRENCY = "(?:[A-Z]{0,2}\\$|[€£¥₹₩₽₺₪₫₴₱฿]|USD|EUR|GBP|CHF|zł|Kč|kr\\.?)"
_SPACE, _MINUS = "[ \u00a0\u202f\u2009]?", "\\-\u2212\u2013"
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
TOTAL = re.compile(
    r"(?i)((grand|overall) )?(total(s|e|e complessivo| g[eé]n[eé]ral| geral)?|(eind)?totaal|sum|summe|gesamt"
    r"|(gesamt)?ergebnis|(общий )?итого?|[合総]計|[合总]计):?"
)
MINUS = f"^[^0-9]*[({_MINUS}]|-$"
NO_MONEY = re.compile(f"^(?:{_CURRENCY} *-|- *{_CURRENCY})$")  # 0 in a spreadsheet's accounting format


def number_pattern(decimal: str) -> str:
    """Numbers as spreadsheets show them: 1,234.5 or -$12 or (12) or 7%. With no `decimal` known, commas are refused."""
    point = "," if decimal == "," else "\\."
    group = "[ '\u2019\u00a0\u202f\u2009" + {".": ",", ",": ".", "": ""}[decimal] + "]"
    whole = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}|[0-9]+"
    digits = f"(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+"
    lead = f"(?:(?:{_CURRENCY} *)?\\()?[+{_MINUS}]?(?:{_CURRENCY} *)?{_SPACE}[{_MINUS}]?"
    power = "(?:[eE][+-]?|[dD][+-])[0-9]{1,9}"  # Fortran writes a D
    return f"^'?{lead}(?P<digits>{digits})(?P<power>{power})?{_SPACE}(?P<percent>%)?{_CURRENCY}?[)-]?$"


WITH_POINT, WITH_COMMA = re.compile(number_pattern(".")), re.compile(number_pattern(","))


class Spelling(NamedTuple):
    decimal: str = ""  # "." or ","; empty if the file does not show it
    missing: tuple[str, ...] = ()  # the user's own words
    separator: str = ","
    marked: bool = False  # the text is not plain UTF-8, so a spreadsheet needs a byte-order mark to read a copy

    def is_missing(self, cell: str) -> bool:
        return cell.strip(FILLER).lower() in NO_NUMBER or cell in self.missing

    def is_number(self, cell: str) -> bool:
        """With either decimal mark."""
        found = WITH_POINT.match(cell) or WITH_COMMA.match(cell) or _INFINITY.fullmatch(cell) or NO_MONEY.match(cell)
        return bool(found) and cell not in self.missing


class Batch(NamedTuple):
    """Some rows of a table. Numbers may still be text."""

    frame: "pl.DataFrame"
    spelling: Spelling = Spelling()
    checked: frozenset[str] = frozenset()  # columns that are known to hold only numbers and missing cells
