"""Prints the bits of some seeded fits as JSON: `digests.py threads|ranks SEED...`."""

import json
import sys

import numpy as np
from engine import cluster, drawn_rows


def digest(seed, k=None, **how):
    rows, drawn_k = drawn_rows(seed)
    init = ("auto", "k-means++", "random", "furthest")[seed % 4]
    weights = np.random.default_rng(seed).random(len(rows)).round(1) if seed % 3 == 0 else None
    return cluster(rows, k or drawn_k, init=init, weights=weights, seed=seed, max_iter=12, **how).bits()


if __name__ == "__main__":
    how, first = {}, True
    if sys.argv[1] == "ranks":
        from peermeans.bsp.mpi import Ranks

        how = {"peers": Ranks(), "travel": True, "k": 4}
        first = how["peers"].rank == 0
    digests = [digest(int(seed), **how) for seed in sys.argv[2:]]
    if first:
        print(json.dumps(digests))
