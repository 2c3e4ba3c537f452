"""Applying a model to new rows, on as many threads as pay."""

import contextlib
import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from peermeans.bsp import Peer, Threads, run
from peermeans.kmeans.arrays import Doubles, Ints
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.estimator.data import Data, PlainRows
from peermeans.kmeans.inputs import Dataset, InputOptions
from peermeans.kmeans.inputs.matrix import blocks
from peermeans.kmeans.inputs.screening import NoRowsLeftError
from peermeans.kmeans.nearest import Nearest
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.rows import Block

Answer: TypeAlias = Callable[[Block, NDArray[Any]], None]  # fills one line of its second argument for each row

_THREAD_WORK = 1 << 24  # multiplications in finding labels that take about as long as waking a thread
_EXACT_COST = 8  # of a term of an exact distance, in those multiplications
_MOST_HELPERS = 1024


class Predictor:
    """Keeps what is worked out from the centers from one call to the next."""

    def __init__(self, model: Model) -> None:
        self.model, self._nearest = model, Nearest(model.centers)
        made = model.preparation
        self.uses_all_columns = not made.categories and made.positions == tuple(range(made.input_width))
        self._is_simple = (
            self.uses_all_columns and made.weights is None and made.metric == "euclidean" and not made.missing_values
        )

    def __reduce__(self) -> tuple[type["Predictor"], tuple[Model]]:
        return Predictor, (self.model,)

    def labels(self, data: Data, threads: int) -> Ints:
        def answer(block: Block, out: Ints) -> None:
            out[:] = self._nearest.labels(block.values)

        return self._each_row(data, answer, np.int32, (), -1, threads)

    def distances(self, data: Data, threads: int) -> NDArray[Any]:
        def answer(block: Block, out: NDArray[Any]) -> None:
            self._nearest.all_distances(block.values, out)

        dtype = np.float32 if data.single else np.float64
        return self._each_row(data, answer, dtype, (len(self.model.centers),), np.nan, threads)

    def several(self, data: Data, count: int, threads: int) -> tuple[Ints, Doubles]:
        def answer(block: Block, out: Doubles) -> None:
            out[:, 0], squares = self._nearest.several(block.values, count)
            np.sqrt(squares, out=out[:, 1])

        if not isinstance(count, Integral) or not 1 <= count <= len(self.model.centers):
            raise InputError(f"count must be a whole number from 1 to {len(self.model.centers):,}, not {count!r}")
        both = self._each_row(data, answer, np.float64, (2, count), np.nan, threads)
        return np.nan_to_num(both[:, 0], nan=-1).astype(np.int32), both[:, 1].copy()

    def wcss(self, data: Data, threads: int) -> float:
        def answer(block: Block, out: Doubles) -> None:
            out[:] = self._nearest.labels_and_distances(block.values)[1]
            if block.weights is not None:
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
        (count, width), made = data.shape, self.model.preparation
        work = count * (width + 8) * (len(self.model.centers) + 16) * (_EXACT_COST if shape else 1)
        threads = max(1, min(threads, work // _THREAD_WORK + 1, count))
        out = np.empty((count, *shape), dtype)
        if not count:
            return out

        def fill(read: Callable[[int, int], Block], rows: range) -> None:
            for start, stop in blocks(rows, made.width):
                answer(read(start, stop), out[start:stop])

        def read_as_complete(start: int, stop: int) -> Block:
            values, weights = plain.read(start, stop)
            return Block(made.apply(values, values[:, :0], complete=True), weights)

        def prepare_and_fill(peer: Peer) -> Dataset:
            with data.prepared(peer, InputOptions(), preparation=made if weighted else made.unweighted()) as dataset:
                fill(dataset.read, dataset.own)
                return dataset

        if self._is_simple and data.numbers is not None and width == made.width:
            plain = PlainRows(data)
            with contextlib.suppress(InputError):  # then the readers fill the missing cell, drop its row or name it
                _in_parts(functools.partial(fill, read_as_complete), count, threads)
                return out
        try:
            dataset = run(prepare_and_fill, Threads(threads))[0]
        except NoRowsLeftError:  # in a fit that is an error, but a batch may be one such row
            return np.full_like(out, dropped)
        if dataset.count < count:
            kept = dataset.kept.flags(0, count)
            out[kept], out[~kept] = out[: dataset.count].copy(), dropped
        return out


def _in_parts(work: Callable[[range], None], count: int, threads: int) -> None:
    first, *rest = (range(count * part // threads, count * (part + 1) // threads) for part in range(threads))
    tasks = [_helpers(os.getpid()).submit(work, part) for part in rest]
    try:
        work(first)
    finally:
        if tasks:
            wait(tasks)
    for task in tasks:
        task.result()


@functools.cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Threads that last, as each keeps its tables of the centers. A forked process starts its own."""
    return ThreadPoolExecutor(_MOST_HELPERS, "peermeans")
