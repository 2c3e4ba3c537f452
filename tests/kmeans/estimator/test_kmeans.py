import copy
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import command

from peermeans import InputError, KMeans, load

IRIS = load_iris(as_frame=True)
TABLE = IRIS.data.assign(species=IRIS.target_names[IRIS.target])
X = np.ascontiguousarray(IRIS.data)


def assert_same_fit(one, other):
    np.testing.assert_array_equal(one.labels_, other.labels_)
    np.testing.assert_array_equal(one.cluster_centers_, other.cluster_centers_)
    assert one.inertia_ == other.inertia_


def test_importing_the_package_starts_neither_mpi_nor_a_compiler():
    script = (
        "import sys, peermeans; print({'mpi4py', 'numba', 'sklearn'} & set(sys.modules), 'KMeans' in dir(peermeans))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() True\n"


def test_it_takes_every_parameter_of_scikit_learns():
    assert KMeans(**cluster.KMeans(3).get_params()).fit(X).inertia_ < 145


@pytest.mark.parametrize("seed", range(40))
def test_from_the_same_start_it_takes_the_steps_of_scikit_learns(seed):
    draws = np.random.default_rng(seed)
    rows, k = draws.normal(size=(draws.integers(60, 400), draws.integers(1, 9))), draws.integers(1, 6)
    weights = draws.uniform(0.1, 3, len(rows)) if seed % 2 else None
    chosen = {"init": rows[:k], "n_init": 1, "tol": draws.choice([0, 1e-4, 0.1]), "max_iter": draws.choice([1, 4, 300])}
    ours, theirs = (kind(k, **chosen).fit(rows, sample_weight=weights) for kind in (KMeans, cluster.KMeans))
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.n_iter_ == theirs.n_iter_


def test_every_form_of_the_same_numbers_gives_the_same_fit():
    whole = np.rint(10 * X)
    expected = KMeans(3).fit(whole)
    arrays = [whole.astype(kind) for kind in ("u1", "i8", "f2", ">f8", object)]
    views = [np.asfortranarray(whole), np.repeat(whole, 2, axis=1)[:, ::2], whole.tolist()]
    frames = [pd.DataFrame(whole), pd.DataFrame(whole).convert_dtypes(), pl.DataFrame(whole)]
    for form in (*arrays, *views, *frames, sparse.csr_array(whole), sparse.coo_matrix(whole)):
        model = KMeans(3).fit(form)
        assert_same_fit(model, expected)
        assert (model.cluster_centers_.dtype, model.labels_.dtype) == (np.float64, np.int32)
        np.testing.assert_array_equal(model.predict(form), expected.labels_)


def test_threads_and_streaming_do_not_change_the_bits():
    rows = make_blobs(60_000, 16, centers=30, cluster_std=4, random_state=0)[0]
    expected = KMeans(30, init="k-means++", max_iter=5, n_jobs=1).fit(rows)
    for chosen in ({"n_jobs": 3}, {"memory": 3_000_000}):
        assert_same_fit(KMeans(30, init="k-means++", max_iter=5, **chosen).fit(rows), expected)


def test_a_clean_array_is_neither_copied_nor_changed_nor_kept():
    rows = np.random.default_rng(0).standard_normal((100_000, 64), np.float32)
    rows.flags.writeable = False
    model = KMeans(4, init=rows[:4].copy(), max_iter=2).fit(rows[:100])
    tracemalloc.start()
    model.fit(rows).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * rows.nbytes  # the sieve's codes take half
    assert len(pickle.dumps(model)) < model.labels_.nbytes + 100_000


def test_weights():
    rows, weights = np.array([[0.0], [4], [20], [24], [900]]), np.array([3.0, 1, 1, 3, 0])
    by_array = KMeans(2).fit(rows, sample_weight=weights)
    assert (sorted(by_array.cluster_centers_.ravel()), by_array.inertia_) == ([1, 23], 24)
    assert (weights.tolist(), by_array.score(rows, sample_weight=weights)) == ([3, 1, 1, 3, 0], -24)
    by_column = KMeans(2, weights=0).fit(np.column_stack([weights, rows]))
    assert_same_fit(by_column, by_array)
    assert by_column.score(np.column_stack([weights, rows])) == -24
    for bad in (-1, np.nan, np.inf):
        for method in (by_array.score, KMeans(2).fit):
            with pytest.raises(InputError, match="row 1"):
                method(rows, sample_weight=[1, bad, 1, 1, 1])


def test_missing_values():
    rows = np.array([[0, 0], [2, np.nan], [10, 4], [12, 8]])
    for form in (rows, np.ma.masked_equal(np.nan_to_num(rows, nan=-9), -9), pd.DataFrame(rows).convert_dtypes()):
        with pytest.raises(ValueError, match=r'row 1 .*column.*NaN.*missing="mean"'):
            KMeans(2).fit(form)
    filled = KMeans(2, missing="mean").fit(rows)
    assert (sorted(filled.cluster_centers_.tolist()), filled.inertia_) == ([[1, 2], [11, 6]], 20)
    assert filled.score(rows) == -20
    dropped = KMeans(2, missing="drop").fit(rows)
    assert dropped.labels_[1] == dropped.predict(rows[1:2])[0] == -1
    np.testing.assert_array_equal(dropped.predict(rows), dropped.labels_)
    assert np.isnan(dropped.transform(rows)).any(axis=1).tolist() == [False, True, False, False]
    with pytest.raises(ValueError, match=r"row 1 .*infinity"):
        filled.predict([[0, 0], [np.inf, 0]])


def test_standardizing_equals_a_scaler_but_gives_centers_in_the_inputs_units():
    model, scaler = KMeans(3, init=X[::50], standardize=True).fit(X), StandardScaler().fit(X)
    expected = KMeans(3, init=scaler.transform(X[::50])).fit(scaler.transform(X))
    np.testing.assert_array_equal(model.predict(X), expected.labels_)
    np.testing.assert_allclose(model.cluster_centers_, scaler.inverse_transform(expected.cluster_centers_))


def test_cosine_ignores_the_length_of_rows():
    model, lengths = KMeans(3, metric="cosine").fit(X), 2.0 ** (np.arange(150) % 5)[:, None]
    assert_same_fit(KMeans(3, metric="cosine").fit(sparse.csr_array(X * lengths)), model)
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    np.testing.assert_array_equal(model.predict(X * lengths), model.labels_)


@pytest.mark.parametrize("frame", [TABLE, pl.DataFrame(TABLE.to_dict("list"))], ids=["pandas", "polars"])
def test_frames(frame):
    with pytest.warns(UserWarning, match="left out: 'species'"):
        assert_same_fit(KMeans(3).fit(frame), KMeans(3).fit(X))
    assert_same_fit(KMeans(3, ignore=["species", 0]).fit(frame), KMeans(3).fit(X[:, 1:]))
    by_name = KMeans(3, init=frame[list(frame.columns)[::-1]][::50], ignore="species").fit(frame)
    assert_same_fit(by_name, KMeans(3, init=X[::50]).fit(X))
    model, names = KMeans(3, categorical="species").fit(frame), list(frame.columns)
    assert (model.feature_names_in_.tolist(), list(model.columns_)) == (names, names[:4])
    assert sorted(model.top_levels_["species"]) == sorted(IRIS.target_names)
    for fitted in (model, KMeans(3).fit(frame[names[:4]])):
        np.testing.assert_array_equal(fitted.predict(frame[names[::-1]]), fitted.labels_)
        np.testing.assert_array_equal(fitted.predict(frame[names[3::-1] + names[4:]]), fitted.labels_)
        with pytest.raises(ValueError, match="no column 'sepal length"):
            fitted.predict(frame[names[1:]])


def test_positions_count_from_zero_whatever_the_columns_are_called():
    expected = KMeans(3).fit(X[:, [0, 2]])
    for form in (X, pd.DataFrame(X), pd.DataFrame(X, columns=list("3210"))):
        assert_same_fit(KMeans(3, columns=[0, 2]).fit(form), expected)


def test_pipelines_searches_and_set_output():
    pipeline = make_pipeline(StandardScaler(), KMeans()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 4]}, cv=2).fit(IRIS.data.sample(frac=1, random_state=0))
    assert search.best_params_ == {"kmeans__n_clusters": 4}
    for distances in (search.transform(IRIS.data), search.best_estimator_.fit_transform(IRIS.data)):
        assert list(distances.columns) == ["kmeans0", "kmeans1", "kmeans2", "kmeans3"]


def test_a_function_as_init_is_called_for_each_restart_and_the_best_is_kept():
    starts = iter([X[:3], X[::50], X[:3]])
    model = KMeans(3, init=lambda X, k, random_state: next(starts), n_init=3, max_iter=1).fit(X)
    assert_same_fit(model, KMeans(3, init=X[::50], max_iter=1).fit(X))
    assert model.restarts_["wcss"].argmin() == 1


def test_random_states():
    def first_wcss(random_state):
        return KMeans(8, init="random", random_state=random_state).fit(X).history_["wcss"][0]

    assert first_wcss(1) == first_wcss(np.int64(1)) != first_wcss(2)
    assert first_wcss(np.random.RandomState(1)) == first_wcss(np.random.RandomState(1))
    assert len({first_wcss(None) for _ in range(4)}) > 1


def test_restarts():
    model = KMeans(8, init="random", n_init="auto").fit(X)
    assert (len(model.restarts_), model.restarts_["wcss"].min()) == (10, model.inertia_)


def test_a_range_of_k(tmp_path):
    rows = make_blobs(600, centers=[[0, 0], [20, 0], [0, 20], [20, 20]], random_state=0)[0]
    model = KMeans(range(2, 8)).fit(rows)
    assert (model.n_clusters_, model.k_choice_.scores["k"].tolist()) == (4, [2, 3, 4, 5, 6, 7])
    assert_same_fit(KMeans("2..7").fit(rows), model)
    model.save(tmp_path / "a.h5")
    assert load(tmp_path / "a.h5").get_params() == model.get_params()


def test_too_few_distinct_rows():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        assert KMeans(3).fit([[3], [3], [3], [8], [8]]).inertia_ == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n_clusters", value) for value in (0, 2.5, "many", range(2, 9, 2), 151)),
        *(("init", value) for value in ("best", None, X[:2], X[:8, :3], np.full((8, 4), np.nan))),
        *(("n_init", value) for value in (0, "some")),
        *{"max_iter": -1, "tol": -1, "n_jobs": 0, "metric": "city", "missing": "guess", "algorithm": "full"}.items(),
        *{"memory": "1G", "standardize": "no", "comm": "world", "columns": [-1]}.items(),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match={"init": "init|starting centers", "columns": "column"}.get(name, name)):
        KMeans(**{name: value}).fit(X)


def test_centers_that_are_set_by_hand_are_used():
    model = KMeans(3).fit(X)
    labels = model.predict(X)
    model.cluster_centers_ = model.cluster_centers_[::-1].copy()
    np.testing.assert_array_equal(model.predict(X), 2 - labels)
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    np.testing.assert_array_equal(model.predict(X), labels)


@pytest.mark.parametrize(
    ("data", "chosen"),
    [(X, {}), (X, {"columns": [1, 3], "weights": 0}), (TABLE, {"categorical": ["species"], "standardize": True})],
)
def test_saving_pickling_and_copying_keep_the_model_and_its_parameters(tmp_path, data, chosen):
    model = KMeans(3, **chosen).fit(data)
    model.predict(data)
    model.save(tmp_path / "a.h5")
    for twin in (load(tmp_path / "a.h5"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_same_fit(twin, model)
        assert (twin.n_iter_, twin.history_.tolist()) == (model.n_iter_, model.history_.tolist())
        np.testing.assert_array_equal(twin.transform(data), model.transform(data))
        assert_same_fit(twin.fit(data), model)


def test_the_command_and_the_estimator_agree_and_read_each_others_files(tmp_path):
    TABLE.to_csv(tmp_path / "iris.csv", index=False)
    assert command("fit", tmp_path / "iris.csv", "-k", 3, "-o", tmp_path / "a.h5").returncode == 0
    model = KMeans(3).fit(IRIS.data)
    assert_same_fit(load(tmp_path / "a.h5"), model)
    for form in (TABLE, IRIS.data, X):
        np.testing.assert_array_equal(load(tmp_path / "a.h5").predict(form), model.labels_)
    model.save(tmp_path / "b.h5")
    assert command("predict", tmp_path / "b.h5", tmp_path / "iris.csv", "-o", tmp_path / "b.npy").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), model.labels_)
