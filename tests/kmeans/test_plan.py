import numpy as np
import pytest
from engine import cluster

from peermeans.bsp import Threads, run
from peermeans.kmeans.engine import fit
from peermeans.kmeans.kernels.cpu import HAS_AVX2
from peermeans.kmeans.plan import plan
from peermeans.kmeans.rows import ArrayRows
from peermeans.kmeans.settings import Resources, Settings

ROWS = np.random.default_rng(0).normal(size=(80_000, 8))  # over 1 MB for each of four peers


@pytest.mark.parametrize(
    ("count", "k", "asked", "travels"),
    [
        (80_000, 4, None, True),
        (80_000, 2, None, True),
        (8_000, 9, None, True),
        (80_000, 9, None, False),
        (80_000, 9, True, True),
        (80_000, 4, False, False),
    ],
)
def test_points_travel_unless_that_only_trades_one_large_even_share_for_another(count, k, asked, travels):
    found = cluster(ROWS[:count], init=ROWS[:k], peers=4, travel=asked, max_iter=3).clustering
    assert found.history["sent"].any() == travels


def test_rows_that_one_peer_holds_are_spread_over_all():
    def program(peer):
        held = range(len(ROWS) if peer.rank == 0 else 0)
        rows = ArrayRows(ROWS[: len(held)], None, held, len(ROWS))
        return fit(peer, rows, Settings(9, ROWS[:9], max_iter=3), Resources(travel=None)).clustering

    assert run(program, Threads(4))[0].peers["points"].max() < 0.35 * len(ROWS)


@pytest.mark.skipif(not HAS_AVX2, reason="the sieve needs AVX2")
def test_a_tight_budget_gives_up_the_codes_before_it_streams():
    roomy = plan(ArrayRows(ROWS), 9, 1, Resources())
    tight = plan(ArrayRows(ROWS), 9, 1, Resources(memory=roomy.bytes_per_peer - 1))
    assert (roomy.keeps_codes, tight.keeps_codes, tight.streams) == (True, False, False)
    assert roomy.bytes_per_peer - tight.bytes_per_peer == 2 * ROWS.size
