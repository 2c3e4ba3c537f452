"""Reading input: a 1 GB CSV file from command to result beside pandas and scikit-learn, and each format's speed.

Run as `python benchmarks/inputs.py [threads] [ranks] [rival] [formats]`. The files are made once, in benchmarks/data.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np

from peermeans import bsp
from peermeans.bsp.host import cores
from peermeans.kmeans.inputs import InputOptions, open_dataset

DATA, BIN = Path(__file__).parent / "data", Path(sys.executable).parent
ROWS, COLUMNS, K, ITERATIONS, RUNS = 1_600_000, 32, 100, 50, 3
RIVAL = f"""
import sys, numpy, pandas, sklearn.cluster
model = sklearn.cluster.KMeans({K}, init=numpy.load(sys.argv[2]), max_iter={ITERATIONS}, tol=0)
model.fit(pandas.read_csv(sys.argv[1]))
numpy.savez(sys.argv[3], centers=model.cluster_centers_, labels=model.labels_, wcss=model.inertia_, steps=model.n_iter_)
"""


def made(name, *options):
    """Clusters that overlap, so that 50 iterations do not reach the end."""
    if not (path := DATA / name).exists():
        DATA.mkdir(exist_ok=True)
        shape = "--points", ROWS, "--dimensions", COLUMNS, "--clusters", K, "--noise", 1
        call(BIN / "peermeans", "generate", path, *shape, *options)
    return path


def call(*command):
    subprocess.run([*map(str, command)], check=True, stdout=subprocess.DEVNULL)


def seconds(function, *arguments):
    times = []
    for _ in range(RUNS):
        began = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def whole_command(who):
    table, start = made("blobs.csv"), DATA / "blobs.start.npy"
    rows = np.load(made("blobs.npy"), mmap_mode="r")
    np.save(start, rows[np.random.default_rng(0).choice(ROWS, K, replace=False)])
    if who == "rival":
        took = seconds(call, sys.executable, "-c", RIVAL, table, start, DATA / "rival.npz")
        wcss, steps = (np.load(DATA / "rival.npz")[name] for name in ("wcss", "steps"))
    else:
        launcher = [BIN / "mpirun", "-n", cores()] if who == "ranks" else []
        options = "--init", start, "--max-iter", ITERATIONS, "--tol", 0, "-o", DATA / "blobs.clusters.h5"
        took = seconds(call, *launcher, BIN / "peermeans", "fit", table, *options)
        with h5py.File(DATA / "blobs.clusters.h5") as result:
            wcss, steps = result.attrs["wcss"], result.attrs["iterations"]
    print(f"{who}: {took:.2f} s for {table.stat().st_size / 1e9:.2f} GB, {steps} iterations, WCSS {wcss:.10g}")


def open_only(path):
    def program(peer):
        with open_dataset(peer, [str(path)], InputOptions()) as dataset:
            return dataset.fingerprint

    bsp.run(program, bsp.Threads(cores()))


def formats():
    wide = made("wide.npy", "--points", 2_000_000, "--dimensions", 128, "--dtype", "float32")
    print("| File | GB | Seconds to open |\n|---|---|---|")
    for path in (wide, *map(made, ("blobs.npy", "blobs.h5", "blobs.parquet", "blobs.csv"))):
        print(f"| {path.name} | {path.stat().st_size / 1e9:.2f} | {seconds(open_only, path):.2f} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("threads", "ranks", "rival", "formats"):
        formats() if part == "formats" else whole_command(part)
