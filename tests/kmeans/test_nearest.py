import numpy as np
import pytest
from engine import drawn_rows, squared_distances

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.nearest import Nearest


def check(rows, centers, count):
    nearest, table = Nearest(centers), squared_distances(rows, centers)
    order = np.argsort(table, axis=1, kind="stable")[:, :count]
    np.testing.assert_array_equal(nearest.labels(rows), order[:, 0])
    labels, distances2 = nearest.several(rows, count)
    np.testing.assert_array_equal(labels, order)
    np.testing.assert_array_equal(distances2, np.take_along_axis(table, order, axis=1))
    everything = np.empty(table.shape)
    nearest.all_distances(rows, everything)
    np.testing.assert_array_equal(everything, np.sqrt(table))


@pytest.mark.parametrize("seed", range(40))
def test_answers_are_those_of_the_reference_distance(seed):
    rows, k = drawn_rows(seed)
    check(rows, rows[-k:].astype(float), min(k, 1 + seed % 7))


@pytest.mark.parametrize(("width", "k"), [(2, 40), (64, 40), (200, 5)])
@pytest.mark.parametrize(("dtype", "powers"), [("f4", 36), ("f8", 95)])
def test_rows_and_centers_of_any_magnitude(width, k, dtype, powers):
    draws = np.random.default_rng(width)
    rows = draws.normal(size=(600, width)) * 10.0 ** draws.integers(-powers, powers, (600, 1))
    for power in (-powers, -9, 0, powers, 99):
        check(rows.astype(dtype), draws.normal(size=(k, width)) * 10.0**power, 3)


def test_ties_go_to_the_lowest_cluster_among_many_equal_centers():
    check(np.arange(200.0)[:, None] % 3, np.arange(3000.0)[:, None] % 2 * 2, 2)


def test_rows_wider_than_the_byte_filter_takes():
    rows = np.sign(np.random.default_rng(0).normal(size=(36, 70_000))).astype("f4")
    np.testing.assert_array_equal(Nearest(rows[:33]).labels(rows)[:33], np.arange(33))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(("width", "k"), [(2, 40), (64, 40), (200, 5)])
def test_a_row_that_is_not_finite_is_refused(bad, width, k):
    rows = np.random.default_rng(0).normal(size=(100, width))
    nearest, rows[77, 1] = Nearest(rows[:k]), bad
    for ask in (nearest.labels, lambda values: nearest.several(values, 2)):
        with pytest.raises(InputError, match="missing"):
            ask(rows)
