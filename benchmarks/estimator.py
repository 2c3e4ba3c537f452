"""What the estimator adds to the engine, and `predict`, `transform` and `score` beside scikit-learn's.

Run as `python benchmarks/estimator.py [fit] [predict] [transform] [score]`. Times are medians.
"""

import functools
import statistics
import sys
import time

import numpy as np
from sklearn import cluster

from peermeans import KMeans, bsp
from peermeans.bsp.host import cores
from peermeans.kmeans import engine
from peermeans.kmeans.plan import useful_threads
from peermeans.kmeans.rows import ArrayRows
from peermeans.kmeans.settings import Settings

FITS = [(1_000, 4, 8), (20_000, 16, 20), (1_000_000, 32, 100)]  # rows, columns, k
# columns, k, most rows
MODELS = [(4, 8, 1_000_000), (8, 20, 1_000_000), (32, 100, 200_000), (128, 1_024, 20_000), (784, 100, 20_000)]


def blobs(count, width, k, dtype=np.float32):
    draws = np.random.default_rng(0)
    rows = draws.standard_normal((count, width), np.float32)
    rows += 2 * draws.standard_normal((k, width), np.float32)[draws.integers(k, size=count)]
    return rows.astype(dtype, copy=False)


def milliseconds(call, seconds=0.15):
    call()
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def engine_alone(rows, settings):
    threads = bsp.Threads(useful_threads(*rows.shape, settings.k, cores()))
    bsp.run(lambda peer: engine.fit(peer, ArrayRows(rows), settings).labels(0, 0 if peer.rank else len(rows)), threads)


def compare_fits():
    print("| fit | engine alone, ms | estimator, ms |\n|---|---|---|")
    for count, width, k in FITS:
        rows = blobs(count, width, k)
        settings = Settings(k, rows[:k].astype(np.float64), max_iter=20)
        estimator = KMeans(k, init=settings.init, max_iter=20)
        calls = functools.partial(engine_alone, rows, settings), functools.partial(estimator.fit, rows)
        alone, whole = np.median([[milliseconds(call, 0.05) for call in calls] for _ in range(5)], axis=0)  # in turns
        print(f"| {count:,} x {width}, k = {k} | {alone:.2f} | {whole:.2f} |")
    print(f"1,000 x 4 with the default settings: {milliseconds(functools.partial(KMeans().fit, blobs(*FITS[0]))):.2f}")


def compare(method):
    print(f"| {method}: columns, k, type | rows: our ms, times as fast as scikit-learn | | | |\n|---|---|---|---|---|")
    for width, k, most in MODELS:
        for dtype in (np.float32, np.float64):
            rows, counts = blobs(most, width, k, dtype), (1, 100, 3_000, most)
            times = []
            for kind in (KMeans, cluster.KMeans):
                call = getattr(kind(k, init=rows[:k], n_init=1, max_iter=3).fit(rows[: 5 * k]), method)
                times.append([milliseconds(functools.partial(call, rows[:count]), 0.04) for count in counts])
            time.sleep(0.15)  # scikit-learn's threads spin for a while after a call
            cells = [f"{n:,}: {ours:.3g}, {theirs / ours:.1f}" for n, ours, theirs in zip(counts, *times, strict=True)]
            print(f"| {width}, {k:,}, {dtype.__name__} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["fit", "predict", "transform", "score"]:
        compare_fits() if part == "fit" else compare(part)
