"""Files that hold one array of numbers: .npy, HDF5 and the .fvecs family."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.matrix import Matrix, without
from peermeans.kmeans.inputs.options import MOST_COLUMNS
from peermeans.kmeans.inputs.sources import Source, reading
from peermeans.kmeans.inputs.storage import map_bytes

FORMATS = ("npy", "hdf5", "vecs")
_READ_AHEAD_BYTES = 32 << 20
_NETCDF_MARKS = ("_FillValue", "missing_value")  # attributes that hold the number that stands for a missing cell
_VECTOR_TYPES = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}


def open_matrix(source: Source) -> Matrix:
    with reading(source.name, OSError, ValueError, EOFError):
        return {"npy": _open_npy, "hdf5": _open_hdf5, "vecs": _Vectors}[source.format](source)


def is_packed(source: Source) -> bool:
    """Whether reading its rows costs much more than copying them."""
    if source.format != "hdf5":
        return False
    import h5py

    with h5py.File(source.path, "r") as file:
        return _find_array(file, source).compression is not None


def check_array(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, int]:
    """The rows and columns of an array that can be clustered. One dimension makes one column."""
    if dtype.kind not in "fiub":
        raise InputError(f"{name} holds values of type {dtype}, not real numbers")
    if len(shape) not in (1, 2):
        raise InputError(f"{name} has the shape {shape}; reshape it to rows x columns")
    width = math.prod(shape[1:])
    if not 1 <= width <= MOST_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; it must have from 1 to {MOST_COLUMNS:,}")
    return shape[0], width


class _Flat:
    """An array that lies in a file as it would in memory. No file stays open, so there may be any number of shards."""

    def __init__(self, source: Source, offset: int, shape: tuple[int, int], dtype: np.dtype[Any]) -> None:
        self.count, self.width = shape
        self.dtype, self._source, self._offset = dtype, source, offset
        self._version = _version(Path(source.path).stat())
        if source.size < (needed := offset + self.count * self.width * dtype.itemsize):
            raise InputError(f"{source.name} is truncated: it has {source.size:,} bytes of {needed:,}")

    def read(self, start: int, stop: int) -> NDArray[Any]:
        row_bytes = self.width * self.dtype.itemsize
        with self._opened() as file:
            cells = map_bytes(file, self._offset + start * row_bytes, (stop - start) * row_bytes)
        return cells.view(self.dtype).reshape(-1, self.width)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with reading(self._source.name), Path(self._source.path).open("rb", buffering=0) as file:
            if _version(os.fstat(file.fileno())) != self._version:
                raise InputError(f"{self._source.name} changed while it was being read")
            yield file


class _ByColumn(_Flat):
    """Fortran order."""

    def read(self, start: int, stop: int) -> NDArray[Any]:
        size, columns = self.dtype.itemsize, np.empty((self.width, stop - start), self.dtype)
        with self._opened() as file:
            for at, column in enumerate(columns):
                offset = self._offset + (at * self.count + start) * size
                column[:] = map_bytes(file, offset, column.nbytes).view(self.dtype)
        return columns.T


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _open_npy(source: Source) -> Matrix:
    with Path(source.path).open("rb") as file:
        first_format = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_format else np.lib.format.read_array_header_2_0
        shape, by_column, dtype = read_header(file)
        matrix = (_ByColumn if by_column else _Flat)(source, file.tell(), check_array(source.name, shape, dtype), dtype)
        file.seek(math.prod(shape) * dtype.itemsize, os.SEEK_CUR)
        if file.read(1):
            raise InputError(f"{source.name} goes on after its array, as if several were saved in it; save one a file")
    return matrix


class _Vectors:
    """Each row is its length as an int32, then its values."""

    def __init__(self, source: Source) -> None:
        self._name, self.dtype = source.name, np.dtype(_VECTOR_TYPES[Path(source.path).suffix.lower()])
        self.width = int(np.fromfile(source.path, "<i4", 1).sum())
        check_array(source.name, (1, self.width), self.dtype)
        record = np.dtype([("length", "<i4"), ("values", self.dtype, (self.width,))])
        self.count, rest = divmod(source.size, record.itemsize)
        if rest:
            raise InputError(f"{source.name} is truncated, or its vectors do not all have {self.width:,} values")
        self._records = _Flat(source, 0, (self.count, 1), record)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        records = self._records.read(start, stop)[:, 0]
        if len(wrong := np.flatnonzero(records["length"] != self.width)):
            raise InputError(f"{self._name}, row {start + wrong[0] + 1}: this vector is not of length {self.width:,}")
        values: NDArray[Any] = records["values"]
        return values


class _Chunked:
    """An HDF5 data set that only the library can read: chunked, compressed or virtual."""

    def __init__(self, source: Source, array: Any) -> None:
        self.count, self.width = check_array(source.name, array.shape, array.dtype)
        self.dtype, self._source, self._inner = array.dtype, source, array.name
        # A chunk is unpacked whole, so a read goes on to the end of its chunks and keeps the rest for the next.
        tallest = max(1, _READ_AHEAD_BYTES // (self.width * self.dtype.itemsize))
        self._height = min(array.chunks[0], tallest) if array.chunks else 1
        self._ahead = 0, np.empty((0, self.width), self.dtype)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        import h5py

        first, rows = self._ahead
        rows = rows if first == start else rows[:0]
        if start + len(rows) < stop:
            with reading(self._source.name, OSError, KeyError), h5py.File(self._source.path, "r") as file:
                more = file[self._inner][start + len(rows) : stop + -stop % self._height]
            rows = np.concatenate([rows, more.reshape(-1, self.width)])
        rest = rows[stop - start :]
        self._ahead = stop, rest if len(rest) else rest.copy()  # an empty view would keep the block alive
        return rows[: stop - start]


def _open_hdf5(source: Source) -> Matrix:
    import h5py

    with h5py.File(source.path, "r") as file:
        array = _find_array(file, source)
        shape = check_array(source.name, array.shape or (), array.dtype)
        _check_stored(array, source.name)
        own_bytes = array.file == file and array.id.get_type() == h5py.h5t.py_create(array.dtype)
        if own_bytes and (offset := array.id.get_offset()) is not None:
            matrix: Matrix = _Flat(source, offset, shape, array.dtype)
        else:
            matrix = _Chunked(source._replace(path=array.file.filename), array)
        marks = [mark for name in _NETCDF_MARKS for mark in np.ravel(array.attrs.get(name, [])).tolist()]
        return without(matrix, [mark for mark in marks if isinstance(mark, int | float) and not math.isnan(mark)])


def _find_array(file: Any, source: Source) -> Any:
    import h5py

    named = file.get(source.inner or "/")
    if isinstance(named, h5py.Dataset):
        return named
    found: list[Any] = []
    (named or file).visititems(lambda _, item: found.append(item) if isinstance(item, h5py.Dataset) else None)
    if named is not None and "format_version" not in file.attrs:
        tables = [array for array in found if array.ndim == 2] or found
        if len(tables) == 1:
            return tables[0]
    problem = f"has no data set {source.inner}" if named is None else f"holds {len(found)} data sets"
    choices = ", ".join(array.name for array in found[:10])
    raise InputError(f"{source.path} {problem}" + (f"; name one of {choices} as {source.path}:/NAME" if found else ""))


def _check_stored(array: Any, name: str, depth: int = 0) -> None:
    """Refuse an array with parts that HDF5 would make up as zeros."""
    import h5py

    if not array.is_virtual:
        if array.chunks:
            chunks = math.prod(-(-length // side) for length, side in zip(array.shape, array.chunks, strict=True))
            whole = array.id.get_num_chunks() >= chunks
        else:
            whole = not array.size or array.id.get_storage_size() > 0
        if not whole:
            raise InputError(f"{name} is incomplete: parts of it were never written")
        return
    shards = array.virtual_sources()
    if depth > 16 or sum(shard.vspace.get_select_npoints() for shard in shards) < array.size:
        raise InputError(f"{name} is a virtual data set that its shards do not cover")
    home = Path(array.file.filename)
    for shard in shards:
        places = [home] if shard.file_name == "." else [home.parent / shard.file_name, Path(shard.file_name)]
        places.append(home.parent / Path(shard.file_name).name)  # the library's own order of search
        path = next((place for place in places if place.is_file()), None)
        if path is None:
            raise InputError(f"{name} is a virtual data set, and its shard {shard.file_name} is missing")
        with h5py.File(path, "r") as file:
            part = file.get(shard.dset_name)
            if not isinstance(part, h5py.Dataset) or part.size < shard.vspace.get_select_npoints():
                raise InputError(f"{name} is a virtual data set, and its shard {path} lacks rows of {shard.dset_name}")
            _check_stored(part, f"{path}:{shard.dset_name}", depth + 1)
