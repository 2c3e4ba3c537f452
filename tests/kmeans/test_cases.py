"""Small inputs of the kinds that break k-means programs, with their right answers."""

import tracemalloc

import numpy as np
import pytest
from engine import Recorder, as_rows, cluster

from peermeans import KMeans
from peermeans.bsp import Threads, run
from peermeans.kmeans.engine import fit
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.rows import ArrayRows
from peermeans.kmeans.settings import Resources, Settings

STEPS = np.array([0, 1, 10, 11])


@pytest.mark.parametrize(
    ("rows", "k", "wcss"),
    [
        ((1e6 + STEPS).astype("f4"), 2, 1),
        (1.7e12 + STEPS, 2, 1),
        (np.concatenate([1e6 + STEPS, -1e6 - STEPS]).astype("f4"), 4, 2),
        (np.array([8191, 8193, -8191, -8193], "f4"), 2, 4),
        (np.array([3e38, 3e38, -3e38], "f4"), 2, 0),
        (np.array([1e100, 1e100, -1e100, 0, 2]), 3, 2),
        (np.repeat([0.0, 2, 100, 102], 5000), 1, 50_020_000),
        (np.repeat([0.0, 2, 100, 102], 5000), 2, 20_000),
        (np.repeat([0.0, 2, 100, 102], 5000), 4, 0),
        (np.zeros(5), 2, 0),
    ],
)
def test_wcss(rows, k, wcss):
    assert cluster(rows, k).clustering.wcss == wcss


def test_the_log_of_tight_clusters_far_from_the_origin_is_accurate():
    rows, recorder = 1.7e12 + np.random.default_rng(0).normal(size=(3000, 1)), Recorder()
    found = cluster(rows, init=rows[:5], tol=0, watcher=recorder).clustering
    expected = [((rows - centers.T) ** 2).min(axis=1).sum() for centers in recorder.centers]
    np.testing.assert_allclose(found.history["wcss"], expected, rtol=1e-13)
    assert found.total_ss == pytest.approx((rows - 1.7e12).var() * 3000, rel=1e-7)


def test_twenty_million_float32_rows_add_up():
    found = cluster(np.tile(np.array([0, 2], "f4"), 10_000_000), init=[0], peers=2).clustering
    assert (found.centers.item(), found.wcss) == (1, 2e7)


@pytest.mark.parametrize(
    ("rows", "centers", "wcss"),
    [
        (np.array([40000, 40032, -40000, -40032], "f2"), [-40016, 40016], 1024),
        (np.array([0, 2, 250, 252], "u1"), [1, 251], 4),
    ],
)
def test_narrow_types(rows, centers, wcss):
    model = KMeans(2).fit(rows[:, None])
    assert (model.cluster_centers_.ravel().tolist(), model.inertia_) == (centers, wcss)


@pytest.mark.parametrize("peers", range(1, 6))
def test_cancelling_outliers_and_ties_on_any_number_of_peers(peers):
    assert cluster([1e16, 1, -1e16, 1], 1, peers=peers, travel=True).clustering.centers.item() == 0.5
    square = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert cluster(square, 2, peers=peers, travel=True).labels.tolist() == cluster(square, 2).labels.tolist()


def test_one_iteration():
    found, labels = cluster([0, 2, 4, 10, 14], init=[0, 2], max_iter=1)
    assert (found.centers.ravel().tolist(), labels.tolist(), found.wcss) == ([0, 7.5], [0, 0, 1, 1, 1], 64.75)
    assert found.stop_reason == "max_iter"


@pytest.mark.parametrize("scale", [1, 2.0**20, 2.0**-20])
def test_to_the_end_at_any_scale(scale):
    found, labels = cluster(scale * np.array([0.0, 2, 4, 10, 14]), init=[0, 2 * scale])
    np.testing.assert_allclose(found.history["wcss"] / scale**2, [212, 64.75, 299 / 9, 16], rtol=1e-14)
    assert ((found.centers.ravel() / scale).tolist(), labels.tolist(), found.iterations) == (
        [2, 12],
        [0, 0, 0, 1, 1],
        3,
    )


def test_both_stop_rules():
    rows = np.random.default_rng(0).random((5000, 2))
    recorder = Recorder()
    whole = cluster(rows, init=rows[:9], tol=0, watcher=recorder).clustering
    shifts = (np.diff(recorder.centers, axis=0) ** 2).sum(axis=(1, 2))
    by_tol = cluster(rows, init=rows[:9], tol=1e-3).clustering
    assert (by_tol.stop_reason, by_tol.iterations) == ("tol", 1 + np.argmax(shifts <= 1e-3 * rows.var(axis=0).mean()))
    gains = -np.diff(whole.history["wcss"]) / whole.history["wcss"][:-1]
    by_gain = cluster(rows, init=rows[:9], tol=0, min_improvement=1e-3).clustering
    assert (by_gain.stop_reason, by_gain.iterations) == ("min_improvement", 1 + np.argmax(gains < 1e-3))
    assert whole.iterations > max(by_tol.iterations, by_gain.iterations)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "furthest"])
def test_duplicates(init):
    recorder = Recorder()
    assert cluster([3, 3, 3, 8, 8], 3, init=init, watcher=recorder).clustering.wcss == 0
    assert recorder.notes == ["there are only 2 distinct rows, so 1 of the 3 clusters is empty"]
    found = cluster([0.1] * 50 + [0.7] * 50, 5, init=init, tol=0).clustering
    assert (len(found.history) <= 5, found.wcss) == (True, 0)
    assert sorted(cluster([[2, 2]] * 999 + [[2, 9]], 2, init=init).clustering.sizes) == [1, 999]


def test_an_empty_cluster_takes_the_farthest_row():
    found = cluster([0, 1, 10, 11], init=[0.5, 10.5, 500]).clustering
    assert (found.sizes.min(), found.wcss) == (1, 0.5)
    rows = np.repeat(np.arange(30.0) ** 2, 40)
    found = cluster(rows, init=np.full(30, -1.0), peers=3, travel=True).clustering
    assert (found.sizes.tolist(), found.wcss) == ([40] * 30, 0)


@pytest.mark.parametrize("light", [1e-40, 1e-178, 1e-290])
def test_a_cluster_of_very_light_rows_has_its_own_mean(light):
    found = cluster([0.1, 1.3, 10.1, 11.3], init=[0, 10], weights=np.array([1, 1, light, light])).clustering
    np.testing.assert_allclose(found.centers.ravel(), [0.7, 10.7], rtol=1e-15)


def test_many_empty_clusters_among_duplicates_take_few_passes():
    class Counted(ArrayRows):
        rows_read = 0

        def read(self, start, stop):
            self.rows_read += stop - start
            return super().read(start, stop)

    rows = Counted(np.repeat(np.random.default_rng(0).random((150, 3)), 200, axis=0))
    settings = Settings(100, np.zeros((100, 3)), max_iter=1)
    run(lambda peer: fit(peer, rows, settings, Resources(memory=1)), Threads(1))
    assert rows.rows_read < 15 * rows.count


def test_centers_that_exceed_the_memory_budget_are_refused():
    with pytest.raises(InputError, match="6,000 centers of 256 columns need 152 MB"):
        cluster(np.zeros((6000, 256), "f4"), 6000, memory=20 << 20)


def uneven(k):
    rows, ends = as_rows([0, 1, 10, 11, 20, 21]), [0, 5, 6, 6, 6]

    def program(peer):
        held = range(ends[peer.rank], ends[peer.rank + 1])
        return fit(peer, ArrayRows(rows[held.start : held.stop], None, held, 6), Settings(k), Resources(travel=True))

    return run(program, Threads(4))


def test_peers_with_few_rows_or_none():
    assert [fitted.clustering.wcss for fitted in uneven(3)] == [1.5] * 4
    with pytest.raises(InputError, match="k is 7, but there are only 6 rows"):
        uneven(7)


def test_as_many_clusters_as_rows():
    found = cluster(np.random.default_rng(0).random((9000, 2)), 9000).clustering
    assert (found.wcss, len(found.history) <= 3) == (0, True)


def peak_bytes(*arguments, **settings):
    cluster(arguments[0][:5000], *arguments[1:], **settings)  # loading kernels is not the job's memory
    tracemalloc.start()
    try:
        cluster(*arguments, **settings)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_no_table_of_rows_by_centers_or_by_rows():
    draws = np.random.default_rng(0)
    assert peak_bytes(draws.random((200_000, 2)), 4096, init="random", max_iter=3) < 100e6
    assert peak_bytes(draws.random((1_000_000, 2)), 2, last_k=3, max_iter=2) < 100e6
    assert peak_bytes(draws.random((5000, 4000), "f4"), 5, memory=20 << 20, peers=2, max_iter=1) < 120e6


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([0, np.nan], {}, "missing .* or infinite"),
        ([0, -np.inf], {}, "missing .* or infinite"),
        ([0, 1e101], {}, "scale the data down"),
        ([0, 1e-170], {}, "scale the data up"),
        ([0, 1], {"weights": np.full(2, 1e-300)}, "scale the data up"),
        ([0, 1], {"weights": np.zeros(2)}, "all weights are zero"),
        ([0, 1], {"init": [[0, 1]]}, "centers have 2 columns, but the rows have 1"),
    ],
)
def test_refusals(rows, settings, message):
    with pytest.raises(InputError, match=message):
        cluster(rows, 1, peers=2, **settings)
