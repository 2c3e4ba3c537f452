"""The first filters, on the rows that they could get wrong."""

import numpy as np
import pytest
from engine import SHAPES, cluster, squared_distances

from peermeans.kmeans.assigner import Assigner
from peermeans.kmeans.kernels.cpu import HAS_AVX2
from peermeans.kmeans.shape import Shape

needs_sieve = pytest.mark.skipif(not HAS_AVX2, reason="the sieve needs AVX2")


def assert_nearest(rows, centers, iterations=0):
    found, labels = cluster(rows, init=centers, tol=0, max_iter=iterations)
    np.testing.assert_array_equal(labels, squared_distances(rows, found.centers).argmin(axis=1))


def near_borders(draws, centers, count):
    """Rows between two centers, off the middle by anything from a tenth of the gap to less than a float32 sees."""
    one, other = centers[draws.integers(len(centers), size=(2, count))]
    off = draws.normal(size=(count, 1)) * 10.0 ** draws.uniform(-9, -1, (count, 1))
    return (one + other) / 2 + off * (one - other)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("width", "k"), [(1, 2), (1, 700), (2, 63), (3, 64), (33, 9), (200, 20), (100, 2), (401, 15)])
@pytest.mark.parametrize("apart", [0, 1e3])
def test_rows_near_a_border_go_to_the_right_side(width, k, dtype, apart):
    draws = np.random.default_rng(width)
    centers = draws.normal(size=(k, width))
    rows = near_borders(draws, centers, 3000)
    if apart and k > 2:  # one far center draws the frame's origin away from the others
        centers[0] = rows[:100] = apart
    assert_nearest(rows.astype(dtype), centers)


@pytest.mark.parametrize("width", [1, 4, 31])
def test_rare_rows_and_centers_far_beyond_the_sampled_ones(width):
    draws = np.random.default_rng(width)
    rows = draws.normal(size=(20_000, width))
    rows[1::400] *= draws.uniform(2, 40, (50, 1))
    for iterations in (0, 5):
        assert_nearest(rows, np.vstack([rows[:8], rows[1::400][:20]]), iterations)


@needs_sieve
@pytest.mark.parametrize(("spread", "keeps"), [(1.0, True), (1e-6, False)])
def test_a_sieve_is_put_away_only_if_its_grid_cannot_tell_the_centers_apart(monkeypatch, spread, keeps):
    draws, shapes, reassign = np.random.default_rng(0), [], Assigner.reassign
    monkeypatch.setattr(Assigner, "reassign", lambda self, *rest: shapes.append(self.shape) or reassign(self, *rest))
    rows = np.sign(draws.normal(size=(4000, 1))) + spread * draws.normal(size=(4000, 5))
    assert_nearest(rows, rows[:20], 6)
    assert [bool(shape.sieve_words) for shape in shapes] == [True] + [keeps] * 6


@needs_sieve
def test_the_drawn_shapes_reach_every_filter():
    shapes = [Shape.of(k, width, 64, may_sieve=True) for width, k in SHAPES]
    kinds = {(bool(shape.sieve_words), shape.directly, shape.in_bytes, shape.groups > 1) for shape in shapes}
    assert kinds >= {
        (True, False, False, False),
        (False, True, False, False),
        (False, False, True, True),
        (False, False, False, True),
    }
