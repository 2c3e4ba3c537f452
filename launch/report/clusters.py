"""The tables of clusters: how large and tight each is, and which columns set it apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_hex

from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.clustering import Clustering
from peermeans.kmeans.results.model import Model
from peermeans.launch.report import words
from peermeans.launch.report.canvas import cluster_colors

MOST_LISTED = 1_000
MOST_PROFILED = 30
_TRAITS, _PROFILE_COLUMNS = 3, 10
_NOTABLE = 0.25  # standard deviations from the mean of all rows


class Cell(NamedTuple):
    """One column at one cluster's center."""

    column: str
    value: str  # in the input's units, or the most frequent level
    usual: str  # the same over all rows
    gap: float  # between the two, in standard deviations of the column; never negative for a category
    categorical: bool


class Line(NamedTuple):
    cluster: int
    color: str
    size: int
    wcss: float
    mse: float
    traits: list[Cell]
    validation_size: int | None
    validation_mse: float | None


class Contrast:
    """Each center beside the mean of all rows, by input column: the numeric ones, then the categories."""

    def __init__(self, model: Model, found: Clustering) -> None:
        self._model, self._levels = model, list(model.top_level_names().values())
        preparation, shares = model.preparation, found.cluster_weights / found.cluster_weights.sum()
        self._numeric = len(preparation.columns)
        self._starts = np.cumsum([0, *[1] * self._numeric, *(c.width for c in preparation.categories)])[:-1]
        self._mean = np.einsum("k,kj->j", shares, model.centers)
        offsets = model.centers - self._mean
        between = np.einsum("k,kj,kj->j", shares, offsets, offsets)
        variance = between if model.picture is None else between + model.picture.scatter**2
        self._deviation = np.sqrt(np.add.reduceat(variance, self._starts))
        self._explained = ratio(np.add.reduceat(between, self._starts), self._deviation**2, 0)
        self._usual, beside = preparation.to_input_units(np.array([self._mean, self._mean + np.sqrt(variance)]))
        self._spread = beside - self._usual

    def traits(self, cluster: int) -> list[Cell]:
        gaps = self._gaps(cluster)
        strongest = np.argsort(-np.abs(gaps), kind="stable")[:_TRAITS]
        return list(self._cells(cluster, strongest[np.abs(gaps[strongest]) >= _NOTABLE]))

    def profile(self) -> list[list[Cell]]:
        """For each cluster, the columns in which the clusters differ most."""
        columns = np.sort(np.argsort(-self._explained, kind="stable")[:_PROFILE_COLUMNS])
        return [list(self._cells(cluster, columns)) for cluster in range(len(self._model.centers))]

    def _gaps(self, cluster: int) -> Doubles:
        offsets = self._model.centers[cluster] - self._mean
        lengths = np.sqrt(np.add.reduceat(offsets**2, self._starts))
        lengths[: self._numeric] = offsets[: self._numeric]
        return ratio(lengths, self._deviation, 0)

    def _cells(self, cluster: int, columns: Longs) -> Iterator[Cell]:
        preparation, gaps = self._model.preparation, self._gaps(cluster)
        values = preparation.to_input_units(self._model.centers[cluster : cluster + 1])[0]
        for column in columns:
            if column < self._numeric:
                value, usual = (words.measurement(at[column], self._spread[column]) for at in (values, self._usual))
                yield Cell(words.name(preparation.columns[column]), value, usual, gaps[column], categorical=False)
            else:
                category = preparation.categories[column - self._numeric]
                level = self._levels[column - self._numeric][cluster] if self._levels else ""
                texts = map(words.name, (category.name, level, category.levels[0]))
                yield Cell(next(texts), next(texts), next(texts), gaps[column], categorical=True)


def lines(model: Model, found: Clustering, contrast: Contrast) -> list[Line]:
    """In order of their numbers; of very many clusters, only the largest."""
    listed = np.sort(np.argsort(-found.sizes, kind="stable")[:MOST_LISTED])
    mse, other = ratio(found.cluster_wcss, found.cluster_weights), model.validation
    other_mse = None if other is None else ratio(other.wcss, other.weights)
    return [
        Line(
            cluster,
            to_hex(color),
            int(found.sizes[cluster]),
            found.cluster_wcss[cluster],
            mse[cluster],
            contrast.traits(cluster),
            None if other is None else int(other.sizes[cluster]),
            None if other_mse is None else other_mse[cluster],
        )
        for cluster, color in zip(listed.tolist(), cluster_colors(listed), strict=True)
    ]


def ratio(above: Doubles, below: Doubles, undefined: float = np.nan) -> Doubles:
    return np.asarray(np.divide(above, below, out=np.full(len(above), undefined, np.float64), where=below > 0))
