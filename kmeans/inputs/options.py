"""How input is read and prepared, and the limits on it."""

from dataclasses import dataclass

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.settings import METRICS

MISSING_RULES = ("mean", "drop", "error")
MOST_COLUMNS = 100_000
MOST_LEVELS = 1_000_000
LONGEST_LINE = 4 << 20  # bytes


@dataclass(frozen=True)
class InputOptions:
    """A column is given by its name, by its position from 1, or in a run of positions such as "2-5"."""

    columns: tuple[str, ...] = ()  # by default, all that are numeric and not IDs
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    standardize: bool = False
    weights: str | None = None
    metric: str = "euclidean"
    missing: str = "mean"

    # For text. What is left as None is found from the file.
    separator: str | None = None  # one character; a space stands for any run of blanks
    decimal: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    encoding: str | None = None
    missing_values: tuple[str, ...] = ()  # beside the usual spellings

    def __post_init__(self) -> None:
        if self.missing not in MISSING_RULES:
            raise InputError(f"missing must be one of {', '.join(MISSING_RULES)}, not {self.missing!r}")
        if self.metric not in METRICS:
            raise InputError(f"the metric must be {' or '.join(METRICS)}, not {self.metric!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise InputError(f"the separator must be one ASCII character, 'tab' or 'space', not {self.separator!r}")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, UnicodeError):
                raise InputError(f"there is no text encoding called {self.encoding!r}") from None
