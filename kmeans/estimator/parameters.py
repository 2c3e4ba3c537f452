"""From the estimator's parameters, which are scikit-learn's and more, to the settings that the command uses too."""

import functools
import os
import re
import warnings
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_random_state

from peermeans.bsp.host import cores
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.estimator.fitting import Request
from peermeans.kmeans.inputs import InputOptions
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.settings import Settings

if TYPE_CHECKING:
    from peermeans.kmeans.estimator.kmeans import KMeans

_AUTO_RESTARTS = 10  # as in scikit-learn, for starts that are mere chance
_cores = functools.cache(cores)


def request_of(estimator: "KMeans") -> Request:
    init, (k, last_k) = estimator.init, _range_of_k(estimator.n_clusters)
    start = None if isinstance(init, str) else init
    if init is None or isinstance(init, Integral | float):
        raise InputError(f"init must be the name of a start, a table of centers or a function, not {init!r}")
    if start is not None and last_k is not None:
        raise InputError("starting centers set n_clusters, so they cannot be used with a range")
    if estimator.algorithm not in ("lloyd", "elkan"):
        raise InputError(f"algorithm must be 'lloyd' or 'elkan', not {estimator.algorithm!r}")
    if estimator.memory is not None and not (isinstance(estimator.memory, Integral) and int(estimator.memory) > 0):
        raise InputError(f"memory must be a number of bytes or None, not {estimator.memory!r}")
    if not isinstance(estimator.standardize, bool | np.bool_):
        raise InputError(f"standardize must be True or False, not {estimator.standardize!r}")
    settings = Settings(
        k,
        init=str(init) if start is None else "auto",
        max_iter=_native(estimator.max_iter),
        tol=_native(estimator.tol),
        min_improvement=_native(estimator.min_improvement),
        seed=_seed(estimator.random_state),
        restarts=_restarts(estimator.n_init, init),
        metric=estimator.metric,
        last_k=last_k,
    )
    options = InputOptions(
        columns=_columns(estimator.columns),
        ignore=_columns(estimator.ignore),
        categorical=_columns(estimator.categorical),
        standardize=bool(estimator.standardize),
        weights=None if estimator.weights is None else _column(estimator.weights),
        metric=estimator.metric,
        missing=estimator.missing,
    )
    draws = functools.partial(check_random_state, estimator.random_state)
    threads, partial = threads_of(estimator.n_jobs), estimator.comm is not None
    return Request(settings, start, draws, options, threads, estimator.memory, bool(estimator.verbose), partial)


def parameters_of(model: Model) -> dict[str, Any]:
    """Those with which the model's input would be fitted in the same way again."""
    settings, made = model.settings, model.preparation
    names = [*made.input_names, made.weights]
    terms: list[Any] = names if made.named else [*made.positions, None]
    numeric, used = len(made.columns), len(made.columns) + len(made.categories)
    return {
        "n_clusters": settings.k if settings.last_k is None else range(settings.k, settings.last_k + 1),
        "init": settings.init if isinstance(settings.init, str) else made.to_input_units(settings.init),
        "n_init": settings.restarts,
        "max_iter": settings.max_iter,
        "tol": settings.tol,
        "min_improvement": settings.min_improvement,
        "random_state": settings.seed,
        "metric": settings.metric,
        "standardize": made.scales is not None,
        "missing": made.missing,
        "columns": None if made.positions == tuple(range(made.input_width)) else terms[:numeric],
        "categorical": terms[numeric:used] or None,
        "weights": terms[used] if made.weights else None,
    }


def threads_of(n_jobs: int | None) -> int:
    """-1 and None mean all cores, within the limit that joblib and batch systems set for their workers."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of threads, or -1 for all cores, not {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "")
    available = min(_cores(), int(limit)) if limit.isdecimal() and int(limit) else _cores()
    return max(1, available + 1 + (n_jobs or -1))


def _range_of_k(n_clusters: Any) -> tuple[int, int | None]:
    if isinstance(n_clusters, str) and (ends := re.fullmatch(r"(\d+)\.\.(\d+)", n_clusters)):
        n_clusters = range(int(ends[1]), int(ends[2]) + 1)
    if isinstance(n_clusters, range) and n_clusters and n_clusters.step == 1:
        return n_clusters[0], n_clusters[-1] if len(n_clusters) > 1 else None
    if isinstance(n_clusters, Integral) and int(n_clusters) >= 1:
        return _native(n_clusters), None
    raise InputError(f"n_clusters must be a whole number from 1, or a range such as range(2, 13), not {n_clusters!r}")


def _restarts(n_init: Any, init: Any) -> int:
    if isinstance(n_init, str) and n_init == "auto":
        return _AUTO_RESTARTS if callable(init) or (isinstance(init, str) and init == "random") else 1
    if not isinstance(n_init, Integral) or int(n_init) < 1:
        raise InputError(f"n_init must be 'auto' or a whole number from 1, not {n_init!r}")
    if n_init == 1 or isinstance(init, str) or callable(init):
        return int(n_init)
    message = f"Explicit initial center position passed: performing only one init in KMeans instead of n_init={n_init}."
    warnings.warn(message, RuntimeWarning, stacklevel=7)
    return 1


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def _columns(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    return tuple(map(_column, [given] if isinstance(given, str | Integral) else given))


def _column(given: Any) -> str:
    """Python counts from 0 and the command from 1. A run such as "3-3" cannot be mistaken for a name such as "3"."""
    if isinstance(given, str):
        return str(given)
    if isinstance(given, Integral) and not isinstance(given, bool) and int(given) >= 0:
        return f"{int(given) + 1}-{int(given) + 1}"
    raise InputError(f"a column is given by its name or by its position from 0, not as {type(given).__name__}")


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
