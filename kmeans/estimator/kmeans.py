"""The estimator."""

import copy
import dataclasses
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from peermeans.kmeans.arrays import Doubles, Ints
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.estimator import fitting, parameters
from peermeans.kmeans.estimator.data import Data, python_wording
from peermeans.kmeans.estimator.predicting import Predictor
from peermeans.kmeans.files import PathLike
from peermeans.kmeans.inputs.columns import listed
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.settings import Settings

T = TypeVar("T")

_ENDINGS = {
    "converged": "Converged at iteration {}: strict convergence.",
    "tol": "Converged at iteration {}: center shift is within tolerance.",
}


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Exact k-means, in place of `sklearn.cluster.KMeans`.

    Parameters
    ----------
    n_clusters : int or range, default=8
        A range, or a text such as "2..12", tries each k and keeps the recommended one.
    init : {"auto", "k-means++", "random", "furthest"}, array of shape (n_clusters, n_features) or callable
        Only "auto", the default, refines its solution; the others run plain Lloyd. Centers are in the input's units.
    n_init : int or "auto", default=1
        Runs from different starts, of which the best is kept.
    max_iter : int, default=300
        The most updates of the means in one Lloyd run.
    tol : float, default=1e-4
        Stop when the centers' squared shift is below this share of the mean column variance.
    min_improvement : float, default=0
        Also stop when the WCSS improves by less than this fraction.
    random_state : int, RandomState or None, default=0
    n_jobs : int, default=-1
        The most threads; -1 is all cores. The result does not depend on it.
    comm : mpi4py communicator, default=None
        Makes `fit` collective: each rank passes its own rows, and gets their labels and the whole model.
    metric : {"euclidean", "cosine"}, default="euclidean"
    standardize : bool, default=False
    missing : {"error", "mean", "drop"}, default="error"
        Dropped rows get the label -1.
    columns, ignore, categorical : list of names or of positions from 0, default=None
        By default all numeric columns are used.
    weights : name or position, default=None
        A column of X that holds the rows' weights.
    memory : int, default=None
        The bytes that a fit may take on each host; by default, those that are free.
    verbose : int, default=0
    copy_x, algorithm
        Accepted as in scikit-learn, with no effect: X is never changed, and bounds are always used.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters_, numeric columns), in the input's units
    labels_ : array of shape (n_samples,)
    inertia_, total_ss_, between_ss_ : float
    n_clusters_, n_iter_ : int
    stop_reason_ : str
    cluster_sizes_, cluster_inertia_ : arrays of shape (n_clusters_,)
    history_, restarts_ : structured arrays, with one record for each log line and each start
    k_choice_ : `scores`, `rule` and `clear`, or None without a range
    columns_ : the names of the columns of `cluster_centers_`
    top_levels_ : dict from each categorical column to the clusters' most frequent levels
    """

    cluster_centers_: NDArray[Any]
    _centers_seen: NDArray[Any]  # what `cluster_centers_` held when `_predictor` was made
    _predictor: Predictor

    def __init__(
        self,
        n_clusters: int | range | str = 8,
        *,
        init: Any = "auto",
        n_init: int | str = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        min_improvement: float = 0.0,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        comm: Any = None,
        metric: str = "euclidean",
        standardize: bool = False,
        missing: str = "error",
        columns: Any = None,
        ignore: Any = None,
        categorical: Any = None,
        weights: str | int | None = None,
        memory: int | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.random_state = n_clusters, init, n_init, random_state
        self.max_iter, self.tol, self.min_improvement = max_iter, tol, min_improvement
        self.n_jobs, self.comm, self.memory, self.verbose = n_jobs, comm, memory, verbose
        self.metric, self.standardize, self.missing = metric, standardize, missing
        self.columns, self.ignore, self.categorical, self.weights = columns, ignore, categorical, weights
        self.copy_x, self.algorithm = copy_x, algorithm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of an array, a sparse matrix, or a pandas or Polars frame. `y` is ignored."""
        with python_wording():
            outcome, data = fitting.fit(lambda: parameters.request_of(self), X, sample_weight, self.comm)
        self._adopt(outcome.model, outcome.labels, np.float32 if outcome.single else np.float64)
        self._describe_input(data.shape[1], data.names)
        self._has_all_labels = self.comm is None or self.comm.size == 1
        self._tell(outcome)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints | None:
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[Any]:
        return self.fit(X, sample_weight=sample_weight)._apply(Predictor.distances, X)

    def predict(self, X: Any) -> Ints:
        """The nearest center of each row."""
        return self._apply(Predictor.labels, X)

    def predict_top(self, X: Any, count: int) -> tuple[Ints, Doubles]:
        """The `count` nearest centers of each row, nearest first, and the distances to them."""
        return self._apply(lambda predictor, data, threads: predictor.several(data, count, threads), X)

    def transform(self, X: Any) -> NDArray[Any]:
        """The distance from each row to each center, as an array of shape (n_samples, n_clusters_)."""
        return self._apply(Predictor.distances, X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the WCSS of these rows."""
        return -self._apply(Predictor.wcss, X, sample_weight)

    def save(self, path: PathLike, comm: Any = None) -> None:
        """Write the result file that the command writes. It replaces only an earlier result.

        After a fit on several ranks, each has only its own labels. `save(path)` then writes the model without them,
        and `save(path, comm)` is collective and writes those of all ranks.
        """
        from peermeans.kmeans.estimator import saving

        model = self._current().model
        labels = None if model.clustering is None else self.labels_  # they do not belong to centers set by hand
        if comm is None or labels is None or self._has_all_labels:
            saving.save(path, model, labels if self._has_all_labels else None)
        else:
            saving.save_together(path, model, labels, comm)

    def _apply(self, method: Callable[[Predictor, Data, int], T], X: Any, sample_weight: Any = None) -> T:
        predictor = self._current()
        names = vars(self).get("feature_names_in_")
        with python_wording():
            data = Data.of(
                X, sample_weight, by_column=not predictor.uses_all_columns, may_be_empty=self.comm is not None
            )
            nameless, width_fits = names is None and data.names is None, data.shape[1] == self.n_features_in_
            if names is not None and data.names is not None:
                if data.names != tuple(names):
                    data = dataclasses.replace(data, numbers=None)  # the readers find the columns by name
            elif predictor.uses_all_columns and data.shape[0] and not (nameless and width_fits):
                validate_data(self, X, reset=False, skip_check_array=True)  # scikit-learn's error or warning
            return method(predictor, data, parameters.threads_of(self.n_jobs))

    def _current(self) -> Predictor:
        """People reorder or replace `cluster_centers_`, and expect predictions to follow."""
        if "_predictor" not in vars(self):
            raise NotFittedError("This KMeans instance is not fitted yet. Call 'fit' first.")
        if not np.array_equal(self.cluster_centers_, self._centers_seen):
            model = self._predictor.model
            self._centers_seen = check_array(self.cluster_centers_, copy=True, input_name="cluster_centers_")
            if model.preparation.categories:
                raise InputError("cluster_centers_ holds only the numeric columns of this model, so it cannot be set")
            centers = model.preparation.from_input_units(self._centers_seen)
            settings = Settings(len(centers), metric=model.settings.metric)
            self._predictor = Predictor(Model(centers, model.preparation, settings))
        return self._predictor

    def _adopt(self, model: Model, labels: Ints | None, dtype: DTypeLike) -> None:
        self._predictor, self.labels_, self.n_clusters_ = Predictor(model), labels, len(model.centers)
        self._centers_seen = model.preparation.to_input_units(model.centers).astype(dtype, copy=False)
        self.cluster_centers_ = self._centers_seen.copy()
        self.columns_, self.top_levels_ = model.preparation.columns, model.top_level_names()
        if (found := model.clustering) is not None:
            self.inertia_, self.total_ss_, self.between_ss_ = float(found.wcss), float(found.total_ss), model.between_ss
            self.cluster_sizes_, self.cluster_inertia_ = found.sizes.copy(), found.cluster_wcss.copy()
            self.history_, self.restarts_, self.k_choice_ = found.history.copy(), found.restarts.copy(), found.k_choice
            self.stop_reason_ = found.stop_reason
            # scikit-learn also counts the pass in which it finds that no point moves.
            self.n_iter_ = min(int(found.iterations) + (found.stop_reason == "converged"), model.settings.max_iter)

    def _describe_input(self, width: int, names: Sequence[str] | None) -> None:
        self.n_features_in_ = width
        if names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _tell(self, outcome: fitting.Outcome) -> None:
        if self.verbose and (self.comm is None or self.comm.rank == 0):
            print(_ENDINGS.get(self.stop_reason_, "Stopped at iteration {}.").format(self.n_iter_ - 1))
        if outcome.left_out:
            advice = "Name them in `ignore`, or use them with `categorical` or `columns`."
            warnings.warn(f"Columns left out: {listed(outcome.left_out)}. {advice}", stacklevel=3)
        if self.k_choice_ is not None and not self.k_choice_.clear:
            warnings.warn(self.k_choice_.rule, stacklevel=3)
        if (distinct := np.count_nonzero(self.cluster_sizes_)) < self.n_clusters_:
            message = (
                f"Number of distinct clusters ({distinct}) found smaller than n_clusters ({self.n_clusters_}). "
                "Possibly due to duplicate points in X."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.missing != "error"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    # A communicator is a handle to this run's processes: copies share it, and a pickle leaves it behind.

    def __sklearn_clone__(self) -> Any:
        twin = BaseEstimator.__sklearn_clone__(copy.copy(self).set_params(comm=None))
        return twin.set_params(comm=self.comm)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(vars(self), memo | {id(self.comm): self.comm}))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "comm": None}


def load(path: PathLike) -> KMeans:
    """The fitted estimator in a result file or checkpoint. `labels_` is None if the file has no labels."""
    from peermeans.kmeans.results.file import load_result

    model, labels = load_result(path)
    estimator, made = KMeans(**parameters.parameters_of(model)), model.preparation
    estimator._adopt(model, labels, np.float64)
    names = made.input_names
    estimator._describe_input(*((len(names), names) if made.named else (made.input_width, None)))
    estimator._has_all_labels = True
    return estimator
