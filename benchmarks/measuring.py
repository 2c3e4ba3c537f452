"""What the benchmarks share: timing, child processes and Markdown tables."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from peermeans.bsp.host import cores

BIN = Path(sys.executable).parent


def timed(call):
    """Seconds, and the call's result."""
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def median_time(call, runs=3, patience=float("inf")):
    """The median seconds and the last result. A call that takes longer than `patience` is not repeated."""
    times = []
    while len(times) < runs and not (times and times[0] > patience):
        seconds, result = timed(call)
        times.append(seconds)
    return statistics.median(times), result


def mpirun(ranks=None):
    return [BIN / "mpirun", "-n", ranks or cores()]


def call(*command):
    """Run a program to its end, and return its output."""
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, env=os.environ).stdout


def in_child(script, *arguments, launcher=()):
    """The JSON on a script's last line. Libraries' thread pools spin after a call, so each contender runs apart."""
    return json.loads(call(*launcher, sys.executable, script, *arguments).splitlines()[-1])


def wcss_of(rows, centers, labels):
    """In float64, whatever the contender computed in."""
    centers, parts = np.asarray(centers, float), range(0, len(rows), 4096)
    return sum(float(((rows[at : at + 4096] - centers[labels[at : at + 4096]]) ** 2).sum()) for at in parts)


def heading(*names):
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def line(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
