"""`KMeans(comm=...)` on four ranks. test_fitting.py runs this under mpirun."""

import copy
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mpi4py import MPI
from sklearn.base import clone

from peermeans import KMeans, load

comm, folder = MPI.COMM_WORLD.Dup(), Path(sys.argv[1])
ROWS = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32).astype(np.float64)
OWN = slice(*[0, 0, 250, 399, 400][comm.rank : comm.rank + 2])


def assert_as_alone(data, own, weights=None, **chosen):
    alone = KMeans(5, **chosen).fit(data, sample_weight=weights)
    model = KMeans(5, comm=comm, **chosen).fit(own, sample_weight=weights[OWN] if weights is not None else None)
    np.testing.assert_array_equal(model.cluster_centers_, alone.cluster_centers_, strict=True)
    np.testing.assert_array_equal(model.labels_, alone.labels_[OWN])
    np.testing.assert_array_equal(model.predict(own), model.labels_)
    assert (model.inertia_, model.n_iter_, model.top_levels_) == (alone.inertia_, alone.n_iter_, alone.top_levels_)
    return model, alone


def ranks_hold_any_share_in_any_type():
    own = [[], ROWS[OWN].astype(np.float32), ROWS[OWN], ROWS[OWN].tolist()][comm.rank]
    assert_as_alone(ROWS, own)
    assert_as_alone(ROWS.astype(np.float32), ROWS[OWN].astype(np.float32 if comm.rank else np.float64))
    assert_as_alone(ROWS, ROWS[OWN], np.arange(400.0), init=ROWS[:5])
    six = [[[0], [1], [10], [11], [20]], [[21]], np.empty((0, 1)), []][comm.rank]
    assert KMeans(3, comm=comm).fit(six).inertia_ == 1.5
    with pytest.raises(ValueError, match="n_samples=6 should be >= n_clusters=7"):
        KMeans(7, comm=comm).fit(six)


def rows_are_prepared_over_all_ranks():
    table = pd.DataFrame(ROWS, columns=list("abc")).assign(kind=np.where(ROWS[:, 0] > 0, "up", "down"))
    table.loc[::9, "b"] = np.nan
    for missing in ("mean", "drop"):
        assert_as_alone(table, table[OWN], categorical=["kind"], standardize=True, missing=missing)
    assert_as_alone(table[["a", "c"]], table[["a", "c"]][OWN])


def chance_is_the_same_on_all_ranks():
    for chosen in ({"random_state": None}, {"init": lambda X, k, random_state: random_state.normal(size=(k, 3))}):
        assert len(set(comm.allgather(KMeans(5, comm=comm, **chosen).fit(ROWS[OWN]).inertia_))) == 1
    drawn = KMeans(5, comm=comm, init=lambda X, k, random_state: X[:k], max_iter=0).fit(ROWS[OWN])
    np.testing.assert_array_equal(drawn.cluster_centers_, ROWS[:5])


def a_failure_on_one_rank_raises_on_all():
    last = comm.rank == 3
    for own, cause in [([[0, np.inf, 0]], "row 399"), ([["a", "b", "c"]], "convert"), ([[1, 2]], "columns")]:
        with pytest.raises(ValueError, match=cause):
            KMeans(5, comm=comm).fit(own if last else ROWS[OWN])
    for chosen, cause in [({"tol": -1}, "tol must"), ({"max_iter": 3}, "differ in the setting max_iter")]:
        with pytest.raises(ValueError, match=cause):
            KMeans(5, comm=comm, **(chosen if last else {})).fit(ROWS[OWN])
    with pytest.raises(ValueError, match="weight"):
        KMeans(5, comm=comm).fit(ROWS[OWN], sample_weight=[2] if last else None)
    with pytest.raises(ValueError, match="columns"):
        KMeans(5, comm=comm).fit(pd.DataFrame(ROWS[OWN], columns=list("cba" if last else "abc")))


def saving_and_copying():
    model, alone = assert_as_alone(ROWS, ROWS[OWN])
    model.save(folder / "all.h5", comm)
    np.testing.assert_array_equal(load(folder / "all.h5").labels_, alone.labels_)
    with pytest.raises(ValueError, match="folder does not exist"):
        model.save(folder / "absent" / "all.h5", comm)
    if comm.rank == 1:
        model.save(folder / "one.h5")
        assert load(folder / "one.h5").labels_ is None
    assert clone(model).comm is copy.deepcopy(model).comm is model.comm is comm
    assert pickle.loads(pickle.dumps(model)).comm is None


ranks_hold_any_share_in_any_type()
rows_are_prepared_over_all_ranks()
chance_is_the_same_on_all_ranks()
a_failure_on_one_rank_raises_on_all()
saving_and_copying()
if comm.allreduce(1) and comm.rank == 0:
    print("all ranks passed")
