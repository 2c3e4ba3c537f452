"""An input's columns, and which of them a job uses for what."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.options import MOST_COLUMNS, InputOptions
from peermeans.kmeans.inputs.preparation import Preparation, unnamed

_ID_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|key|no|nr|number|identifier)|id .*|#|index|idx|row|row ?(names?|num)|unnamed[ \d]+"
    r"|index level \d+|level 0"
    r"|(user|customer|cust|client|item|product|order|row|record|doc|patient|sample|object|student)id"
)


class Column(NamedTuple):
    name: str
    kind: str = "number"  # or "text", "date", "empty", "other", as far as the first rows tell
    narrow: bool = False  # float32 holds its values
    unsure: bool = False  # the first rows hold nothing, or one word only: numbers may follow
    nameless: bool = False  # a header leaves its name blank
    vector: str = ""  # the list column that it is an element of
    element: int = 0
    length: int = 0  # of that vector

    @property
    def whole(self) -> str:
        """The name of the input's own column: for an element, that of its list."""
        return self.vector or self.name

    @property
    def named_like_id(self) -> bool:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)
        blank = self.nameless or self.name == "...1"  # as R's readr names a blank
        return blank or bool(_ID_NAME.fullmatch(" ".join(re.findall(r"[^\W_]+|#", words)).casefold()))


@dataclass(frozen=True)
class Schema:
    name: str  # of the input, for messages
    columns: Sequence[Column]
    named: bool  # by the input itself
    notes: Sequence[str] = ()  # how the input was understood

    def __post_init__(self) -> None:
        if len(self.columns) > MOST_COLUMNS:
            raise InputError(f"{self.name} has {len(self.columns):,} columns; the limit is {MOST_COLUMNS:,}")

    @classmethod
    def plain(cls, name: str, width: int, narrow: bool) -> "Schema":
        return cls(name, [Column(column, narrow=narrow) for column in unnamed(width)], named=False)

    def dtype(self, chosen: Sequence[int]) -> np.dtype[Any]:
        """Of rows made of these columns."""
        return np.dtype(np.float32 if all(self.columns[index].narrow for index in chosen) else np.float64)

    def find(self, name: str) -> list[int]:
        """The column of this name, or a list column's elements. Case and punctuation count only between look-alikes."""
        if name in self._exact:
            return self._exact[name]
        alike = self._loose.get(_loosely(name), set())
        return self._exact[next(iter(alike))] if len(alike) == 1 else []

    def resolve(self, terms: Iterable[str]) -> list[int]:
        """The columns that a user means by names, positions and comma-separated lists of them, each once."""
        found: list[int] = []
        for term in terms:
            run = re.fullmatch(r"([0-9]{1,9})(?:(?:-|\.\.)([0-9]{1,9}))?", term.strip())
            if term in self._exact:
                found += self._exact[term]
            elif "," in term:
                found += self.resolve(filter(None, map(str.strip, term.split(","))))
            elif run and 1 <= int(run[1]) <= int(run[2] or run[1]) <= len(self.columns):
                found += range(int(run[1]) - 1, int(run[2] or run[1]))
            else:
                found += self.find(term) or self.refuse(term)
        return list(dict.fromkeys(found))

    def refuse(self, name: str) -> list[int]:
        if not self.named:
            hint = f"it has no header, so give positions from 1 to {len(self.columns):,}"
        elif close := difflib.get_close_matches(name, self._exact, 1, 0.8):
            hint = f"the closest is {close[0]!r}"
        else:
            hint = f"it has {listed(column.whole for column in self.columns)}"
        raise InputError(f"{self.name} has no column {name!r}; {hint}")

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for index, column in enumerate(self.columns):
            for name in filter(None, (column.name, column.vector)):
                places.setdefault(name, []).append(index)
        return places

    @cached_property
    def _loose(self) -> dict[str, set[str]]:
        names: dict[str, set[str]] = {}
        for name in self._exact:
            names.setdefault(_loosely(name), set()).add(name)
        return names


@dataclass
class Selection:
    """Positions in a schema."""

    numbers: list[int]
    categorical: list[int]
    weights: list[int]  # one or none
    doubtful: list[int] = field(default_factory=list)  # those of `numbers` that all their values may yet rule out
    reasons: dict[int, str] = field(default_factory=dict)  # why a column is left out, or stays in spite of its name


def choose(schema: Schema, options: InputOptions, stored: Preparation | None, find_ids: bool = False) -> Selection:
    """The columns that the options ask for, or that a stored preparation needs."""
    selection = _select(schema, options, find_ids) if stored is None else _match(schema, stored)
    require_columns(schema, selection)
    return selection


def require_columns(schema: Schema, selection: Selection) -> None:
    if not selection.numbers and not selection.categorical:
        left_out = [f"{schema.columns[index].name} ({why})" for index, why in sorted(selection.reasons.items())[:5]]
        raise InputError(
            f"{schema.name} has no numeric column to cluster; left out: {', '.join(left_out) or 'none'}. "
            "Name columns with --columns or --categorical, or check --separator"
        )


def _select(schema: Schema, options: InputOptions, find_ids: bool) -> Selection:
    asked, ignored = schema.resolve(options.columns), set(schema.resolve(options.ignore))
    categorical = schema.resolve(options.categorical)
    weights = schema.resolve([options.weights] if options.weights is not None else [])
    if options.weights is not None and len(weights) != 1:
        raise InputError(f"--weights takes one column, not {options.weights!r}")
    if twice := (ignored & {*categorical, *weights}) | (set(categorical) & set(weights)):
        raise InputError(
            f"column {schema.columns[min(twice)].name!r} can be in only one of --ignore, --categorical and --weights"
        )
    selection = Selection([], categorical, weights, reasons=dict.fromkeys(ignored, "ignored on request"))
    taken = ignored | {*categorical, *weights}
    if asked:
        selection.numbers = [index for index in asked if index not in taken]
        rest = set(range(len(schema.columns))) - taken - set(asked)
        selection.reasons |= dict.fromkeys(rest, "not among --columns")
        return selection
    free = [(index, column) for index, column in enumerate(schema.columns) if index not in taken]
    vectors = any(column.vector for _, column in free)
    for index, column in free:
        if column.kind != "number" and not column.unsure:
            selection.reasons[index] = "not numeric"
        elif vectors and not column.vector:
            selection.reasons[index] = "beside a vector column; --columns adds it"
        else:
            selection.numbers.append(index)
            if column.unsure or (find_ids and schema.named and not column.vector and column.named_like_id):
                selection.doubtful.append(index)
    return selection


def _match(schema: Schema, preparation: Preparation) -> Selection:
    """The columns that an earlier fit used: by name if both sides have names, else by position."""
    names = preparation.input_names
    weights: list[int] = []
    if schema.named and (preparation.named or all(map(schema.find, names))):
        used = [(schema.find(name) or schema.refuse(name))[0] for name in names]
        weights = schema.find(preparation.weights)[:1] if preparation.weights else []
    elif len(schema.columns) == preparation.input_width:
        used, weights = list(preparation.positions[: len(names)]), list(preparation.positions[len(names) :])
    else:
        used = _by_count(schema, len(names))
    count = len(preparation.columns)
    rest = set(range(len(schema.columns))) - {*used, *weights}
    return Selection(used[:count], used[count:], weights, reasons=dict.fromkeys(rest, "not in the model"))


def _by_count(schema: Schema, count: int) -> list[int]:
    usual = _select(schema, InputOptions(), find_ids=True)
    sure = [index for index in usual.numbers if index not in usual.doubtful]
    for choice in (sure, range(len(schema.columns))):
        if len(choice) == count:
            return list(choice)
    raise InputError(f"{schema.name} has {len(sure):,} numeric columns, but {count:,} are needed")


def distinct_names(header: Sequence[str]) -> list[str]:
    """Names for a header's cells: blanks are named by position, and repeats are numbered."""
    names: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for cell, fallback in zip(header, unnamed(len(header)), strict=True):
        name = stem = unicodedata.normalize("NFC", " ".join(cell.replace("\0", "").split())) or fallback
        if name == "*" or (name.startswith("^") and name.endswith("$")):  # Polars would take it for a pattern
            name = stem = name + "_"
        while name in names:
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        names[name] = None
    return list(names)


def listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(map(repr, distinct[:12])) + (f" and {len(distinct) - 12:,} more" if len(distinct) > 12 else "")


def _loosely(name: str) -> str:
    return re.sub(r"[\s_'.-]+", "", unicodedata.normalize("NFKC", name).casefold())
