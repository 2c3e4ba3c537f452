"""Whole commands, with their peak memory: `python benchmarks/commands.py [files] [streaming] [variants] [traffic]`."""

import contextlib
import functools
import subprocess
import sys
import time

import h5py
import numpy as np
import psutil
from measuring import BIN, call, heading, line, median_time, mpirun, timed
from workloads import DATA, WORKLOADS, start

from peermeans import KMeans

RESULT, K, ITERATIONS = DATA / "command.clusters.h5", 100, 50
SCRIPT = f"""
import sys, h5py, numpy, sklearn.cluster
rows = numpy.load(sys.argv[1]) if sys.argv[1].endswith(".npy") else next(iter(h5py.File(sys.argv[1]).values()))[:]
model = sklearn.cluster.KMeans({K}, init=numpy.load(sys.argv[2]), max_iter={ITERATIONS}, tol=0, copy_x=False).fit(rows)
numpy.savez(sys.argv[3], centers=model.cluster_centers_, labels=model.labels_)
"""


def generated(name, count, width):
    """A file of overlapping clusters, and one of starting centers."""
    path, centers = DATA / name, DATA / f"{name}.start.npy"
    if not centers.exists():
        DATA.mkdir(exist_ok=True)
        shape = "--points", count, "--dimensions", width, "--clusters", K, "--noise", 1, "--dtype", "float32"
        call(BIN / "peermeans", "generate", path, *shape)
        call(BIN / "peermeans", "fit", path, "-k", K, "--init", "random", "--max-iter", 0, "-o", RESULT, "--quiet")
        with h5py.File(RESULT) as result:
            np.save(centers, result["centers"][:])
    return path, centers


def fit(path, centers, *options, iterations=ITERATIONS):
    return (
        BIN / "peermeans",
        "fit",
        path,
        "--init",
        centers,
        "--max-iter",
        iterations,
        "--tol",
        0,
        "-o",
        RESULT,
        *options,
    )


def script(path, centers):
    return sys.executable, "-c", SCRIPT, path, centers, DATA / "script.npz"


def peak_megabytes(command):
    """The most that the command's processes held together, looked at every 5 ms, in a run of its own."""
    process, peak = psutil.Popen([*map(str, command)], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(part.memory_info().rss for part in (process, *process.children(recursive=True))))
        time.sleep(0.005)
    return peak // 10**6


def compare(title, commands):
    heading(title, "Seconds", "Peak MB")
    for name, command in commands.items():
        seconds = median_time(functools.partial(call, *command), patience=10)[0]
        line(name, seconds, "" if "script" in name else f"{peak_megabytes(command):,}")


def files():
    small = generated("small.npy", 1000, 4)[0]
    commands = {"1,000 x 4 `.npy`, default settings": (BIN / "peermeans", "fit", small, "-k", 8, "-o", RESULT)}
    for kind in ("npy", "h5"):
        job = generated(f"gigabyte.{kind}", 4_000_000, 64)
        commands |= {f"`.{kind}`, threads": fit(*job), f"`.{kind}`, `mpirun`": (*mpirun(), *fit(*job))}
        if kind == "npy":
            commands["`.npy`, `mpirun`, `--travel`"] = (*mpirun(), *fit(*job, "--travel"))
        commands[f"`.{kind}`, scikit-learn script"] = script(*job)
    commands["`.h5`, `mpirun -n 8`"] = (*mpirun(8), *fit(*job))
    compare("Command", commands)


def streaming():
    job = generated("large.npy", 12_500_000, 64)
    commands = {"`--memory 400M`": fit(*job, "--memory", "400M"), "in memory": fit(*job)}
    compare("3.2 GB file", commands | {"scikit-learn script, in memory": script(*job)})


def variants():
    """On rows of unit length and weights near 1, so that all three runs take nearly the same path."""
    heading("Workload", "Plain, s", "Weighted", "Cosine")
    for workload in (WORKLOADS[name] for name in ("blobs", "sift", "tokens")):
        rows = workload.rows()
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        weights, fits = np.random.default_rng(0).uniform(0.5, 1.5, len(rows)), []
        for metric, given in (("euclidean", None), ("euclidean", weights), ("cosine", None)):
            model = KMeans(workload.k, init=start(rows, workload.k), max_iter=workload.iterations, tol=0, metric=metric)
            fits.append(functools.partial(model.fit, rows, sample_weight=given))
        times = np.median([[timed(one)[0] for one in fits] for _ in range(3)], axis=0).tolist()  # in turns
        line(workload.name, times[0], *(f"{seconds / times[0] - 1:+.0%}" for seconds in times[1:]))


def traffic():
    """What the ranks send in one iteration while points travel, averaged from iteration 2 on."""
    heading("Workload", "Ranks", "Rows moved", "Of those, sent", "MB sent by all ranks", "Time waiting")
    for workload in (WORKLOADS[name] for name in ("blobs", "sift")):
        rows = workload.rows()
        np.save(centers := DATA / "traffic.start.npy", start(rows, workload.k))
        for ranks in (2, 16):
            call(*mpirun(ranks), *fit(workload.path(), centers, "--travel", iterations=workload.iterations))
            with h5py.File(RESULT) as result:
                log = {name: values[2:] for name, values in result["history"].items()}
            waiting = log["seconds_waiting"][1:].sum() / np.ptp(log["seconds"])
            shares = log["moved"].mean() / len(rows), log["sent"].sum() / log["moved"].sum()
            cells = *(f"{share:.1%}" for share in shares), float(log["bytes_sent"].mean() / 1e6)
            line(workload.name, ranks, *cells, f"{waiting:.0%}" if ranks <= psutil.cpu_count() else "")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("files", "streaming", "variants", "traffic"):
        {"files": files, "streaming": streaming, "variants": variants, "traffic": traffic}[part]()
