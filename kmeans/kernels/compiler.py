"""How kernels are compiled and cached: the flags stand here once."""

import contextlib
import functools
import hashlib
import os
import pickle
import stat
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from filelock import FileLock
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: each operation rounds as written, on every CPU. No reference counts: kernels allocate nothing.
_FLAGS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_pinned: dict[tuple[object, object], Callable[..., Any]] = {}


def kernel(function: F) -> F:
    """A loop that Python calls. It is compiled at its first call, once for each user and CPU."""
    return cast(F, _Kernel(function, targetoptions=dict(_FLAGS)))


def step(function: F) -> F:
    """A part of a kernel that stays a function of its own."""
    return cast(F, numba.jit(function, **_FLAGS, no_cpython_wrapper=True))


def inlined(function: F) -> F:
    """A part of a kernel that is too small or too hot for a call."""
    return cast(F, numba.jit(function, **_FLAGS, no_cpython_wrapper=True, forceinline=True))


def pinned(function: F, kind: object) -> F:
    """A kernel for arguments whose types are the same in all calls of this kind.

    Numba then need not look at each array of a large tuple, which takes longer than a pass over a few rows.
    """

    def call(*arguments: Any) -> Any:
        if (function, kind) not in _pinned:
            _pinned[function, kind] = cast(_Kernel, function).compile(tuple(map(numba.typeof, arguments)))
        return _pinned[function, kind](*arguments)

    return cast(F, call)


@functools.cache
def cache_folder() -> Path:
    """A folder for this version of all kernels, as Numba notices changes only in a kernel's own file.

    The cache is pickled, so a folder that someone else could write to is passed over.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    version = hashlib.sha256(sources + numba.__version__.encode()).hexdigest()[:16]
    preferred = Path(os.environ.get("PEERMEANS_CACHE") or platformdirs.user_cache_dir("peermeans"))
    for home in (preferred, Path(tempfile.gettempdir()) / f"peermeans-cache-{os.getuid()}"):
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            owner = home.stat()
            if owner.st_uid == os.getuid() and not owner.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
                (home / version).mkdir(mode=0o700, exist_ok=True)
                if os.access(home / version, os.W_OK):
                    return home / version
        except OSError:
            continue
    return Path(tempfile.mkdtemp(prefix="peermeans-cache-"))


class _Locator(UserProvidedCacheLocator):  # type: ignore[misc]
    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "_Locator":
        return cls(function, source)

    def get_cache_path(self) -> str:
        return str(cache_folder())

    def get_source_stamp(self) -> int:
        return 0  # the folder's name covers the sources


class _Cache(FunctionCache):  # type: ignore[misc]
    class _impl_class(CompileResultCacheImpl):  # type: ignore[misc]  # noqa: N801
        _locator_classes = (_Locator,)

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._lock = FileLock(cache_folder() / "lock")

    def load_overload(self, signature: Any, context: Any) -> Any:
        """On a miss, hold the folder's lock until `unlock`: one process compiles while the others wait.

        Numba's own method first imports all that it needs in order to compile, which loading does not need.
        """
        if (found := self._load_overload(signature, context)) is None:
            self._lock.acquire()
            if (found := self._load_overload(signature, context)) is None:
                _announce()
        return found

    def _load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super()._load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError):  # cut short by a crash: start this kernel's cache anew
            self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs another compile, not the job
            super().save_overload(signature, compiled)

    def unlock(self) -> None:
        self._lock.release(force=True)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            if not isinstance(self._cache, _Cache):  # type: ignore[has-type]
                self._cache = _Cache(self.py_func)
            try:
                return super().compile(signature)
            finally:
                self._cache.unlock()


def _announce() -> None:
    """Say once, for all processes that start together, why the first run takes longer."""
    said = cache_folder() / "announced"
    if not said.exists() or time.time() - said.stat().st_mtime > 60:
        said.touch()
        print("peermeans: compiling kernels for this CPU; later runs reuse them.", file=sys.stderr, flush=True)
