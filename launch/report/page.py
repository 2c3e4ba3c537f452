"""Filling the templates of the page."""

import functools
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
from matplotlib.colors import to_hex

from peermeans.kmeans.clustering import Clustering
from peermeans.kmeans.results.model import Model
from peermeans.launch.report import clusters, curves, words
from peermeans.launch.report.canvas import cluster_colors, data_url, style
from peermeans.launch.report.runs import Run
from peermeans.launch.report.scatter import scatter
from peermeans.launch.terminal import size

_MOST_LISTED = 1_024  # ranks, restarts or values of k


def render(runs: Sequence[Run]) -> str:
    """One run in full, or several side by side."""
    with style():
        if len(runs) > 1:
            colors = map(to_hex, cluster_colors(np.arange(len(runs))))
            chart = data_url(curves.overlay(runs))
            return _template("comparison.html").render(runs=list(zip(runs, colors, strict=True)), overlay=chart)
        return _template("run.html").render(_parts(runs[0]), most_listed=_MOST_LISTED)


def _parts(run: Run) -> dict[str, Any]:
    parts: dict[str, Any] = {"run": run, "model": run.model, "found": run.model and run.model.clustering}
    parts["progress"] = data_url(curves.progress(run.history)) if len(run.history) else None
    if run.model is not None:
        figure, parts["caption"] = scatter(run.model)
        parts["scatter"] = data_url(figure)
        if run.model.clustering is not None:
            parts |= _parts_of_result(run.model, run.model.clustering)
    return parts


def _parts_of_result(model: Model, found: Clustering) -> dict[str, Any]:
    k, contrast = len(model.centers), clusters.Contrast(model, found)
    mse = clusters.ratio(found.cluster_wcss, found.cluster_weights, undefined=0)
    few = k <= clusters.MOST_PROFILED
    return {
        "lines": clusters.lines(model, found, contrast),
        "greatest_mse": mse.max(),
        "profile": contrast.profile() if few else None,
        "spread": None if few else data_url(curves.cluster_spread(found.sizes, mse)),
        "over_k": found.k_choice and data_url(curves.scores_over_k(found.k_choice.scores, k)),
    }


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 and np.isfinite(part) else 0.0


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("peermeans.launch.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown = (words.number, words.whole, words.percent, size, words.duration, words.name, words.stop_reason)
    environment.filters |= {function.__name__: function for function in shown} | {"of": _share}
    return environment.get_template(name)
