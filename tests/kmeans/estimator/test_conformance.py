"""scikit-learn's own checks and k-means tests, from the installed package."""

import re
import subprocess
import sys
import warnings

from sklearn import cluster
from sklearn.utils.estimator_checks import check_estimator

from peermeans import KMeans

# Each is described in docs/python.md.
KEPT_DIFFERENCES = {
    "test_kmeans_init_auto_with_initial_centroids",  # reads the private `_n_init`
    "test_n_init_auto",  # the same
    "test_sample_weight_init",  # calls the private `_init_centroids`
    "test_sample_weight_zero",  # the same
    "test_kmeans_relocated_clusters",  # the same solution, one iteration later
    "test_relocating_with_duplicates",  # the same
    "test_warning_elkan_1_cluster",  # `algorithm` has no effect, so there is nothing to warn of
}

RUNNER = """
import sys, pytest, sklearn.cluster, peermeans
sklearn.cluster.KMeans = peermeans.KMeans
others = "not minibatch and not plusplus"
sys.exit(pytest.main(["--pyargs", "sklearn.cluster.tests.test_k_means", "-k", others, "-q", "-rfE", "--tb=line",
                      "-p", "no:cacheprovider"]))
"""


def passed_checks(estimator):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(estimator, on_fail=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    return {result["check_name"] for result in results if result["status"] == "passed"} - failed.keys(), failed


def test_it_passes_every_check_that_scikit_learns_own_passes():
    theirs, _ = passed_checks(cluster.KMeans())
    ours, failed = passed_checks(KMeans())
    assert len(theirs) > 40
    assert theirs <= ours, failed


def test_preparing_the_rows_breaks_no_check():
    _, failed = passed_checks(KMeans(3, init="k-means++", missing="mean", standardize=True))
    assert all("sample_weight_equivalence" in name for name in failed), failed


def test_scikit_learns_k_means_tests_pass_but_for_the_documented_differences(tmp_path):
    run = subprocess.run([sys.executable, "-c", RUNNER], capture_output=True, text=True, cwd=tmp_path)
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) > 130, run.stdout
    assert set(re.findall(r"^(?:FAILED|ERROR) \S*::(\w+)", run.stdout, re.MULTILINE)) <= KEPT_DIFFERENCES, run.stdout
