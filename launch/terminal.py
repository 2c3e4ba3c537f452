"""Text and tables on standard output."""

import sys
from collections.abc import Iterable, Sequence

from peermeans.launch.failures import discard_output

_WIDTH = 10_000  # a table takes what it needs, and is never wrapped to a pipe's 80 characters
_WIDEST_CELL = 100


def show(*lines: str) -> None:
    """Print lines that may hold the input's own words, which must not steer the terminal."""
    if sys.stdout is None:
        return
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print("\n".join(map(_printable, lines)).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # as under `| head`; a command's files are still wanted
        discard_output()


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[str] = ()) -> None:
    """Columns are aligned to the right, but for those named in `left`."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, padding=(0, 0, 0, 2))
    for heading in headings:
        table.add_column(
            Text(_printable(heading)),
            justify="left" if heading in left else "right",
            no_wrap=True,
            max_width=_WIDEST_CELL,
        )
    for row in rows:
        table.add_row(*(Text(_printable(cell)) for cell in row))
    lines = Console(width=_WIDTH).render_lines(table, pad=False)
    show(*("".join(part.text for part in line).rstrip() for line in lines))


def ends(count: int, most: int = 50) -> list[int | None]:
    """The lines to show of a table: all, or the first and last ones with None between them."""
    return [*range(count)] if count <= most else [*range(most // 5), None, *range(count - most // 5, count)]


def size(count: float) -> str:
    unit = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**unit:.{1 if unit else 0}f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[unit]}"


def _printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
