"""Checking, before any work, that every output can be written and harms no other file."""

import os
from pathlib import Path

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.files import check_writable
from peermeans.kmeans.inputs.sources import Source, find_sources
from peermeans.kmeans.results.file import check_result_path, is_result
from peermeans.kmeans.results.labeling import check_labels_path
from peermeans.kmeans.settings import STARTS
from peermeans.launch.endings import LOG, PAGE, PLOT, TABLE, check_output
from peermeans.launch.fitting.request import Request, is_stream


def check_paths(request: Request) -> list[Source]:
    """Returns the input's files."""
    outputs, sources = request.outputs, find_sources(request.inputs)
    others = find_sources([request.validation]) if request.validation else []
    start = _start_sources(request.start_file) if request.start_file else []
    if request.ranks and (pipes := [source.name for source in sources + others + start if not source.size]):
        raise InputError(f"--ranks must read {pipes[0]} again after a failure; save it as a file first")

    read = {_identity(source.path): source.name for source in sources + others + start}
    written: dict[object, str] = {}
    named = {f"--{name}": path for name, path in outputs._asdict().items() if name != "result"}
    for role, path in {"the result": outputs.result, "the checkpoint": outputs.checkpoint, **named}.items():
        if path is None or is_stream(path) or (role == "--labels" and path == Path("-")):
            continue
        if path == Path("-"):
            raise InputError(f"{role} needs a file's name; for standard output, that is /dev/stdout")
        identity = _identity(path)
        if identity in read and not (role == "the result" and replaces_its_start(request)):
            raise InputError(f"{role} would be written over the input {read[identity]}; name another file")
        if identity in written:
            raise InputError(f"{written[identity]} and {role} are both {path}; name another file for one of them")
        written[identity] = role
        check_writable(path)
        if role in named and path.is_file() and is_result(path):
            raise InputError(f"{role} would be written over the result {path}; name another file")

    check_result_path(outputs.result)
    if outputs.labels:
        check_labels_path(outputs.labels, request.inputs)
    for path, endings in ((outputs.log, LOG), (outputs.centers, TABLE), (outputs.report, PAGE), (outputs.plot, PLOT)):
        if path is not None:
            check_output(path, endings)
    return sources


def replaces_its_start(request: Request) -> bool:
    """Going on from an earlier result, in its place."""
    result = request.outputs.result
    return request.start_file is not None and _identity(request.start_file) == _identity(result) and is_result(result)


def _start_sources(name: str) -> list[Source]:
    try:
        return find_sources([name])
    except InputError as error:
        raise InputError(f"--init is {', '.join(STARTS)} or a file of centers, and {error}") from None


def _identity(path: str | Path) -> object:
    """The same for all names of a file."""
    try:
        found = Path(path).stat()
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino
