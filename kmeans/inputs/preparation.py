"""What turns input rows into the rows that are clustered. A result stores it, to treat new rows alike."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from peermeans.kmeans.arrays import Doubles, Values
from peermeans.kmeans.buffers import frozen
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.categories import CODE_WIDTH, Category
from peermeans.kmeans.inputs.options import InputOptions


def unnamed(width: int) -> tuple[str, ...]:
    return tuple(f"column_{position}" for position in range(1, width + 1))


@dataclass(frozen=True, eq=False)
class Preparation:
    """A prepared row is the numeric columns, then each category's vector; for cosine, scaled to length 1."""

    columns: tuple[str, ...]  # the numeric ones
    means: Doubles  # fill missing cells
    scales: Doubles | None  # standard deviations, if the columns are standardized
    positions: tuple[int, ...]  # in the input: of the numeric columns, the categories and the weights
    input_width: int
    named: bool = False  # the names came from the input
    categories: tuple[Category, ...] = ()
    weights: str | None = None  # their column's name
    metric: str = "euclidean"
    missing: str = "mean"
    missing_values: tuple[str, ...] = ()  # the user's own marks of a missing cell

    @classmethod
    def plain(cls, width: int) -> "Preparation":
        """For rows that are used as they are. No means are known, so a missing cell is an error."""
        return cls(unnamed(width), np.zeros(width), None, tuple(range(width)), width, missing="error")

    @property
    def width(self) -> int:
        """Of a prepared row."""
        return len(self.columns) + sum(category.width for category in self.categories)

    @property
    def input_names(self) -> list[str]:
        """Of the numeric columns, then of the categories."""
        return [*self.columns, *(category.name for category in self.categories)]

    @property
    def changes_rows(self) -> bool:
        """Whether a complete row differs from its prepared form."""
        return self.scales is not None or bool(self.categories) or self.metric == "cosine"

    def unweighted(self) -> "Preparation":
        """For labeling new rows, whose weights do not matter."""
        return replace(self, weights=None, positions=self.positions[: len(self.columns) + len(self.categories)])

    def apply(self, numbers: Values, levels: Values, complete: bool = False) -> Values:
        """Prepare rows, given their numeric cells and their levels' numbers. `complete`: no number is missing."""
        rows = numbers if complete else np.where(np.isnan(numbers), self.means.astype(numbers.dtype), numbers)
        if self.scales is not None:
            centered = rows - self.means
            rows = np.divide(centered, self.scales, out=centered).astype(numbers.dtype, copy=False)
        if self.categories:
            start, numeric, rows = len(self.columns), rows, np.empty((len(rows), self.width), rows.dtype)
            rows[:, :start] = numeric
            for category, column in zip(self.categories, levels.T, strict=True):
                category.encode(column, rows[:, start : start + category.width])
                start += category.width
        if self.metric == "cosine":
            from peermeans.kmeans.kernels.columns import scale_to_unit

            scaled = np.empty_like(rows) if rows is numbers else rows
            scale_to_unit(frozen(rows), scaled, np.empty(32 if self.width >= 128 else min(self.width, 8)))
            return scaled
        return rows

    def to_input_units(self, centers: Doubles) -> Doubles:
        """The numeric columns of prepared centers, with standardizing undone."""
        numeric = centers[:, : len(self.columns)]
        return numeric.copy() if self.scales is None else numeric * self.scales + self.means

    def from_input_units(self, centers: Doubles) -> Doubles:
        """Prepared centers from their numeric columns. They get each category's mean."""
        if centers.ndim != 2 or centers.shape[1] != len(self.columns):
            raise InputError(f"the centers have the shape {centers.shape}, but {len(self.columns)} columns are needed")
        levels = np.full((len(centers), len(self.categories)), np.nan)
        return self.apply(np.ascontiguousarray(centers, np.float64), levels, complete=True)

    def save(self, group: Any) -> None:
        """Fill an empty h5py group."""
        import h5py

        group.attrs.update(
            input_width=self.input_width,
            named=int(self.named),
            weights=self.weights or "",
            metric=self.metric,
            missing=self.missing,
        )
        group["columns"] = np.array(self.columns, h5py.string_dtype())
        group["means"], group["positions"] = self.means, np.array(self.positions, np.int64)
        if self.scales is not None:
            group["scales"] = self.scales
        if self.missing_values:
            group["missing_values"] = np.array(self.missing_values, h5py.string_dtype())
        categories = group.create_group("categories")
        for number, category in enumerate(self.categories):
            stored = categories.create_group(str(number))
            stored.attrs["name"] = category.name
            stored["levels"], stored["fill"] = np.array(category.levels, h5py.string_dtype()), category.fill

    @classmethod
    def load(cls, group: Any) -> "Preparation":
        """Read what `save` wrote. Damage shows as KeyError, TypeError or ValueError."""
        stored = [group["categories"][str(number)] for number in range(len(group["categories"]))]
        rules = InputOptions(metric=group.attrs["metric"], missing=group.attrs["missing"])
        loaded = cls(
            columns=tuple(group["columns"].asstr()[:]),
            means=np.asarray(group["means"], np.float64),
            scales=np.asarray(group["scales"], np.float64) if "scales" in group else None,
            positions=tuple(group["positions"][:].tolist()),
            input_width=int(group.attrs["input_width"]),
            named=bool(group.attrs["named"]),
            categories=tuple(Category(c.attrs["name"], tuple(c["levels"].asstr()[:]), c["fill"][:]) for c in stored),
            weights=group.attrs["weights"] or None,
            metric=rules.metric,
            missing=rules.missing,
            missing_values=tuple(group["missing_values"].asstr()[:]) if "missing_values" in group else (),
        )
        if not loaded._is_sound():
            raise ValueError("the parts of its preparation do not fit together")
        return loaded

    def _is_sound(self) -> bool:
        scales = np.ones(len(self.columns)) if self.scales is None else self.scales
        return (
            self.means.shape == scales.shape == (len(self.columns),)
            and bool(np.isfinite(self.means).all() and (scales > 0).all())
            and len(self.positions) == len(self.columns) + len(self.categories) + (self.weights is not None)
            and all(0 <= position < self.input_width for position in self.positions)
            and all(category.fill.shape == (min(len(category.levels), CODE_WIDTH),) for category in self.categories)
        )
