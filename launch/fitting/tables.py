"""What `fit` prints at its end."""

from collections.abc import Callable

from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.clustering import Clustering, KChoice
from peermeans.kmeans.plan import Plan
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.rows import Rows
from peermeans.kmeans.settings import Settings
from peermeans.launch.fitting.request import Outputs, Request
from peermeans.launch.terminal import ends, show, show_table, size

_STOPS = {
    "converged": "no row moved any more",
    "tol": "the centers' shift fell below --tol",
    "min_improvement": "the improvement fell below --min-improvement",
    "max_iter": "--max-iter was reached before the centers settled",
}


def print_outcome(model: Model, outputs: Outputs) -> None:
    found = model.clustering
    assert found is not None
    if found.k_choice is not None:
        _print_scores(found.k_choice, len(found.centers))
    if len(found.restarts) > 1:
        runs, best = found.restarts.tolist(), int(found.restarts["wcss"].argmin())
        _print_rows(
            ["seed", "wcss", ""],
            len(runs),
            lambda i: [str(runs[i][0]), _number(runs[i][1]), "kept" if i == best else ""],
        )
    _print_clusters(model, found)
    explained = f", {1 - found.wcss / found.total_ss:.1%} of the variance explained" if found.total_ss > 0 else ""
    stopped = "The Lloyd run that gave these centers stopped" if found.history["phase"].any() else "Stopped"
    show(
        "",
        f"WCSS {found.wcss!r}, MSE {_mean(found.wcss, found.cluster_weights.sum())}{explained}.",
        f"{stopped} after {found.iterations:,} iteration{'s' * (found.iterations != 1)}: "
        f"{_STOPS.get(found.stop_reason, found.stop_reason)}.",
    )
    if (other := model.validation) is not None:
        wcss, mse = float(other.wcss.sum()), _mean(other.wcss.sum(), other.weights.sum())
        show(f"Validation on {other.sizes.sum():,} rows: WCSS {wcss!r}, MSE {mse}.")
    show(f"Wrote {_names(outputs)}")


def print_plan(request: Request, rows: Rows, settings: Settings, layout: Plan, peers: int, budget: int) -> None:
    peer = "thread" if request.rank_count is None else "rank"
    if layout.streams:
        bounds = "on disk" if layout.bounds_on_disk else "in memory"
        mode = f"streaming, in blocks of {layout.piece_rows:,} rows, with bounds {bounds}"
    else:
        mode = "in memory" + (", with points moving to their clusters' ranks" if layout.travel else "")
    k = f"{settings.k:,}" if settings.last_k is None else f"{settings.k:,}..{settings.last_k:,}"
    show(
        "",
        f"Data:    {rows.count:,} rows of {rows.width:,} {rows.dtype} numbers, "
        f"{size(rows.count * rows.width * rows.dtype.itemsize)}",
        f"Fit:     k = {k}, start {request.init}, seed {settings.seed}, restarts {settings.restarts}",
        f"Plan:    {peers:,} {peer}{'s' * (peers != 1)}, {mode}",
        f"Memory:  {size(layout.bytes_per_peer)} per {peer}, of {size(budget)} that the budget leaves for data",
        f"Outputs: {_names(request.outputs)} (not written: this is a dry run)",
    )


def _print_clusters(model: Model, found: Clustering) -> None:
    levels, other = model.top_level_names(), model.validation

    def cells(i: int) -> list[str]:
        row = [str(i), str(found.owner[i]), *_totals(found.sizes[i], found.cluster_wcss, found.cluster_weights, i)]
        if other is not None:
            row += _totals(other.sizes[i], other.wcss, other.weights, i)
        return row + [names[i] for names in levels.values()]

    figures = ["size", "wcss", "mse"]
    validation = [] if other is None else [f"validation {name}" for name in figures]
    _print_rows(
        ["cluster", "owner", *figures, *validation, *(f"top {name}" for name in levels)], len(found.sizes), cells
    )


def _print_scores(choice: KChoice, chosen: int) -> None:
    lines = choice.scores.tolist()
    _print_rows(
        ["k", "wcss", "Calinski-Harabasz", "Davies-Bouldin", "silhouette", ""],
        len(lines),
        lambda i: [str(lines[i][0]), *map(_number, lines[i][1:]), "recommended" if lines[i][0] == chosen else ""],
        most=500,
    )
    show("", choice.rule)


def _print_rows(headings: list[str], count: int, cells: Callable[[int], list[str]], most: int = 50) -> None:
    show("")
    show_table(headings, (["..."] if i is None else cells(i) for i in ends(count, most)))


def _totals(rows: int, wcss: Doubles, weights: Doubles, cluster: int) -> list[str]:
    return [f"{rows:,}", _number(wcss[cluster]), _mean(wcss[cluster], weights[cluster])]


def _mean(total: float, weight: float) -> str:
    return _number(total / weight) if weight else "-"


def _number(value: float) -> str:
    return f"{value:.7g}" if value == value else "-"


def _names(outputs: Outputs) -> str:
    return ", ".join(str(path) for path in outputs if path is not None)
