"""The options for reading input, which `fit` and `predict` share."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from peermeans.kmeans.inputs.options import MISSING_RULES, InputOptions
from peermeans.kmeans.settings import METRICS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _columns(flag: str, description: str) -> Decorator:
    return click.option(flag, multiple=True, metavar="A,B", help=description)


_PREPARING: list[Decorator] = [
    _columns("--columns", "Use only these columns: names, or positions such as 2-5.  [default: numeric ones, no IDs]"),
    _columns("--ignore", "Leave these columns out."),
    _columns("--categorical", "Use these columns as categories."),
    click.option("--standardize", is_flag=True, help="Scale each numeric column to mean 0 and standard deviation 1."),
    click.option("--weights", metavar="COLUMN", help="Weight the rows by this column."),
    click.option("--metric", type=click.Choice(METRICS), default="euclidean", show_default=True, help="The distance."),
    click.option(
        "--missing",
        type=click.Choice(MISSING_RULES),
        default="mean",
        show_default=True,
        help="Fill a missing cell with its column's mean, drop its row (label -1), or stop.",
    ),
]
_PARSING: list[Decorator] = [
    click.option(
        "--missing-values",
        multiple=True,
        metavar="A,B",
        callback=lambda _context, _option, lists: tuple(word.strip() for words in lists for word in words.split(",")),
        help="More spellings of a missing cell in text, such as -999.",
    ),
    click.option(
        "--separator",
        metavar="CHAR",
        callback=lambda _context, _option, value: _SEPARATOR_NAMES.get(value, value),
        help="Between cells: a character, 'tab' or 'space'.  [default: found from the file]",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: found from the file]"),
    click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    click.option("--skip-lines", type=click.IntRange(0), metavar="N", help="The number of lines above the table."),
    click.option("--encoding", metavar="NAME", help="Of text, such as cp1251.  [default: UTF-8, UTF-16 or cp1252]"),
]


def _gathering(options: Sequence[Decorator]) -> Decorator:
    """Add options to a command, which gets them as one keyword argument, `input_options`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(*arguments: Any, **keywords: Any) -> Any:
            names = [field.name for field in dataclasses.fields(InputOptions) if field.name in keywords]
            chosen = InputOptions(**{name: keywords.pop(name) for name in names})
            return command(*arguments, input_options=chosen, **keywords)

        decorated: Callable[..., Any] = gathered
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


input_options = _gathering(_PREPARING + _PARSING)
parsing_options = _gathering(_PARSING)  # for a command whose model says how rows are prepared
