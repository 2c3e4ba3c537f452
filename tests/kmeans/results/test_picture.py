import numpy as np
import pytest

from peermeans import bsp
from peermeans.kmeans.results.picture import MOST_POINTS, take_picture
from peermeans.kmeans.rows import ArrayRows


def blobs(count, width, k=3):
    draws = np.random.default_rng(width)
    centers = 20 * draws.normal(size=(k, width))
    return centers[np.arange(count) % k] + draws.normal(size=(count, width)), centers


def picture_of(values, centers, weights=None):
    return bsp.run(lambda peer: take_picture(peer, ArrayRows(values, weights), centers), bsp.Threads(1))[0]


@pytest.mark.parametrize(("count", "width"), [(5, 1), (700, 2), (40_000, 7), (3_000, 300)])
def test_it_is_the_same_however_the_rows_are_held(count, width):
    values, centers = blobs(count, width)
    edges = [0, count // 7, count // 7, count]

    def held(peer):
        own = range(edges[peer.rank], edges[peer.rank + 1])
        return take_picture(peer, ArrayRows(values[own.start : own.stop], held=own, count=count), centers)

    shared = bsp.run(lambda peer: take_picture(peer, ArrayRows(values), centers), bsp.Threads(4))
    for picture in (*shared, *bsp.run(held, bsp.Threads(3))):
        np.testing.assert_equal(vars(picture), vars(picture_of(values, centers)))


def test_the_sample_is_bounded_and_fair_to_sorted_and_to_repeating_rows():
    values, centers = blobs(600_000, 2)
    for rows in (values, np.concatenate([values[0::3], values[1::3], values[2::3]])):
        points = picture_of(rows, centers).points
        assert len(points) < 1.05 * MOST_POINTS
        np.testing.assert_allclose(np.bincount(points[:, 2]) / len(points), 1 / 3, atol=0.03)


def test_the_plane_keeps_three_centers_as_far_apart_as_they_are():
    values, centers = blobs(2_000, 50)
    picture = picture_of(values, centers)
    flat = picture.project(centers)
    np.testing.assert_allclose(picture.axes @ picture.axes.T, np.eye(2), atol=1e-9)
    np.testing.assert_allclose(*(np.linalg.norm(np.diff(c, axis=0), axis=1) for c in (flat, centers)), rtol=0.01)
    assert np.abs(picture.points[:, :2] * picture.cell - flat[picture.points[:, 2]]).max() < 6
    np.testing.assert_allclose(picture.scatter, 1, rtol=0.3)


def test_it_keeps_neither_the_values_nor_the_order_of_rows_even_beside_an_outlier():
    values, centers = blobs(1_000, 2)
    values[500] = 1e16
    picture = picture_of(values, centers)
    assert picture.points.tolist() == sorted(picture.points.tolist())
    bulk = np.ptp(np.delete(values, 500, axis=0), axis=0)
    assert ((bulk / 400 < picture.cell) & (picture.cell < bulk / 200)).all()


def test_rows_of_weight_zero_are_not_drawn():
    values, centers = blobs(300, 2)
    assert set(picture_of(values, centers, (np.arange(300) % 3 > 0) * 1.0).points[:, 2]) == {1, 2}
