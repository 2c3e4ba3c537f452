"""The report: one HTML page that needs nothing else, and the scatter plot as a picture.

Importing this is cheap. The plotting library is loaded when something is drawn.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.files import PathLike, atomic_write, check_writable
from peermeans.kmeans.model import Model
from peermeans.launch.report.runs import Run

_PAGE_SUFFIXES = (".html", ".htm")
_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")

# Without a handler it would print advice about its own font cache, as where the home folder is read-only.
logging.getLogger("matplotlib").addHandler(logging.NullHandler())


def check_report_path(path: PathLike) -> None:
    """Refuse a path that cannot be written, or whose name is that of another kind of file, such as a result."""
    _check_path(path, _PAGE_SUFFIXES)


def check_plot_path(path: PathLike) -> None:
    _check_path(path, _PLOT_SUFFIXES)


def write_report(path: PathLike, model: Model, title: str) -> None:
    """The page of one model. `title` names its input; the folders in that name are not the reader's business."""
    write_page(path, [Run.of_model(Path(title).name, model)])


def write_page(path: PathLike, runs: Sequence[Run]) -> None:
    """The page of one run, or a comparison of several."""
    from peermeans.launch.report.page import render

    check_report_path(path)
    with atomic_write(path) as draft:
        draft.write_text(render(runs), encoding="utf-8")


def write_plot(path: PathLike, model: Model) -> None:
    """The scatter plot alone, in the format that the file's name asks for."""
    from peermeans.launch.report.canvas import style
    from peermeans.launch.report.scatter import scatter

    check_plot_path(path)
    with atomic_write(path) as draft, style():
        scatter(model)[0].savefig(draft)


def _check_path(path: PathLike, suffixes: Sequence[str]) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: its name must end in {', '.join(suffixes[:-1])} or {suffixes[-1]}")
    check_writable(path)
