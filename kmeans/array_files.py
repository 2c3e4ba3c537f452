"""Writing an array that arrives a block of rows at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def write_npy(path: Path, shape: tuple[int, ...], dtype: DTypeLike, blocks: Iterable[NDArray[Any]]) -> None:
    """NumPy's own writer wants the whole array, and its memory map crashes on a full disk."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(np.ascontiguousarray(block, dtype).data for block in blocks)


def fill_data_set(array: Any, blocks: Iterable[NDArray[Any]]) -> None:
    """Fill an h5py data set from top to bottom."""
    written = 0
    for block in blocks:
        array[written : written + len(block)] = block
        written += len(block)
    if written != len(array):
        raise RuntimeError(f"{written:,} rows arrived for the {len(array):,} of {array.name}")
