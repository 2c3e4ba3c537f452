"""What a report can be made from: a result, a checkpoint, a WCSS log or a job."""

from dataclasses import dataclass

import numpy as np

from peermeans.kmeans.arrays import Longs, Records
from peermeans.kmeans.progress import STEP
from peermeans.kmeans.results.model import Model


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    history: Records  # progress.STEP
    model: Model | None = None
    notice: str = ""  # of a run that has not finished: how things stand
    sizes: Longs | None = None  # of its clusters so far

    @classmethod
    def of_model(cls, name: str, model: Model) -> "Run":
        if model.clustering is None:
            return cls(name, np.empty(0, STEP), model, "This is a checkpoint: the fit has not finished.")
        return cls(name, model.clustering.history, model)

    @property
    def wcss(self) -> float:
        """Of the result, or else of the last log line."""
        found = self.model and self.model.clustering
        return found.wcss if found else float(self.history["wcss"][-1])

    @property
    def seconds(self) -> float:
        return float(self.history["seconds"].max(initial=0))
