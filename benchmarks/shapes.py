"""Other shapes of data beside scikit-learn's Lloyd: `python benchmarks/shapes.py [WORD ...]`.

With words, only the shapes whose names hold one are run.
"""

import functools
import sys
import time
import warnings

import numpy as np
from contenders import ours, scikit_learn
from measuring import heading, line, median_time
from workloads import gaussians, start

DRAWS = np.random.default_rng(7)


def usual(count=300_000, width=16, k=64, dtype="f4"):
    return gaussians(count, width, max(2, k // 2), 7, dtype)


def in_order():
    rows = usual()
    return rows[np.argsort(rows[:, 0])]


def giant():
    rows = usual()
    rows[len(rows) // 20 :] *= 1e-3
    return rows


# name: rows, k, iterations
SHAPES = {
    "1 column": (lambda: usual(1_000_000, 1), 64, 20),
    "2 columns": (lambda: usual(1_000_000, 2), 64, 20),
    "7 columns": (lambda: usual(500_000, 7), 64, 20),
    "64 columns": (lambda: usual(200_000, 64), 64, 20),
    "768 columns": (lambda: usual(30_000, 768), 64, 20),
    "1,536 columns": (lambda: usual(20_000, 1536), 64, 20),
    "k = 2": (lambda: usual(1_000_000), 2, 20),
    "k = 2, 768 columns": (lambda: DRAWS.random((40_000, 768), "f4"), 2, 20),
    "k = 8, 1,536 columns": (lambda: DRAWS.random((20_000, 1536), "f4"), 8, 20),
    "k = 8": (lambda: usual(1_000_000, k=8), 8, 20),
    "k = 8, 128 columns": (lambda: usual(200_000, 128, 8), 8, 20),
    "k = 256": (lambda: usual(k=256), 256, 20),
    "k = 4,096": (lambda: usual(100_000, k=4096), 4096, 10),
    "k = 4,096, 2 columns": (lambda: usual(100_000, 2), 4096, 10),
    "k = 100,000": (lambda: usual(150_000, 8), 100_000, 2),
    "float64": (lambda: usual(dtype="f8"), 64, 20),
    "float64, 256 columns": (lambda: usual(60_000, 256, 256, "f8"), 256, 20),
    "sorted rows": (in_order, 64, 20),
    "heavy tails": (lambda: DRAWS.standard_t(1.5, (300_000, 16)).astype("f4"), 64, 20),
    "heavy tails, 128 columns": (lambda: DRAWS.standard_t(1.5, (100_000, 128)).astype("f4"), 256, 20),
    "tight, far clusters": (lambda: usual(100_000, 128) + 300 * np.sign(DRAWS.normal(size=(100_000, 1))), 256, 20),
    "many duplicates": (lambda: usual(1000)[DRAWS.integers(1000, size=300_000)], 64, 20),
    "one giant cluster": (giant, 64, 20),
    "3 iterations": (usual, 64, 3),
    "3 iterations, k = 8, 128 columns": (lambda: usual(200_000, 128, 8), 8, 3),
    "300 iterations": (lambda: DRAWS.random((200_000, 16), "f4"), 64, 300),
    "3,000,000 rows": (lambda: usual(3_000_000), 64, 20),
    "300,000 rows": (usual, 64, 20),
    "10,000 rows": (lambda: usual(10_000), 16, 20),
    "1,000 rows": (lambda: usual(1000, 4), 8, 20),
}


def main(words):
    warnings.simplefilter("ignore")  # about empty clusters
    heading("Shape", "Rows x columns, k, iterations", "Ours, ms", "Lead")
    for name, (build, k, iterations) in SHAPES.items():
        if not words or any(word in name for word in words):
            rows, times = build(), []
            for fit in (ours, scikit_learn):
                job = functools.partial(fit, rows, start(rows, k), iterations)
                fit(rows[:30_000], rows[:100], 3)
                times.append(median_time(job, 3 if rows.size > 1e6 else 15, patience=1)[0])
            time.sleep(0.2)  # scikit-learn's threads spin for a while
            size = f"{len(rows):,} x {rows.shape[1]:,}, {k:,}, {iterations}"
            line(name, size, f"{1000 * times[0]:.4g}", f"{times[1] / times[0]:.1f}")


if __name__ == "__main__":
    main(sys.argv[1:])
