"""Applying a model to new rows, on as many threads as pay."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from peermeans.bsp import Peer, Threads, run
from peermeans.kmeans.arrays import Doubles, Ints
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.estimator.data import Data, PlainRows
from peermeans.kmeans.inputs import Dataset, InputOptions
from peermeans.kmeans.inputs.matrix import blocks
from peermeans.kmeans.model import Model
from peermeans.kmeans.nearest import Nearest
from peermeans.kmeans.rows import Block

Answer: TypeAlias = Callable[[Block, NDArray[Any]], None]  # fills one line of its second argument for each row

_THREAD_WORK = 1 << 22  # multiplications that take about as long as starting a thread


class Predictor:
    """Keeps what is worked out from the centers from one call to the next."""

    def __init__(self, model: Model) -> None:
        self.model, self._nearest = model, Nearest(model.centers)
        made = model.preparation
        self.uses_all_columns = not made.categories and made.positions == tuple(range(made.input_width))
        self._as_they_are = self.uses_all_columns and not made.changes_rows and made.weights is None

    def __reduce__(self) -> tuple[type["Predictor"], tuple[Model]]:
        return Predictor, (self.model,)

    def labels(self, data: Data, threads: int) -> Ints:
        def answer(block: Block, out: Ints) -> None:
            out[:] = self._nearest.labels(block.values)

        return self._each_row(data, answer, np.int32, (), -1, threads)

    def distances(self, data: Data, threads: int) -> NDArray[Any]:
        def answer(block: Block, out: NDArray[Any]) -> None:
            squares = self._nearest.all_squared_distances(block.values)
            if not np.isfinite(squares[:, 0]).all():
                raise InputError("the rows hold a missing (NaN) or infinite value")
            np.sqrt(squares, out=out)

        dtype = np.float32 if data.single else np.float64
        return self._each_row(data, answer, dtype, (len(self.model.centers),), np.nan, threads)

    def several(self, data: Data, count: int, threads: int) -> tuple[Ints, Doubles]:
        def answer(block: Block, out: Doubles) -> None:
            out[:, 0], squares = self._nearest.several(block.values, count)
            if not np.isfinite(squares[:, 0]).all():
                raise InputError("the rows hold a missing (NaN) or infinite value")
            np.sqrt(squares, out=out[:, 1])

        both = self._each_row(data, answer, np.float64, (2, count), np.nan, threads)
        return np.nan_to_num(both[:, 0], nan=-1).astype(np.int32), both[:, 1].copy()

    def wcss(self, data: Data, threads: int) -> float:
        def answer(block: Block, out: Doubles) -> None:
            out[:] = self._nearest.squared_distances(block.values, self._nearest.labels(block.values))
            if block.weights is not None:
                if not (block.weights.min() >= 0 and block.weights.max() < np.inf):
                    raise InputError("a weight is negative, missing (NaN) or infinite")
                out *= block.weights

        return float(self._each_row(data, answer, np.float64, (), 0.0, threads, weighted=True).sum())

    def _each_row(
        self,
        data: Data,
        answer: Answer,
        dtype: DTypeLike,
        shape: tuple[int, ...],
        dropped: float,
        threads: int,
        weighted: bool = False,
    ) -> NDArray[Any]:
        """One answer for each input row."""
        (count, width), k = data.shape, len(self.model.centers)
        threads = max(1, min(threads, count * (width + 8) * (k + 16) // _THREAD_WORK))
        out = np.empty((count, *shape), dtype)

        def fill(rows: PlainRows | Dataset) -> None:
            for start, stop in blocks(rows.own, max(rows.width, 4 * out[0].size)):
                answer(rows.read(start, stop), out[start:stop])

        def prepare_and_fill(peer: Peer) -> Dataset:
            with self._prepared(peer, data, weighted) as dataset:
                fill(dataset)
                return dataset

        if self._as_they_are and data.numbers is not None and width == self.model.preparation.width:
            with contextlib.suppress(InputError):  # then the readers fill the missing cell, drop its row or name it
                run(lambda peer: fill(PlainRows(peer, data)), Threads(threads))
                return out
        dataset = run(prepare_and_fill, Threads(threads))[0]
        return dataset.spread(out[: dataset.count], 0, count, dropped)

    @contextlib.contextmanager
    def _prepared(self, peer: Peer, data: Data, weighted: bool) -> Iterator[Dataset]:
        preparation = self.model.preparation if weighted else self.model.preparation.unweighted()
        with data.prepared(peer, InputOptions(), preparation=preparation) as dataset:
            yield dataset
