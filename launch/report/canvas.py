"""The look that all charts share, and their way into a page or a file."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.figure import Figure

from peermeans.kmeans.arrays import Doubles, Longs

INK, FAINT, LINE, RED = "#1c2430", "#667085", "#e4e7ec", "#e0101e"
# No red among them: that is the centers' color.
PALETTE = ("#2f6fde", "#f0a020", "#16a085", "#8e5bd6", "#7cb82f", "#22b8dc", "#8a6642", "#e58ac8", "#34466e", "#98a2b3")

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a column named "$a$" is text
    "svg.fonttype": "none",  # the browser draws the text, and has the fonts for any script
    "svg.hashsalt": "peermeans",
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": FAINT,
    "axes.edgecolor": "#c5cbd5",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.formatter.limits": (-4, 7),
    "grid.color": LINE,
    "grid.linewidth": 0.6,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "legend.frameon": False,
    "lines.linewidth": 1.7,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 160,
}


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Charts are made and saved inside this, which also sets the user's own matplotlibrc aside."""
    with mpl.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def data_url(figure: Figure) -> str:
    """The figure as the source of an image, where a browser runs nothing that it might hold."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def cluster_colors(clusters: Longs) -> Doubles:
    """RGB: the palette first, and then hues that go around the circle without touching red."""
    hues = 0.09 + 0.76 * (clusters * 0.6180339887 % 1)
    colors = hsv_to_rgb(np.stack([hues, 0.85 - 0.2 * (clusters % 3), 0.88 - 0.24 * (clusters % 2)], axis=1))
    first = clusters < len(PALETTE)
    colors[first] = to_rgba_array(PALETTE)[clusters[first], :3]
    return np.asarray(colors, np.float64)
