"""Made-up data with known clusters, for trials and benchmarks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from peermeans.kmeans.array_files import fill_data_set, write_npy
from peermeans.kmeans.arrays import Doubles, Values
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.matrix import blocks
from peermeans.kmeans.inputs.preparation import unnamed

PATTERNS = ("sphere", "cube", "random")
SUFFIXES = (".npy", ".h5", ".hdf5", ".fvecs", ".parquet", ".csv", ".tsv", ".txt", ".gz")
_MOST_CENTER_CELLS = 1 << 28
_MOST_NOISE = 1e30  # the rows must fit float32


@dataclass(frozen=True)
class Blobs:
    """Gaussian clusters of equal size, whose centers lie between -1 and 1 in every column."""

    points: int
    dimensions: int
    clusters: int
    pattern: str
    noise: float
    seed: int
    dtype: str = "float64"

    def __post_init__(self) -> None:
        if self.clusters > self.points:
            raise InputError(f"{self.clusters:,} clusters need at least as many points, not {self.points:,}")
        if self.clusters * self.dimensions > _MOST_CENTER_CELLS:
            raise InputError(f"clusters x dimensions may be at most {_MOST_CENTER_CELLS:,}")
        if not 0 <= self.noise <= _MOST_NOISE:
            raise InputError(f"the noise must be from 0 to {_MOST_NOISE:g}, not {self.noise}")
        if self.pattern == "sphere" and self.dimensions == 1 and self.clusters > 2:
            raise InputError("a sphere in 1 dimension has only 2 points; use --pattern cube or random")

    @cached_property
    def centers(self) -> Doubles:
        draw, shape = np.random.default_rng([self.seed, 0]), (self.clusters, self.dimensions)
        if self.pattern == "random":
            return draw.uniform(-1, 1, shape)
        if self.pattern == "sphere" and self.dimensions > 1:
            directions = draw.standard_normal(shape)
            return np.asarray(directions / np.sqrt(np.square(directions).sum(axis=1, keepdims=True)))
        # The corners of the cube, or if they are too few the nodes of a grid in it. The first columns keep them apart.
        side = max(2, math.floor(self.clusters ** (1 / self.dimensions)))
        while side**self.dimensions < self.clusters:
            side += 1
        nodes, leading = draw.integers(side, size=shape), min(self.dimensions, 24)
        distinct = draw.choice(side**leading, self.clusters, replace=False)
        nodes[:, :leading] = np.column_stack(np.unravel_index(distinct, (side,) * leading))
        return np.asarray(2 * nodes / (side - 1) - 1)

    def rows(self) -> Iterator[Values]:
        """Row i belongs to cluster i modulo the number of clusters."""
        draw = np.random.default_rng([self.seed, 1])
        for start, stop in blocks(range(self.points), self.dimensions):
            block = draw.standard_normal((stop - start, self.dimensions))
            block *= self.noise
            block += self.centers[np.arange(start, stop) % self.clusters]
            yield block.astype(self.dtype, copy=False)

    def write(self, path: Path, inner: str = "x") -> None:
        """In the format that the name asks for. `inner` names the data set of an HDF5 file."""
        suffix, shape = path.suffix.lower(), (self.points, self.dimensions)
        if suffix == ".npy":
            write_npy(path, shape, self.dtype, self.rows())
        elif suffix == ".fvecs":
            with path.open("wb") as file:
                words = (block.astype("<f4").view("<i4") for block in self.rows())
                file.writelines(np.insert(block, 0, self.dimensions, axis=1).data for block in words)
        elif suffix in (".h5", ".hdf5"):
            import h5py

            with h5py.File(path, "w") as store:
                fill_data_set(store.create_dataset(inner, shape, self.dtype), self.rows())
        else:
            import polars as pl

            from peermeans.kmeans.inputs.writers import write_table

            names = list(unnamed(self.dimensions))
            write_table(path, (Batch(pl.from_numpy(block, names, orient="row")) for block in self.rows()))
