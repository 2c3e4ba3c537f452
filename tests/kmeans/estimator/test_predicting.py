import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from peermeans import InputError, KMeans
from peermeans.kmeans.estimator import predicting
from peermeans.kmeans.nearest import Nearest


@pytest.fixture(autouse=True)
def threads_for_any_work(monkeypatch):
    monkeypatch.setattr(predicting, "_THREAD_WORK", 1)


def fitted(seed, **chosen):
    draws = np.random.default_rng(seed)
    k, width = draws.integers(1, 27), draws.choice([1, 2, 7, 8, 9, 16, 43, 130])
    rows = (1e3 + draws.normal(size=(draws.integers(30, 200), width))).astype(draws.choice(["f4", "f8"]))
    return KMeans(k, init=rows[:k], max_iter=0, n_jobs=3, **chosen).fit(rows), rows


@pytest.mark.parametrize("seed", range(30))
def test_every_answer_is_that_of_the_reference_distance(seed):
    model, rows = fitted(seed)
    nearest, clusters = Nearest(model.cluster_centers_), range(model.n_clusters_)
    squares = np.stack([nearest.squared_distances(rows, np.full(len(rows), cluster)) for cluster in clusters], axis=1)
    np.testing.assert_allclose(squares, ((rows[:, None].astype("f8") - model.cluster_centers_) ** 2).sum(axis=2))
    np.testing.assert_array_equal(model.transform(rows), np.sqrt(squares).astype(rows.dtype), strict=True)
    np.testing.assert_array_equal(model.predict(rows), squares.argmin(axis=1))
    assert model.score(rows) == -squares.min(axis=1).sum()
    labels, distances = model.predict_top(rows, top := min(3, model.n_clusters_))
    np.testing.assert_array_equal(labels, squares.argsort(axis=1, kind="stable")[:, :top])
    np.testing.assert_array_equal(distances, np.sqrt(np.sort(squares, axis=1)[:, :top]))


@pytest.mark.parametrize("width", [1, 9, 200])
def test_ties_go_to_the_lowest_cluster(width):
    model = KMeans(6, init=np.outer([8, 6, 4, 2, 0, 10], np.ones(width)), max_iter=0)
    rows = np.outer(np.arange(12), np.ones(width))
    assert model.fit(rows).predict(rows).tolist() == [4, 3, 3, 2, 2, 1, 1, 0, 0, 0, 5, 5]


@pytest.mark.parametrize("seed", [5, 11], ids=["many centers", "few"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("chosen", [{}, {"standardize": True}, {"metric": "cosine"}])
def test_a_bad_cell_that_only_the_last_thread_meets_is_named(seed, bad, chosen):
    model, rows = fitted(seed, **chosen)
    rows[-1, -1] = bad
    for method in (model.predict, model.transform, model.score, lambda rows: model.predict_top(rows, 1)):
        with pytest.raises(InputError, match=f"row {len(rows) - 1} .*column_{rows.shape[1]}"):
            method(rows)


def test_more_nearest_centers_than_there_are_is_refused():
    model, rows = fitted(1)
    with pytest.raises(InputError, match=f"from 1 to {model.n_clusters_}"):
        model.predict_top(rows, model.n_clusters_ + 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_callers_on_other_threads_and_in_forked_processes_get_their_answers():
    model, rows = fitted(1)
    with ThreadPoolExecutor(4) as callers:
        answers = list(callers.map(model.predict, [rows] * 20))
    with multiprocessing.get_context("fork").Pool(1) as workers:
        answers.append(workers.apply_async(model.predict, [rows]).get(timeout=120))
    np.testing.assert_array_equal(answers, [model.labels_] * 21)
