"""A file's name must say what it holds."""

from collections.abc import Sequence
from pathlib import Path

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.files import PathLike, check_writable

LOG = (".csv", ".txt", ".log", "")
TABLE = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet", "")
PAGE = (".html", ".htm")
PLOT = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_output(path: PathLike, endings: Sequence[str]) -> None:
    """Refuse a path that cannot be written, or whose name is that of another kind of file. "" allows no ending."""
    if Path(path).suffix.lower() not in endings:
        *first, last = filter(None, endings)
        raise InputError(f"cannot write {path}: its name must end in {', '.join(first)} or {last}")
    check_writable(path)
