"""Every iteration is a step of textbook Lloyd, and the bits do not depend on peers, memory or CPU."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from digests import digest
from engine import Recorder, cluster, drawn_rows, exact_means, squared_distances
from numba.core.codegen import get_host_cpu_features
from support import ROOT, mpirun

DIGESTS = ROOT / "tests" / "digests.py"


@pytest.mark.parametrize("seed", range(88))
def test_every_iteration_is_a_step_of_numpy_lloyd(seed):
    (rows, k), recorder = drawn_rows(seed), Recorder()
    found, final_labels = cluster(rows, init=rows[:k], tol=0, max_iter=7, watcher=recorder)
    labels = np.full(len(rows), -1)
    for line, centers in enumerate(recorder.centers):
        table, before = squared_distances(rows, centers), labels
        labels = table.argmin(axis=1)
        assert found.history["moved"][line] == (labels != before).sum()
        assert found.history["wcss"][line] == pytest.approx(math.fsum(table.min(axis=1)), rel=1e-12, abs=0)
        np.testing.assert_array_equal(found.size_history[line], np.bincount(labels, minlength=k))
        if line + 1 < len(recorder.centers):
            filled = np.unique(labels)[:: 1 + rows.shape[1] // 20]
            means = exact_means(rows, labels, filled)
            np.testing.assert_allclose(recorder.centers[line + 1][filled], means, rtol=3e-16, atol=0)
    np.testing.assert_array_equal(final_labels, labels)
    assert found.wcss == found.history["wcss"][-1] == pytest.approx(math.fsum(table.min(axis=1)), rel=3e-16, abs=0)


@pytest.mark.parametrize(("width", "k"), [(1, 20), (3, 30), (2, 600), (20, 200), (64, 256), (4, 800), (200, 6)])
def test_bounds_stay_true_through_a_long_run(width, k):
    rows = np.random.default_rng(width).normal(size=(9000, width)).astype("f4")
    found, labels = cluster(rows, init=rows[:k], tol=0)
    assert (found.stop_reason, found.iterations > 10) == ("converged", True)
    np.testing.assert_array_equal(labels, squared_distances(rows, found.centers).argmin(axis=1))


def test_the_reference_is_numpys_sum_up_to_128_columns():
    for width in (1, 7, 8, 13, 128):
        rows = np.random.default_rng(width).normal(size=(50, width))
        np.testing.assert_array_equal(squared_distances(rows, rows[:3]), ((rows[:, None] - rows[:3]) ** 2).sum(axis=2))


@pytest.mark.parametrize("seed", range(24))
def test_threads_travel_and_streaming_give_the_same_bits(seed):
    modes = {"peers": 2}, {"peers": 3, "travel": True}, {"peers": 2, "memory": 1}
    assert {digest(seed, **mode) for mode in modes} == {digest(seed)}


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 6])
def test_any_number_of_ranks_gives_the_same_bits(ranks):
    seeds = range(8)  # k is 4
    expected = [digest(seed, k=4) for seed in seeds]
    done = mpirun(ranks, sys.executable, DIGESTS, "ranks", *seeds)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == expected


TARGETS = {
    "generic": ("generic", ""),
    "AVX2": ("haswell", "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"),
    "AVX-512 without VNNI": ("skylake-avx512", "+avx,+avx2,+fma,+avx512f,+avx512bw,+avx512dq,+avx512vl"),
    "AVX2 with VNNI": ("alderlake", "+avx,+avx2,+fma,+avxvnni"),
}
HERE = {"", *get_host_cpu_features().split(",")}
RUNNABLE = [target for target, (_, features) in TARGETS.items() if set(features.split(",")) <= HERE]


@pytest.mark.parametrize("target", [pytest.param(t, marks=[pytest.mark.long] * ("VNNI" in t)) for t in RUNNABLE])
def test_other_instruction_sets_give_the_same_bits(target):
    name, features = TARGETS[target]
    seeds = [seed for seed in range(40) if drawn_rows(seed)[0].dtype == np.float32 or target == "generic"]
    environment = {
        **os.environ,
        "NUMBA_CPU_NAME": name,
        "NUMBA_CPU_FEATURES": features,
        "PYTHONPATH": str(ROOT / "tests"),
    }
    done = subprocess.run(
        [sys.executable, DIGESTS, "threads", *map(str, seeds)], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [digest(seed) for seed in seeds]
