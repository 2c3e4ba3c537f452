"""Times one library on one workload and prints JSON: `contenders.py NAME WORKLOAD PATIENCE`."""

import functools
import json
import sys

import numpy as np
from measuring import median_time, wcss_of
from workloads import WORKLOADS, start


def _estimator(kind, rows, centers, iterations, **more):
    model = kind(len(centers), init=centers, n_init=1, max_iter=iterations, tol=0, **more).fit(rows)
    return model.cluster_centers_, model.labels_, model.predict


def ours(*job, **more):
    import peermeans

    return _estimator(peermeans.KMeans, *job, **more)


def scikit_learn(*job, **more):
    import sklearn.cluster

    return _estimator(sklearn.cluster.KMeans, *job, **more)


def intelex(*job):
    import sklearnex.cluster

    return _estimator(sklearnex.cluster.KMeans, *job)


def faiss_kmeans(rows, centers, iterations):
    import faiss

    model = faiss.Kmeans(rows.shape[1], len(centers), niter=iterations, max_points_per_centroid=len(rows))
    model.train(rows, init_centroids=centers.astype(np.float32))
    return model.centroids, model.assign(rows)[1], model.assign


def super_kmeans(rows, centers, iterations):
    """Approximate, and it picks its own start."""
    import superkmeans

    settings = {"sampling_fraction": 1.0, "early_termination": False, "max_points_per_cluster": len(rows)}
    model = superkmeans.SuperKMeans(len(centers), rows.shape[1], hierarchical=False, iters=iterations, **settings)
    found = model.train(rows)
    return found, model.assign_training_points(rows, found), lambda new: model.assign(new, found)


CONTENDERS = {
    "threads": ours,
    "one thread": functools.partial(ours, n_jobs=1),
    "scikit-learn": scikit_learn,
    "Elkan": functools.partial(scikit_learn, algorithm="elkan"),
    "intelex": intelex,
    "FAISS": faiss_kmeans,
    "SuperKMeans": super_kmeans,
}


def main(name, workload, patience):
    rows, first = workload.rows(), True
    centers = start(rows, workload.k)
    if name == "ranks":
        from mpi4py.MPI import COMM_WORLD as world  # noqa: N811

        fit, rows = functools.partial(ours, comm=world), np.array_split(rows, world.size)[world.rank]
        first = world.rank == 0
    else:
        fit = CONTENDERS[name]
    fit(rows[: 40 * workload.k], centers, 3)  # loads the library and our kernels
    runs = 5 if name in ("threads", "ranks") else 3
    seconds, (found, labels, predict) = median_time(lambda: fit(rows, centers, workload.iterations), runs, patience)
    figures = {"seconds": seconds, "wcss": wcss_of(rows, found, labels)}
    if name == "ranks":
        figures["wcss"] = world.allreduce(figures["wcss"])
    else:
        figures["predict"] = median_time(lambda: predict(rows))[0]
    if first:
        print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], WORKLOADS[sys.argv[2]], float(sys.argv[3]))
