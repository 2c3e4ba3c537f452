"""The checkpoint file: a result file with the model so far, and a group with the state to go on from."""

from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import xxhash

from peermeans.kmeans.progress import Checkpoint
from peermeans.kmeans.results.file import create_file, write_model
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.settings import Settings

VERSION = 1  # raise it when a fit can no longer go on from an earlier release's state
_GROUP = "checkpoint"


class UnusableError(Exception):
    """The message completes "the checkpoint ..."."""


class DamagedError(UnusableError):
    def __str__(self) -> str:
        return "is damaged"


class Origin(NamedTuple):
    """Fingerprints of all that decides a fit's bits."""

    data: str
    settings: str

    @classmethod
    def of(cls, data: str, settings: Settings) -> "Origin":
        chosen = {name: np.asarray(value) for name, value in vars(settings).items() if value is not None}
        return cls(data, _digest(chosen))


def write(path: Path, model: Model, origin: Origin, state: Checkpoint) -> None:
    with create_file(path) as file:
        write_model(file, model)
        group = file.create_group(_GROUP)
        group.attrs.update(version=VERSION, digest=_digest(state), **origin._asdict())
        for name, values in state.items():
            group[name] = values


def read(path: Path) -> tuple[Origin, Checkpoint]:
    try:
        with h5py.File(path, "r", locking=False) as file:  # it is never changed in place
            group = file[_GROUP]
            facts = dict(group.attrs)
            if (version := int(facts["version"])) != VERSION:
                raise UnusableError(f"has format version {version}, and this peermeans resumes from {VERSION}")
            state = {name: np.asarray(stored[()]) for name, stored in group.items()}
            origin, whole = Origin(facts["data"], facts["settings"]), facts["digest"] == _digest(state)
    except (OSError, RuntimeError, LookupError, TypeError, ValueError, MemoryError) as error:
        raise DamagedError from error
    if not whole:
        raise DamagedError
    return origin, state


def _digest(arrays: Checkpoint) -> str:
    digest = xxhash.xxh3_128()
    for name, values in sorted(arrays.items()):
        digest.update(repr((name, values.dtype.str, values.shape)).encode() + values.tobytes())
    return digest.hexdigest()
