"""The report: one HTML page that needs nothing else, and the scatter plot as a picture.

Importing this is cheap. The plotting library is loaded when something is drawn.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from peermeans.kmeans.files import PathLike, atomic_write
from peermeans.kmeans.results.model import Model
from peermeans.launch.endings import PAGE, PLOT, check_output
from peermeans.launch.report.runs import Run

# Without a handler it would print advice about its own font cache, as where the home folder is read-only.
logging.getLogger("matplotlib").addHandler(logging.NullHandler())


def write_report(path: PathLike, model: Model, title: str) -> None:
    """The page of one model. `title` names its input; the folders in that name are not the reader's business."""
    write_page(path, [Run.of_model(Path(title).name, model)])


def write_page(path: PathLike, runs: Sequence[Run]) -> None:
    """The page of one run, or a comparison of several."""
    from peermeans.launch.report.page import render

    check_output(path, PAGE)
    with atomic_write(path) as draft:
        draft.write_text(render(runs), encoding="utf-8")


def write_plot(path: PathLike, model: Model) -> None:
    """The scatter plot alone, in the format that the file's name asks for."""
    from peermeans.launch.report.canvas import style
    from peermeans.launch.report.scatter import scatter

    check_output(path, PLOT)
    with atomic_write(path) as draft, style():
        scatter(model)[0].savefig(draft)
