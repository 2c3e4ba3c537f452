"""From what the user typed to a list of files."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from peermeans.kmeans.errors import InputError

STANDARD_INPUT = "-"
_FORMATS = {
    "npy": (".npy",),
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5"),
    "vecs": (".fvecs", ".bvecs", ".ivecs"),
    "parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "text": (".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ".gz", ".bz2", ".xz"),
}
_FORMAT_OF = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes}
_ZIP = b"PK\x03\x04"
_SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"\x89HDF\r\n": "hdf5",
    b"PAR1\x15": "parquet",
    _ZIP: "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_UNPACK, _CONVERT = "unpack it first", "save it as CSV, Parquet, .npy or HDF5"
_FOREIGN = {
    rb"\x28\xb5\x2f\xfd": f"packed with Zstandard; {_UNPACK}",
    rb"(?s).{257}ustar[\0 ]": f"a tar archive; {_UNPACK}",
    rb"ARROW1\0": f"an Arrow or Feather file; {_CONVERT}",
    rb"\x80[\x02-\x05]": f"a Python pickle; {_CONVERT}",
    rb"SQLite format 3\0": f"an SQLite database; {_CONVERT}",
    rb"MATLAB 5": f"an old MATLAB file; {_CONVERT}",
    rb'\s*\[?\s*\{\s*"[^"]*"\s*:': f"JSON; {_CONVERT}",
    rb"(?i)\s*<(\?xml|!doctype|html|table|stata_dta)": f"HTML or XML; {_CONVERT}",
}
_NOT_DATA = re.compile(r"[._~]|(readme|licen[cs]e)\b", re.IGNORECASE)
_OUR_OWN = (".clusters.h5", ".checkpoint")  # an earlier run may have left these beside its shards


class Source(NamedTuple):
    path: str
    inner: str  # an HDF5 data set or a sheet; empty if none was named
    format: str  # a key of _FORMATS
    size: int  # bytes; 0 for a pipe

    @property
    def name(self) -> str:
        if self.path == STANDARD_INPUT:
            return "standard input"
        return f"{self.path}:{self.inner}" if self.inner else self.path


class Piece(NamedTuple):
    """The records that start in a range of a file's bytes."""

    start: int
    stop: int
    start_quoted: bool = False  # an odd number of quotes lie before `start`
    stop_quoted: bool = False


def find_sources(patterns: Sequence[str]) -> list[Source]:
    """The files that paths, folders and globs name: patterns in the order given, each one's files in natural order."""
    if not patterns:
        raise InputError("no input was given")
    sources = [source for pattern in patterns for source in _expand(os.fspath(pattern))]
    seen = set()
    for source in sources:
        if source.format != sources[0].format:
            raise InputError(f"{sources[0].name} and {source.name} differ in format; name files of one format")
        if (identity := (os.path.realpath(source.path), source.inner)) in seen:
            raise InputError(f"{source.name} is given twice")
        if len(sources) > 1 and source.size == 0:
            raise InputError(f"{source.name} is not a file, so it must be the only input")
        seen.add(identity)
    return sources


def default_name(patterns: Sequence[str]) -> str:
    """What to call results of this input: its file's name without the ending, or its shards' folder."""
    if patterns[0] == STANDARD_INPUT:
        return "stdin"
    path = Path(split_name(os.fspath(patterns[0]))[0]).absolute()
    while not path.exists() and glob.escape(path.name) != path.name:
        path = path.parent
    if path.is_dir():
        return path.resolve().name or "input"
    return Path(re.sub(r"(?i)(?<=.)\.(gz|bz2|xz)$", "", path.name)).stem


@contextlib.contextmanager
def reading(name: str, *faults: type[BaseException]) -> Iterator[None]:
    """Blame the file for what goes wrong while a library reads it."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"cannot read {name}: {os.strerror(error.errno) if error.errno else error}") from None
    except faults as error:
        detail = str(error).partition("\n")[0]
        raise InputError(f"{name} is truncated, damaged or in another format: {detail}") from None


def refuse_foreign(name: str, head: bytes, within_text: bool = False) -> None:
    """Name a format that people bring but that is not read. `within_text`: the bytes come from a pipe or packing."""
    for signature, what in _FOREIGN.items():
        if re.match(signature, head):
            raise InputError(f"{name} is {what}")
    if within_text and head.startswith(tuple(_SIGNATURES)):
        raise InputError(f"{name} holds no text, and only text may be packed or piped; give the plain file")


def split_name(pattern: str) -> tuple[str, str]:
    """Part `file.h5:/path` or `book.xlsx:Sheet` at its colon, unless the colon belongs to a file's name."""
    if not os.path.lexists(pattern):
        for colon in re.finditer(":", pattern):
            path = Path(pattern[: colon.start()])
            if _FORMAT_OF.get(path.suffix.lower()) in ("hdf5", "workbook") or os.path.lexists(pattern[: colon.start()]):
                return pattern[: colon.start()], pattern[colon.end() :]
    return pattern, ""


def _expand(pattern: str) -> list[Source]:
    if pattern == STANDARD_INPUT:
        return [Source(pattern, "", "text", 0)]
    name, inner = split_name(pattern)
    with reading(name, OSError):
        if Path(name).is_dir():
            paths = _files_under(Path(name))
            if not paths:
                raise InputError(f"the folder {name} holds no data files")
        elif os.path.lexists(name) or glob.escape(name) == name:
            paths = [name]
        else:
            matches = glob.glob(os.path.expanduser(name), recursive=True)  # noqa: PTH111, PTH207
            paths = [path for path in matches if Path(path).is_file() and not path.endswith(_OUR_OWN)]
            if not paths:
                raise InputError(f"no file matches {name}")
    return [_identify(path, inner) for path in sorted(paths, key=_natural)]


def _files_under(folder: Path) -> list[str]:
    return [
        str(path)
        for path in folder.rglob("*")
        if (path.suffix.lower() in _FORMAT_OF or re.fullmatch(r"part-[-\w]+", path.name))
        and not any(map(_NOT_DATA.match, path.relative_to(folder).parts))
        and not path.name.endswith(_OUR_OWN)
        and not path.is_dir()
    ]


def _natural(path: str) -> tuple[list[str | int], str]:
    """Puts part-2 before part-10, whatever the locale."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"([0-9]+)", path))], path


def _identify(name: str, inner: str) -> Source:
    path = Path(name)
    with reading(name, OSError):
        size = path.stat().st_size
        if not path.is_file():
            return Source(name, inner, "text", 0)
        with path.open("rb") as file:
            head = file.read(512)
    if not head:
        raise InputError(f"{name} is empty")
    signed = [form for signature, form in _SIGNATURES.items() if head.startswith(signature)]
    named = _FORMAT_OF.get(path.suffix.lower(), "text")
    if head.startswith(_ZIP) and path.suffix.lower() in (".zip", ".npz", ".pt", ".pth"):
        raise InputError(f"{name} is an archive; {_UNPACK if path.suffix.lower() == '.zip' else _CONVERT}")
    if not signed and named != "vecs":
        refuse_foreign(name, head)
    form = signed[0] if signed else "text" if named == "workbook" else named  # many an .xls is text with tabs
    if inner and form not in ("hdf5", "workbook"):
        raise InputError(f"{name} is neither HDF5 nor a workbook, so it has no part {inner!r}")
    return Source(name, inner, form, size)
