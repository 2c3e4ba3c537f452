"""What was read, for people to check."""

from dataclasses import dataclass
from typing import NamedTuple

from peermeans.kmeans.arrays import Longs
from peermeans.kmeans.inputs.raw import Kept, Raw
from peermeans.kmeans.inputs.statistics import Statistics


class ColumnSummary(NamedTuple):
    name: str
    kind: str  # "number", "category" or "weight" if it is used; else also "text", "date", "empty" or "other"
    used: bool
    note: str = ""  # why it is left out, or stays in spite of its name
    least: float | None = None
    greatest: float | None = None
    levels: int | None = None
    missing: int | None = None


@dataclass(frozen=True)
class Summary:
    name: str
    rows: int  # of the input
    dropped: int
    filled: int  # cells
    columns: tuple[ColumnSummary, ...]  # in the input's order
    notes: tuple[str, ...]  # how the input was understood


def summarize(raw: Raw, kept: Kept, found: Statistics, dropped_cells: Longs) -> Summary:
    chosen = raw.selection
    columns = [
        ColumnSummary(column.name, column.kind, used=False, note=chosen.reasons.get(index, ""))
        for index, column in enumerate(raw.schema.columns)
    ]
    levels = {index: len(category.levels) for index, category in zip(chosen.categorical, raw.categories, strict=True)}
    least, greatest, missing = found.least.tolist(), found.greatest.tolist(), (found.missing + dropped_cells).tolist()
    for at, index in enumerate(chosen.numbers + chosen.categorical + chosen.weights):
        name, note = columns[index].name, columns[index].note
        if index in levels:
            columns[index] = ColumnSummary(name, "category", True, note, levels=levels[index], missing=missing[at])
        else:
            kind = "weight" if index in chosen.weights else "number"
            columns[index] = ColumnSummary(name, kind, True, note, least[at], greatest[at], missing=missing[at])
    dropped, filled = raw.count - kept.count, int(found.missing.sum())
    return Summary(raw.schema.name, raw.count, dropped, filled, tuple(columns), tuple(raw.schema.notes))
