"""From what a caller passes as X to rows. Numbers that need no preparation are neither copied nor looked at."""

import contextlib
import dataclasses
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs import Dataset, InputOptions, Preparation, open_data
from peermeans.kmeans.inputs.columns import distinct_names
from peermeans.kmeans.inputs.matrix import row_dtype
from peermeans.kmeans.rows import ArrayRows, Block

_MOST_SPARSE_CELLS = 1 << 28
_LEAST_DENSITY = 0.01


@dataclass(frozen=True, eq=False)
class Data:
    """X and its weights, of checked shapes. The cells are checked where they are read."""

    numbers: Any  # a 2-D array or CSR matrix; None for a frame that is taken column by column
    frame: Any = None
    names: tuple[str, ...] | None = None  # a frame's, if they are all text
    weights: Doubles | None = None

    @classmethod
    def of(cls, X: Any, weights: Any = None, by_column: bool = False, may_be_empty: bool = False) -> "Data":
        if type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
            data = cls(np.asarray(X))
        elif nw.dependencies.is_into_dataframe(X):
            frame = nw.from_native(X, eager_only=True)
            if not (frame.implementation.is_pandas() or frame.implementation.is_polars()):  # such as an Arrow table
                frame = nw.from_native(X := frame.to_polars())
            columns = tuple(frame.columns)
            names = columns if all(isinstance(name, str) for name in columns) else None
            data = cls(None if by_column else _numbers_of_frame(frame, may_be_empty), X, names)
        elif may_be_empty and not sparse.issparse(X) and np.shape(X) == (0,):
            data = cls(np.empty((0, 0)))
        else:
            data = cls(_checked(X, may_be_empty))
        return data if weights is None else dataclasses.replace(data, weights=_weights(weights, data.shape[0]))

    @property
    def shape(self) -> tuple[int, int]:
        count, width = (self.frame if self.numbers is None else self.numbers).shape
        return count, width

    @property
    def single(self) -> bool:
        """Whether scikit-learn would answer in float32."""
        if self.numbers is not None:
            return bool(self.numbers.dtype == np.float32)
        numeric = [kind for kind in nw.from_native(self.frame).schema.values() if kind.is_numeric()]
        return bool(numeric) and all(kind == nw.Float32 for kind in numeric)

    def check_density(self) -> None:
        """A fit works on dense rows, so it refuses a large matrix that would be nearly all made-up zeros."""
        cells = self.shape[0] * self.shape[1]
        if sparse.issparse(self.numbers) and cells > _MOST_SPARSE_CELLS and self.numbers.nnz < _LEAST_DENSITY * cells:
            raise InputError(
                f"X stores {self.numbers.nnz / cells:.2%} of its {cells:,} cells, and rows are clustered dense. The "
                f"limit is {_MOST_SPARSE_CELLS:,} cells below {_LEAST_DENSITY:.0%}; reduce X with TruncatedSVD first"
            )

    def as_wide_as_the_others(self, peer: Peer) -> "Data":
        """Collective. A rank without rows may pass an empty list, which has no width."""
        width = int(peer.share(np.array([self.shape[1]], np.int64)).max())
        return self if self.shape != (0, 0) else Data(np.empty((0, width)), weights=self.weights)

    def prepared(
        self, peer: Peer, options: InputOptions, partial: bool = False, preparation: Preparation | None = None
    ) -> contextlib.AbstractContextManager[Dataset]:
        """The rows by way of the readers, which look at every cell. Collective."""
        table = self.numbers if self.frame is None else self.frame
        return open_data(peer, table, options, self.weights, partial, preparation)


class PlainRows(ArrayRows):
    """The `Rows` of numbers that are clustered as they are. Other types and layouts are converted block by block."""

    def __init__(self, data: Data) -> None:
        super().__init__(data.numbers, data.weights, count=data.shape[0])
        self.dtype, self._names = row_dtype(data.numbers.dtype), data.names

    def read(self, start: int, stop: int) -> Block:
        part: Any
        part, weights = super().read(start, stop)
        values = part if isinstance(part, np.ndarray) else part.toarray()
        return Block(np.require(values, self.dtype, ("C", "A")), weights)

    @property
    def preparation(self) -> Preparation:
        plain = Preparation.plain(self.width)
        if self._names is None:
            return plain
        return dataclasses.replace(plain, columns=tuple(distinct_names(self._names)), named=True)

    def join(self, peer: Peer) -> None:
        """Collective: make these rows this rank's part of all. Ranks without rows have no say in width or type."""
        own = self.count, self.width, self.dtype.itemsize, self.weighted, zlib.crc32(ascii(self._names).encode())
        told = peer.share(np.array([own], np.int64))
        counts, (_, widths, itemsizes, weighted, names) = told[:, 0], told[told[:, 0] > 0].T
        if len(set(widths)) != 1 or len(set(names)) != 1:
            raise InputError("the ranks need rows, and all the same columns in the same order")
        if self.count and weighted.any() and not self.weighted:
            raise InputError(f"rank {peer.rank} has no sample_weight, but others have; pass it on all or on none")
        first = int(counts[: peer.rank].sum())
        self.held = range(first, first + self.count)
        self.count, self.width, self.weighted = int(counts.sum()), int(widths[0]), bool(weighted.any())
        self.dtype = np.dtype(f"f{itemsizes.max()}")
        if not self.held:
            self._values, self._weights = np.empty((0, self.width), self.dtype), np.empty(0) if self.weighted else None
            self._names = self._names if self._names and len(self._names) == self.width else None


@contextlib.contextmanager
def python_wording() -> Iterator[None]:
    """Messages name the command's options, which are parameters here."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"--missing (\w+)", r'missing="\1"', str(error))
        error.args = (re.sub(r"--(columns|ignore|categorical|weights|standardize|memory)\b", r"`\1`", message),)
        raise


def _checked(X: Any, may_be_empty: bool) -> Any:
    if np.ma.isMaskedArray(X):  # scikit-learn would use what lies under the mask
        X = np.ma.filled(X.astype(np.promote_types(X.dtype, np.float32)), np.nan)
    return check_array(
        X,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
        ensure_min_samples=0 if may_be_empty else 1,
        estimator="KMeans",
        input_name="X",
    )


def _numbers_of_frame(frame: nw.DataFrame[Any], may_be_empty: bool) -> Any:
    """The frame as one array, or None if it has a column of text or dates."""
    native = frame.to_native()
    if all(frame.shape) and _has_plain_columns(native):  # scikit-learn's checks take longer than a small `predict`
        return native.to_numpy()
    if any(kind.is_temporal() for kind in frame.schema.values()):
        return None
    try:
        return _checked(native, may_be_empty)
    except (TypeError, ValueError):
        return None


def _has_plain_columns(native: Any) -> bool:
    if nw.dependencies.is_pandas_dataframe(native):
        return all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in set(native.dtypes))
    return nw.dependencies.is_polars_dataframe(native) and all(k.is_float() or k.is_integer() for k in native.dtypes)


def _weights(given: Any, count: int) -> Doubles:
    weights = np.full(count, given, np.float64) if np.isscalar(given) else np.ascontiguousarray(given, np.float64)
    if weights.shape != (count,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but there are {count:,} rows")
    if count and not (weights.min() >= 0 and weights.max() < np.inf):
        row = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[0]
        raise InputError(f"sample_weight must be finite and not negative, but for row {row} it is {weights[row]}")
    return weights
