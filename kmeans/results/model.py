"""A model: centers, how rows are prepared for them, and what is known about the fit that found them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Ints
from peermeans.kmeans.clustering import Clustering
from peermeans.kmeans.inputs import Dataset, Preparation
from peermeans.kmeans.results.picture import Picture, take_picture
from peermeans.kmeans.settings import Settings

if TYPE_CHECKING:  # the engine loads Numba, which checking a path or reading centers can do without
    from peermeans.kmeans.engine import Fitted, Totals


@dataclass(frozen=True, eq=False)
class Model:
    """The first three are all that labeling new rows needs, and all that a checkpoint has."""

    centers: Doubles  # k x width, in prepared units
    preparation: Preparation
    settings: Settings
    clustering: Clustering | None = None  # None until the fit has finished
    validation: Totals | None = None  # of other rows, for each cluster
    top_levels: Ints | None = None  # k x categories: the number of each cluster's most frequent level; -1 for none
    picture: Picture | None = None

    @property
    def between_ss(self) -> float:
        """The part of the total sum of squares that the clusters explain."""
        return np.nan if self.clustering is None else max(float(self.clustering.total_ss - self.clustering.wcss), 0.0)

    def top_level_names(self) -> dict[str, list[str]]:
        """For each categorical column, every cluster's most frequent level; empty where it has none."""
        if self.top_levels is None:
            return {}
        return {
            category.name: [category.levels[number] if number >= 0 else "" for number in numbers.tolist()]
            for category, numbers in zip(self.preparation.categories, self.top_levels.T, strict=True)
        }


def build_model(
    peer: Peer, dataset: Dataset, settings: Settings, fitted: Fitted, validation: Totals | None = None
) -> Model:
    """The model of a finished fit, the same on every peer. Collective."""
    centers = fitted.clustering.centers
    top_levels = dataset.top_levels(peer, fitted.labels, len(centers))
    picture = take_picture(peer, dataset, centers)
    return Model(centers, dataset.preparation, settings, fitted.clustering, validation, top_levels, picture)
