"""Writing a file so that it is whole or absent."""

import contextlib
import glob
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

from filelock import FileLock

from peermeans.kmeans.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_SUFFIX = ".partial"
_LOCK = ".lock"


def check_writable(path: PathLike) -> None:
    """Refuse, before any work is done, a path that `atomic_write` could not write."""
    try:
        if Path(path).is_dir():
            raise InputError(f"cannot write {path}: it is a folder. Name a file in it.")
        if Path(path).exists() and not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only. Name another file.")
        if not _is_stream(Path(path)):
            _new_folder(Path(path).resolve()).rmdir()  # only trying tells, on network and read-only file systems
    except FileNotFoundError:
        raise InputError(f"cannot write {path}: its folder does not exist. Create it or name another.") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Name another file.") from None


@contextlib.contextmanager
def atomic_write(path: PathLike, before_publish: Callable[[], object] | None = None) -> Iterator[Path]:
    """Give the path of a draft, with the same file name, which takes the place of `path` when the block ends well.

    Close the draft inside the block. `before_publish` is called last of all, and may raise to keep the draft from
    being published. A file that is replaced keeps its permissions, and a symbolic link its target.
    """
    stream = _is_stream(Path(path))
    target = Path(path) if stream else Path(path).resolve()
    try:
        with _draft_folder(Path(tempfile.gettempdir(), "peermeans") if stream else target) as folder:
            draft = folder / Path(path).name
            yield draft
            _flush(draft)
            if before_publish is not None:
                before_publish()
            (_pour if stream else _replace)(draft, target)
    except OSError as error:
        if error.errno is None or (error.filename is not None and _SUFFIX not in str(error.filename)):
            raise
        # Name the user's file, not the draft. Some libraries put a page of their own into the message.
        raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error


def remove_abandoned_drafts(path: PathLike) -> None:
    """Remove what killed writers of this path have left."""
    target = Path(path).resolve()
    for folder in target.parent.glob(f"{glob.escape(_prefix(target))}*{_SUFFIX}"):
        with contextlib.suppress(OSError):  # in use (filelock's Timeout is an OSError), or gone already
            found = folder.lstat()
            if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid():
                with FileLock(folder / _LOCK, timeout=0):
                    shutil.rmtree(folder)


def _is_stream(path: Path) -> bool:
    """Such as a pipe or /dev/null, which a rename would destroy."""
    return path.is_fifo() or path.is_char_device()


def _pour(draft: Path, stream: Path) -> None:
    with draft.open("rb") as source, stream.open("wb") as sink:
        shutil.copyfileobj(source, sink)


def _replace(draft: Path, target: Path) -> None:
    with contextlib.suppress(OSError):  # nothing to replace, or a file system without owners
        earlier = target.stat()
        draft.chmod(stat.S_IMODE(earlier.st_mode))
        os.chown(draft, -1, earlier.st_gid)
    draft.replace(target)
    with contextlib.suppress(OSError):  # some file systems cannot flush a folder, and the file is in place
        _flush(target.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _draft_folder(target: Path) -> Iterator[Path]:
    """A private folder beside the target. Its lock, which dies with the process, shows that it is in use."""
    remove_abandoned_drafts(target)
    folder = _new_folder(target)
    try:
        with FileLock(folder / _LOCK):  # makes the folder again if another writer has just swept it away
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _new_folder(target: Path) -> Path:
    return Path(tempfile.mkdtemp(_SUFFIX, _prefix(target), target.parent))


def _prefix(target: Path) -> str:
    return f".{target.name[:48]}.peermeans-"  # cut, to keep a long name within the file system's limit
