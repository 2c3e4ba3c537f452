"""Saving and loading result files."""

import contextlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Ints
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.files import PathLike, atomic_write, check_writable
from peermeans.kmeans.inputs import Dataset
from peermeans.kmeans.results.layout import FORMAT, VERSION, read_labels, read_model, write_labels
from peermeans.kmeans.results.layout import write_model as write_model
from peermeans.kmeans.results.model import Model

if TYPE_CHECKING:
    from peermeans.kmeans.engine import Fitted

_LABELS_PER_BLOCK = 1 << 22
_SIGNS_OF_DAMAGE = (OSError, RuntimeError, LookupError, TypeError, ValueError, AttributeError, OverflowError)


def is_result(path: PathLike) -> bool:
    """Whether a file says that it is a result or a checkpoint, of any version."""
    try:
        with _open(path) as file:
            return _says_result(file)
    except _SIGNS_OF_DAMAGE:
        return False


def check_result_path(path: PathLike) -> None:
    """Refuse a path that cannot be written, or that holds anything but an earlier result."""
    check_writable(path)
    if Path(path).is_file() and Path(path).stat().st_size and not is_result(path):
        raise InputError(
            f"{path} exists and is not a peermeans result, so it is not replaced. Name another file, or remove it."
        )


def save_result(
    path: PathLike,
    model: Model,
    label_blocks: Iterable[Ints] = (),
    count: int = 0,
    before_publish: Callable[[], object] | None = None,
) -> None:
    """Write a result, whole or not at all. `label_blocks` are the labels of `count` input rows, in order."""

    def last_check() -> None:
        check_result_path(path)  # another file may have come during a long job
        if before_publish is not None:
            before_publish()

    check_result_path(path)
    with atomic_write(path, last_check) as draft, create_file(draft) as file:
        write_model(file, model)
        if count:
            write_labels(file, count, label_blocks)


def publish_result(
    peer: Peer,
    path: PathLike,
    model: Model,
    dataset: Dataset,
    fitted: "Fitted",
    before_publish: Callable[[], object] | None = None,
) -> None:
    """Save the result of a fit. Collective: peer 0 writes, and takes in the labels block by block."""

    def gather(start: int, stop: int) -> Ints:
        return dataset.input_labels(fitted.labels, *((0, 0) if peer.rank else (start, stop)))

    publish_labels(peer, path, model, dataset.input_count, gather, before_publish)


def publish_labels(
    peer: Peer,
    path: PathLike,
    model: Model,
    count: int,
    gather: Callable[[int, int], Ints],
    before_publish: Callable[[], object] | None = None,
) -> None:
    """Collective, as is `gather`, which brings the labels of a range of input rows to peer 0."""
    blocks = (gather(start, min(start + _LABELS_PER_BLOCK, count)) for start in range(0, count, _LABELS_PER_BLOCK))
    if peer.rank == 0:
        save_result(path, model, blocks, count, before_publish)
    for _ in blocks:
        pass  # the other peers' part in gathering
    peer.sync()


@contextlib.contextmanager
def create_file(path: Path) -> Iterator[h5py.File]:
    """A new HDF5 file, in the oldest form that has checksums on all its structure."""
    with _PatientFile(path, "w+") as stream:
        try:
            with h5py.File(stream, "w", libver=("v110", "v110")) as file:
                yield file
        finally:
            if stream.failure is not None:
                raise stream.failure


class _PatientFile(io.FileIO):
    """Keeps a failed write to itself until HDF5 has closed the file, as HDF5 crashes when a disk runs full."""

    failure: BaseException | None = None

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        with self._noting_failure():
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        """HDF5 reads back what it wrote, and h5py would hand it stale memory for what a failed write left out."""
        whole = memoryview(buffer).cast("B")
        whole[:] = bytes(len(whole))
        super().readinto(whole)
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        with self._noting_failure():
            return super().truncate(size)
        return 0

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # Ctrl-C as well
            self.failure = self.failure or error


def load_model(path: PathLike, details: bool = True) -> Model:
    """The model in a result or checkpoint. Without `details`, only what labeling new rows needs."""
    with _reading(path) as file:
        return read_model(file, details)


def load_result(path: PathLike) -> tuple[Model, Ints | None]:
    """The model with all its details, and the labels if the file has them."""
    with _reading(path) as file:
        return read_model(file, details=True), read_labels(file)


@contextlib.contextmanager
def _reading(path: PathLike) -> Iterator[h5py.File]:
    """An open result of a known version. Whatever goes wrong in reading it becomes one message."""
    try:
        Path(path).open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    refusal = f"{path} is not a peermeans result. Give the .h5 file that `peermeans fit` or `KMeans.save` wrote."
    try:
        if h5py.is_hdf5(os.fspath(path)):
            with _open(path) as file:
                if _says_result(file):
                    if (version := int(file.attrs["format_version"])) <= VERSION:
                        yield file
                        return
                    refusal = (
                        f"{path} has format version {version}, and this peermeans reads up to {VERSION}. "
                        "Upgrade peermeans."
                    )
    except _SIGNS_OF_DAMAGE as error:
        cause = " ".join(str(error).strip("'\"").split())
        raise InputError(f"{path} is damaged: {cause}. Copy it again, or run the fit again.") from error
    raise InputError(refusal)


def _open(path: PathLike) -> h5py.File:
    return h5py.File(path, "r", locking="best-effort")


def _says_result(file: h5py.File) -> bool:
    stamp = file.attrs.get("format")
    return isinstance(stamp, str) and stamp == FORMAT
