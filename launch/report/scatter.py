"""The points, colored by cluster, with the centers in red."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.results.picture import Picture, picture_of_centers
from peermeans.launch.report import words
from peermeans.launch.report.canvas import RED, cluster_colors

_MOST_NUMBERED, _MOST_CROSSES = 50, 200
_MOST_CENTERS = 5_000  # more would hide the points
_STRAYS = 0.002  # the share of the marks on either side that may lie outside the view


def scatter(model: Model) -> tuple[Figure, str]:
    """The figure, and a caption that says what it shows."""
    picture = model.picture or picture_of_centers(model.centers)
    preparation, k = model.preparation, len(model.centers)
    draws = np.random.default_rng(0)
    cells = draws.permutation(picture.points)  # in their sorted order, one cluster would always lie on top
    shown = np.unique(np.linspace(0, k - 1, min(k, _MOST_CENTERS)).astype(int))
    points, centers = cells[:, :2] * picture.cell, picture.project(model.centers[shown])
    flat = preparation.width <= 2 and not preparation.categories
    if flat:  # the axes are the columns, so they get the input's units
        points, centers = (
            preparation.to_input_units(marks[:, : preparation.width] + picture.origin) for marks in (points, centers)
        )
    if points.shape[1] == 1:
        points = np.column_stack([points, draws.uniform(-1, 1, len(points))])
        centers = np.column_stack([centers, np.zeros(len(centers))])

    figure = Figure(figsize=(11, 3 if preparation.width == 1 else 5.6))
    axes = figure.subplots()
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=np.clip(30_000 / max(len(points), 1), 7, 34),
        c=cluster_colors(cells[:, 2].astype(np.int64)),
        alpha=0.75 if k <= _MOST_CROSSES else 0.4,  # small centers must still stand out
        linewidths=0,
        rasterized=True,
    )
    area = float(np.clip(520 / k**0.5, 7, 130))
    axes.scatter(
        centers[:, 0],
        centers[:, 1],
        s=area,
        c=RED,
        marker="X" if k <= _MOST_CROSSES else "o",
        edgecolors="white",
        linewidths=area**0.5 / 10,
    ).set_rasterized(k > _MOST_NUMBERED)
    if k <= _MOST_NUMBERED:
        outline = [withStroke(linewidth=3.5, foreground="white")]
        for cluster, (x, y) in enumerate(centers):
            axes.annotate(str(cluster), (x, y), (6, 5), textcoords="offset points", weight="bold", path_effects=outline)
    if flat:
        axes.set(**dict(zip(("xlabel", "ylabel"), map(words.name, preparation.columns), strict=False)))
    else:
        axes.set(xlabel=_direction(model, picture, 0), ylabel=_direction(model, picture, 1))
    if preparation.width == 1:
        axes.set_yticks([])
    outside = _frame(axes, np.concatenate([points, centers]))

    caption = [_what_is_drawn(model, len(points), len(shown))]
    if not flat:
        caption.append("They are projected on a plane that spreads the clusters out, so some overlap only here.")
    if preparation.width == 1:
        caption.append("The height of a point means nothing.")
    if outside:
        caption.append(f"Far outside the view: {outside:,}.")
    return figure, " ".join(caption)


def _what_is_drawn(model: Model, points: int, centers: int) -> str:
    marks = "the centers" if centers == len(model.centers) else f"{centers:,} of the centers"
    if not points or model.clustering is None:
        return f"Only {marks}, in red: the fit has not drawn a sample of the rows."
    rows = int(model.clustering.sizes.sum())
    sample = f"All {rows:,} rows" if points == rows else f"A sample of {points:,} of the {rows:,} rows"
    return f"{sample}, colored by cluster, with {marks} in red."


def _direction(model: Model, picture: Picture, axis: int) -> str:
    """An axis of the projection, by the columns that make up most of it."""
    preparation, title = model.preparation, ("first direction", "second direction")[axis]
    names = preparation.input_names
    widths = [1] * len(preparation.columns) + [category.width for category in preparation.categories]
    shares = np.add.reduceat(picture.axes[axis] ** 2, np.cumsum([0, *widths[:-1]]))
    leading = [column for column in np.argsort(-shares)[:2] if shares[column] > 0.15]
    if shares[leading].sum() < 0.5:
        return title
    return f"{title}: mostly {' and '.join(words.name(names[column], 24) for column in leading)}"


def _frame(axes: Axes, marks: Doubles) -> int:
    """Keep a few strays from squeezing all else into one spot. Returns how many marks are left outside."""
    low, high = np.quantile(marks, [_STRAYS, 1 - _STRAYS], axis=0, method="nearest")
    reach = np.where(high > low, 2 * (high - low), np.inf)
    inside = ((low - reach <= marks) & (marks <= high + reach)).all(axis=1)
    if not inside.all():
        axes.dataLim.update_from_data_xy(marks[inside], ignore=True)
    axes.margins(0.04)
    return int((~inside).sum())
