"""Charts of figures by iteration, by time, by k and by cluster."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from peermeans.kmeans.arrays import Doubles, Longs, Records
from peermeans.kmeans.progress import PHASES
from peermeans.launch.report import words
from peermeans.launch.report.canvas import PALETTE, RED, cluster_colors
from peermeans.launch.report.runs import Run

_MOST_VERTICES = 1_200  # more than a chart has pixels across
_MOST_MARKED = 40  # longer lines get no dots
_PHASE_COLORS = dict(zip(PHASES, PALETTE, strict=False))
_SCORES = {
    "wcss": "WCSS",
    "calinski_harabasz": "Calinski-Harabasz \N{UPWARDS ARROW}",
    "davies_bouldin": "Davies-Bouldin \N{DOWNWARDS ARROW}",
    "silhouette": "Silhouette \N{UPWARDS ARROW}",
}


def progress(history: Records) -> Figure:
    """WCSS and moved points by iteration, with a color for each phase."""
    figure = Figure(figsize=(11, 3.1))
    wcss, moved = figure.subplots(1, 2)
    lines = _thinned(history)
    phases = np.unique(lines["phase"])
    # A restart or another k begins a new line.
    breaks = np.flatnonzero((np.diff(lines["restart"]) != 0) | (np.diff(lines["k"]) != 0)) + 1
    for phase in phases:
        drawn = lines["phase"] == phase
        drawn[:-1] |= drawn[1:] & ~np.isin(np.arange(1, len(lines)), breaks)  # join it to the phase before
        for axes, field in ((wcss, "wcss"), (moved, "moved")):
            axes.plot(
                np.insert(lines["iteration"].astype(float), breaks, np.nan),
                np.insert(np.where(drawn, lines[field], np.nan), breaks, np.nan),
                color=_PHASE_COLORS[PHASES[phase]],
                label=PHASES[phase],
                marker="o" if len(lines) <= _MOST_MARKED else None,
                markersize=3.5,
                zorder=3 - phase / 10,
            )
    wcss.set(title="WCSS", xlabel="iteration")
    _value_axis(wcss, lines["wcss"])
    moved.set(title="Points that changed cluster", xlabel="iteration", yscale="symlog")
    moved.set_ylim(-0.2, max(10, 2 * lines["moved"].max()))
    moved.yaxis.set_major_formatter(FuncFormatter(lambda value, _: words.number(value)))
    for axes in (wcss, moved):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(phases) > 1:
        wcss.legend(loc="upper right", ncols=len(phases))
    return figure


def overlay(runs: Sequence[Run]) -> Figure:
    """The WCSS of several runs by iteration and by time. The page has the legend."""
    figure = Figure(figsize=(11, 4))
    by_iteration, by_time = figure.subplots(1, 2, sharey=True)
    for run, color in zip(runs, cluster_colors(np.arange(len(runs))), strict=True):
        lines = _thinned(run.history, max(20, min(_MOST_VERTICES, 20_000 // len(runs))))
        for axes, field in ((by_iteration, "iteration"), (by_time, "seconds")):
            axes.plot(lines[field], lines["wcss"], color=color, marker="o", markersize=5, markevery=slice(-1, None))
    by_iteration.set(title="WCSS by iteration", xlabel="iteration")
    by_iteration.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    by_time.set(title="WCSS by time", xlabel="seconds", xlim=(0, None))
    _value_axis(by_iteration, np.concatenate([run.history["wcss"] for run in runs]))
    return figure


def scores_over_k(scores: Records, chosen: int) -> Figure:
    figure = Figure(figsize=(11, 2.7))
    for axes, (field, title) in zip(figure.subplots(1, len(_SCORES)), _SCORES.items(), strict=True):
        marker = "o" if len(scores) <= _MOST_MARKED else None
        axes.plot(scores["k"], scores[field], color=PALETTE[0], marker=marker, markersize=3.5)
        axes.axvline(chosen, color=RED, linewidth=1, linestyle="--")
        axes.set(title=title, xlabel="k")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        _value_axis(axes, scores[field])
    return figure


def cluster_spread(sizes: Longs, mse: Doubles) -> Figure:
    """For more clusters than anyone reads one by one."""
    figure = Figure(figsize=(11, 2.5))
    for axes, values, label in zip(figure.subplots(1, 2), (sizes, mse), ("size", "MSE"), strict=True):
        ranks = np.unique(np.linspace(0, len(values) - 1, _MOST_VERTICES).astype(int))
        ordered = -np.sort(-values)[ranks]
        axes.plot(ranks + 1, ordered, color=PALETTE[0])
        axes.set(title=f"Clusters by {label}", xlabel=f"clusters, from the greatest {label} to the least")
        _value_axis(axes, ordered)
    return figure


def _thinned(history: Records, most: int = _MOST_VERTICES) -> Records:
    """The first lines, where most happens, and evenly spaced ones up to the last."""
    if len(history) <= most:
        return history
    return history[np.union1d(np.arange(most // 4), np.linspace(0, len(history) - 1, most * 3 // 4).astype(int))]


def _value_axis(axes: Axes, values: Doubles) -> None:
    """Logarithmic where the values differ tenfold. Ticks are plain text, as math text is turned off."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return
    least, most = finite.min(), finite.max()
    if least > 0 and most > 10 * least:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most < 300 * least else (1,)))
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_major_formatter("{x:,.8g}" if most < 1e7 else "{x:.0e}")
    else:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: words.measurement(value, most - least)))
