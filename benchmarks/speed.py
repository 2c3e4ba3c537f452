"""Fits and predictions beside the peers: `python benchmarks/speed.py [WORKLOAD ...]`.

Prints the tables of docs/benchmarks.md and, for all seven workloads, draws docs/speed.png.
"""

import math
import statistics
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from measuring import heading, in_child, line, mpirun
from workloads import WORKLOADS

CONTENDER = Path(__file__).with_name("contenders.py")
EXACT_PEERS = ("scikit-learn", "Elkan", "intelex", "FAISS")
OUT_OF_THE_RACE = 1.25  # a peer this much slower than the fastest is run only once


def race(workload):
    def run(name, patience=math.inf, launcher=()):
        return in_child(CONTENDER, name, workload.name, patience, launcher=launcher)

    results = {"threads": run("threads"), "ranks": run("ranks", launcher=mpirun())}
    results["one rank"], fastest = run("ranks", launcher=mpirun(1)), math.inf
    for peer in EXACT_PEERS:
        results[peer] = run(peer, OUT_OF_THE_RACE * fastest)
        fastest = min(fastest, results[peer]["seconds"])
    if np.load(workload.path(), mmap_mode="r").shape[1] >= 128:
        results["SuperKMeans"] = run("SuperKMeans", 4 * results["threads"]["seconds"])
    # The peers round differently, and with many ties that changes their path.
    allowed = {"ranks": 1e-12} | dict.fromkeys(EXACT_PEERS, 2e-2 if workload.name == "pixels" else 1e-3)
    for name, tolerance in allowed.items():
        if not math.isclose(results[name]["wcss"], results["threads"]["wcss"], rel_tol=tolerance):
            sys.exit(f"{workload.name}: the WCSS of {name} differs from ours: {results}")
    return results


def lead(results, ours, what="seconds"):
    return min(results[peer][what] for peer in EXACT_PEERS) / results[ours][what]


def draw(races):
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(races))
    for shift, ours, label in ((-0.2, "threads", "estimator"), (0.2, "ranks", "MPI ranks")):
        bars = axes.bar(places + shift, [lead(results, ours) for results in races.values()], 0.38, label=label)
        axes.bar_label(bars, fmt="%.1f")
    axes.axhline(1, color="black", linewidth=1, label="fastest exact peer")
    axes.set(xticks=places, xticklabels=list(races), ylabel="times as fast")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    figure.savefig(Path(__file__).parent.parent / "docs" / "speed.png", dpi=110)


def main(names):
    races, columns = {}, ("threads", "ranks", *EXACT_PEERS, "SuperKMeans")
    heading("Seconds", "Estimator", "MPI", *columns[2:], "Lead, estimator", "Lead, MPI")
    for name in names or WORKLOADS:
        results = races[name] = race(WORKLOADS[name])
        times = (results[column]["seconds"] if column in results else "" for column in columns)
        line(name, *times, *(f"{lead(results, ours):.1f}" for ours in columns[:2]))
    means = (statistics.geometric_mean(lead(results, ours) for results in races.values()) for ours in columns[:2])
    line("geometric mean", *[""] * len(columns), *(f"**{mean:.1f}**" for mean in means))
    heading("Workload", "One rank, s", "All ranks against one", "`predict`, ms", "Lead over the fastest exact peer")
    for name, results in races.items():
        one, predict = results["one rank"]["seconds"], 1000 * results["threads"]["predict"]
        line(name, one, one / results["ranks"]["seconds"], predict, f"{lead(results, 'threads', 'predict'):.1f}")
    if not names:
        draw(races)


if __name__ == "__main__":
    main(sys.argv[1:])
