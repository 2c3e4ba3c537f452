"""The table of columns that a command prints, so that people can check how their input was read."""

from collections.abc import Iterator
from itertools import groupby

from peermeans.kmeans.inputs.summary import ColumnSummary, Summary
from peermeans.launch.terminal import show, show_table

_MOST_LINES = 40  # with more columns, neighbors of one kind share a line


def print_summary(summary: Summary) -> None:
    used = sum(column.used for column in summary.columns)
    notes = f" ({'; '.join(summary.notes)})" if summary.notes else ""
    show(f"{summary.name}: {summary.rows:,} rows, {used:,} of {len(summary.columns):,} columns used{notes}")
    headings = ("column", "type", "from", "to", "missing", "")
    show_table(headings, map(_cells, _lines(summary.columns)), left=("column", "type", ""))
    if summary.filled:
        show(f"Missing cells filled with their column's mean: {summary.filled:,}")
    if summary.dropped:
        show(f"Rows dropped, with label -1: {summary.dropped:,}")


def _lines(columns: tuple[ColumnSummary, ...]) -> Iterator[ColumnSummary]:
    if len(columns) <= _MOST_LINES:
        yield from columns
        return
    for _, alike in groupby(columns, key=lambda column: (column.kind, column.used, column.note, column.levels)):
        run = list(alike)
        if len(run) <= 3:
            yield from run
            continue
        line = run[0]._replace(name=f"{run[0].name} ... {run[-1].name} ({len(run):,})")
        if line.used:
            line = line._replace(missing=sum(column.missing or 0 for column in run))
        if line.least is not None:
            line = line._replace(least=min(c.least or 0 for c in run), greatest=max(c.greatest or 0 for c in run))
        yield line


def _cells(column: ColumnSummary) -> list[str]:
    if not column.used:
        return [column.name, column.kind, "", "", "", f"left out: {column.note}"]
    note = column.note if column.levels is None else f"{column.levels:,} levels"
    bounded = column.least is not None and column.greatest is not None and column.least <= column.greatest
    span = [f"{value:.7g}" if bounded else "" for value in (column.least, column.greatest)]
    return [column.name, column.kind, *span, f"{column.missing:,}", note]
