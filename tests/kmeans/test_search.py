"""Seeding, refinement, restarts, ranges of k, and resuming any of them."""

import math

import numpy as np
import pytest
from engine import Recorder, cluster, squared_distances
from sklearn import metrics
from sklearn.cluster import kmeans_plusplus
from support import public_data

from peermeans.kmeans import seeding
from peermeans.kmeans.kernels.greedy import choose_greedily
from peermeans.kmeans.progress import PHASES, StoppedError, Watcher


def blobs(k, count, spread, seed=0):
    draws = np.random.default_rng(seed)
    places = np.stack(np.divmod(np.arange(k), 4), axis=1) + 0.1 * draws.random((k, 2))
    return places[np.arange(count) % k] + spread * draws.normal(size=(count, 2)), places


def test_furthest_point_takes_the_farthest_row_each_time():
    rows, _ = blobs(6, 500, 0.2)
    centers = cluster(rows, 7, init="furthest", max_iter=0, peers=3).clustering.centers
    for found in range(1, 7):
        np.testing.assert_array_equal(
            centers[found], rows[squared_distances(rows, centers[:found]).min(axis=1).argmax()]
        )


def test_random_rows_are_distinct_and_equally_likely():
    picks = [
        cluster(range(10), 3, init="random", max_iter=0, seed=seed).clustering.centers.ravel() for seed in range(300)
    ]
    assert {len(set(pick)) for pick in picks} == {3}
    assert np.abs(np.bincount(np.concatenate(picks).astype(int)) - 90).max() < 30


def test_seeding_is_as_good_as_scikit_learns():
    rows, _ = blobs(24, 20_000, 0.1)
    ours = [cluster(rows, 24, init="k-means++", max_iter=0, seed=seed).clustering.wcss for seed in range(8)]
    theirs = [
        squared_distances(rows, kmeans_plusplus(rows, 24, random_state=seed)[0]).min(axis=1).sum() for seed in range(8)
    ]
    assert np.mean(ours) < np.mean(theirs)


@pytest.mark.parametrize(("own_weight", "second"), [(1, 10), (3, -20)])
def test_a_sampled_outlier_covers_only_itself_and_not_the_rows_that_it_stands_for(own_weight, second):
    values, weights = np.array([[0.0], [-20], *[[10]] * 10]), np.array([1e9, 3, *[1] * 10])
    pool, chosen = seeding._pool(values, weights, np.array([1e9, own_weight, *[1] * 10])), np.empty(2, np.int64)
    choose_greedily(pool, np.uint64(0), chosen)
    assert values[chosen].ravel().tolist() == [0, second]


def test_seeding_finds_rare_distant_rows_at_every_scale():
    rows = np.random.default_rng(0).normal(size=(200_000, 2))
    rare = [5, 77_777, 199_999]
    rows[rare, 0] = 1e4, 1e8, 1e16
    centers = cluster(rows, 6, init="k-means++", max_iter=0).clustering.centers
    assert set(rows[rare, 0]) <= set(centers[:, 0])


@pytest.mark.parametrize(
    ("name", "k", "best"), [("s3", 15, 1.68896e13), ("a3", 50, 2.89380e10), ("unbalance", 8, 2.14492e11)]
)
def test_auto_reaches_the_best_known_wcss(name, k, best):
    rows = np.loadtxt(public_data(f"shapes/{name}.data.gz"))
    assert max(cluster(rows, k, seed=seed).clustering.wcss for seed in range(10)) < 1.001 * best


def test_auto_mends_what_lloyd_leaves_and_numbers_equal_solutions_alike():
    rows, _ = blobs(60, 6000, 0.14)
    plain = [cluster(rows, 60, init="k-means++", tol=0, seed=seed).clustering.wcss for seed in range(5)]
    results = [cluster(rows, 60, tol=0, seed=seed) for seed in range(5)]
    assert max(plain) > 1.05 * max(result.clustering.wcss for result in results)
    for (found, labels), first_run in zip(results, plain, strict=True):
        assert np.mean(labels == results[0].labels) > 0.9
        assert [PHASES[phase] for phase in dict.fromkeys(found.history["phase"])] == ["lloyd", "refine", "final"]
        assert found.history["wcss"][found.history["phase"] == 0][-1] == first_run >= found.wcss
        np.testing.assert_array_equal(labels, squared_distances(rows, found.centers).argmin(axis=1))
        np.testing.assert_allclose(found.centers, [rows[labels == j].mean(axis=0) for j in range(60)])


def test_shaking_gains_where_there_are_no_clusters_to_mend_and_resumes():
    rows, recorder = np.random.default_rng(0).random((6000, 12)), Recorder()
    result = cluster(rows, 30, watcher=recorder)
    found, labels = result
    assert found.wcss < 0.999 * min(
        cluster(rows, 30, init="k-means++", tol=0, seed=s).clustering.wcss for s in range(5)
    )
    np.testing.assert_allclose(found.centers, [rows[labels == j].mean(axis=0) for j in range(30)], atol=5e-3)
    for line in range(0, len(recorder.centers), 9):
        expected = squared_distances(rows, recorder.centers[line]).min(axis=1).sum()
        assert found.history["wcss"][line] == pytest.approx(expected, rel=1e-12)
        assert cluster(rows, 30, resume=recorder.checkpoints[line]).bits() == result.bits()


@pytest.mark.parametrize(("offset", "metric"), [(0, "euclidean"), (1e9, "euclidean"), (0, "cosine"), (1e4, "cosine")])
def test_every_line_of_a_shake_has_the_wcss_of_its_centers(offset, metric):
    rows, recorder = np.random.default_rng(1).random((3000, 6)) + offset, Recorder()
    if metric == "cosine":
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    history = cluster(rows, 12, metric=metric, watcher=recorder).clustering.history
    assert (history["phase"] == 0).sum() > 25  # long enough to be followed by a shake
    direct = [math.fsum(squared_distances(rows, centers).min(axis=1)) for centers in recorder.centers]
    np.testing.assert_allclose(history["wcss"], direct, rtol=1e-12)


def test_restarts_keep_the_best_and_list_every_seed():
    rows, _ = blobs(12, 1500, 0.15)
    found, labels = cluster(rows, 12, init="random", restarts=5, seed=3)
    apart = [cluster(rows, 12, init="random", seed=seed) for seed in range(3, 8)]
    assert found.restarts.tolist() == [(3 + n, result.clustering.wcss) for n, result in enumerate(apart)]
    np.testing.assert_array_equal(labels, min(apart, key=lambda result: result.clustering.wcss).labels)
    assert found.wcss == found.restarts["wcss"].min() < found.restarts["wcss"].max()


def test_the_scores_are_scikit_learns():
    rows, _ = blobs(7, 1200, 0.12)
    found, labels = cluster(rows, 1, last_k=11, tol=0, peers=2)
    assert (len(found.centers), found.k_choice.clear) == (7, True)
    assert found.k_choice.scores["k"].tolist() == list(range(1, 12))
    expected = [
        found.wcss,
        metrics.calinski_harabasz_score(rows, labels),
        metrics.davies_bouldin_score(rows, labels),
        metrics.silhouette_score(rows, labels),
    ]
    np.testing.assert_allclose(found.k_choice.scores[6].tolist()[1:], expected, rtol=1e-6)
    assert found.total_ss == pytest.approx(found.k_choice.scores["wcss"][0], rel=1e-14)


@pytest.mark.parametrize(("name", "k"), [("s1", 15), ("s2", 15), ("s3", 15), ("s4", 15), ("a1", 20)])
def test_the_recommended_k_is_the_true_one(name, k):
    found = cluster(np.loadtxt(public_data(f"shapes/{name}.data.gz")), 2, last_k=30).clustering
    assert (len(found.centers), found.k_choice.clear) == (k, True)


@pytest.mark.parametrize("width", [1, 2, 10])
@pytest.mark.parametrize("shape", ["random", "normal", "exponential"])
def test_one_cloud_has_no_clear_k(shape, width):
    rows = getattr(np.random.default_rng(0), shape)(size=(4000, width))
    choice = cluster(rows, 2, last_k=9).clustering.k_choice
    assert (choice.clear, "no clear k" in choice.rule) == (False, True)


def test_a_range_that_ends_too_soon_says_so():
    choice = cluster(blobs(8, 800, 0.02)[0], 6, last_k=8).clustering.k_choice
    assert (choice.clear, "wider range" in choice.rule) == (False, True)


def test_a_range_beyond_the_distinct_rows():
    found = cluster([1, 1, 5, 5, 9, 9], 2, last_k=6).clustering
    assert (len(found.centers), found.wcss) == (3, 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"k": 9, "restarts": 2},
        {"k": 3, "last_k": 6},
        {"k": 5, "init": "random", "tol": 0},
        {"k": 6, "metric": "cosine"},
    ],
)
def test_a_resume_from_any_line_gives_the_same_bits(settings):
    rows, recorder = blobs(5, 400, 0.3)[0], Recorder()
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) if "metric" in settings else 1
    expected = cluster(rows, watcher=recorder, **settings).bits()
    for line, checkpoint in enumerate(recorder.checkpoints):
        assert cluster(rows, resume=checkpoint, peers=1 + line % 3, travel=True, **settings).bits() == expected, line


@pytest.mark.parametrize("asked", [3, 9, 14, 20, 26, 33])
def test_a_stop_leaves_a_checkpoint_that_resumes(asked):
    class Impatient(Watcher):
        times = 0

        def wants_stop(self):
            self.times += 1
            return self.times > asked

    rows, settings = blobs(5, 400, 0.3)[0], {"k": 4, "init": "furthest", "restarts": 5}
    with pytest.raises(StoppedError) as stop:
        cluster(rows, watcher=Impatient(), peers=2, **settings)
    assert stop.value.checkpoint["centers"].shape == (4, 2)
    assert cluster(rows, resume=stop.value.checkpoint, **settings).bits() == cluster(rows, **settings).bits()


def test_whole_weights_are_repeated_rows():
    rows, weights = blobs(5, 300, 0.3)[0], np.random.default_rng(0).integers(0, 4, 300)
    weighted = cluster(rows, init=rows[:5], weights=weights.astype(float), tol=0).clustering
    repeated = cluster(np.repeat(rows, weights, axis=0), init=rows[:5], tol=0).clustering
    np.testing.assert_array_equal(weighted.centers, repeated.centers)
    assert weighted.wcss == pytest.approx(repeated.wcss, rel=1e-15)


def test_cosine_centers_are_the_means_at_unit_length():
    rows = np.random.default_rng(0).normal(size=(900, 50))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    found, labels = cluster(rows, 40, metric="cosine", tol=0)
    means = np.array([rows[labels == j].mean(axis=0) for j in range(40)])
    np.testing.assert_allclose(found.centers, means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-15)
    np.testing.assert_array_equal(labels, (rows @ found.centers.T).argmax(axis=1))
    assert found.total_ss == pytest.approx(cluster(rows, 1, metric="cosine").clustering.wcss, rel=1e-12)


def test_refinement_reports_only_stop_rules_that_were_asked_for():
    rows = np.random.default_rng(0).random((20_000, 3))
    assert {cluster(rows, 12, seed=seed).clustering.stop_reason for seed in range(8)} <= {"tol", "converged"}
