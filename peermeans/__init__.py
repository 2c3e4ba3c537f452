"""Fast, exact k-means on bulk synchronous peers.

The names below are loaded at their first use, so that importing the package starts neither MPI nor Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from peermeans.kmeans.errors import InputError
    from peermeans.kmeans.estimator.kmeans import KMeans, load

__all__ = ["InputError", "KMeans", "load"]

_HOMES = {
    "InputError": "peermeans.kmeans.errors",
    "KMeans": "peermeans.kmeans.estimator.kmeans",
    "load": "peermeans.kmeans.estimator.kmeans",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
