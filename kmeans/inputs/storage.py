"""Bytes on disk: mapped a range at a time, and private temporary files."""

import contextlib
import ctypes
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]

_SMALLEST_MAPPING = 1 << 18  # a copy of less is cheaper

# Python's own mmap holds a file descriptor for each mapping, and a fit keeps more blocks than it may open files.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64)
_libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)


class _Mapping:
    """Read-only pages of a file, unmapped when the last array over them is dropped."""

    def __init__(self, descriptor: int, start: int, length: int) -> None:
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)  # one call is far cheaper than a fault per page
        address = _libc.mmap(None, length, mmap.PROT_READ, flags, descriptor, start)
        if address == ctypes.c_void_p(-1).value:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        weakref.finalize(self, _libc.munmap, address, length).atexit = False
        self.__array_interface__ = {"version": 3, "shape": (length,), "typestr": "|u1", "data": (address, True)}


def map_bytes(file: IO[bytes], start: int, length: int) -> Bytes:
    """A range of a file that is known to hold it. The array outlives the file object."""
    if length < _SMALLEST_MAPPING:
        return np.frombuffer(os.pread(file.fileno(), length, start), np.uint8)
    lead = start % mmap.ALLOCATIONGRANULARITY
    return np.asarray(_Mapping(file.fileno(), start - lead, lead + length))[lead:]


class Scratch:
    """A temporary file with no name: nobody else can open it, and it goes with the process however that ends."""

    def __init__(self) -> None:
        with _blaming_the_folder():
            self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.size = 0
        weakref.finalize(self, self.file.close)

    def append(self, data: bytes | NDArray[Any]) -> None:
        rest = memoryview(data) if isinstance(data, bytes) else np.ascontiguousarray(data).ravel().view("u1").data
        with _blaming_the_folder():
            while len(rest):
                written = self.file.write(rest)
                rest, self.size = rest[written:], self.size + written


@contextlib.contextmanager
def _blaming_the_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RuntimeError(
            f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}; set TMPDIR to another folder"
        ) from None
