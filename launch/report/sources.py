"""Finding the run that a name on the command line stands for."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike

from peermeans.bsp import Peer, Threads, run, state
from peermeans.kmeans.arrays import Records
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs import InputOptions, Preparation, open_dataset
from peermeans.kmeans.progress import STEP, Step
from peermeans.kmeans.results.file import load_model
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.settings import Settings
from peermeans.launch import jobs
from peermeans.launch.fitting import checkpoint
from peermeans.launch.report.runs import Run

_LOG_COLUMNS = ("iteration", "wcss", "mse", "moved", "seconds")


def find_run(name: str, cluster: jobs.Cluster) -> Run:
    """A file comes before a job of the same name."""
    path = Path(name)
    if not path.exists():
        with cluster.store() as store:
            try:
                record = jobs.find(store, name)
            except InputError:
                raise InputError(f"there is no file or job {name}; 'peermeans status' lists the jobs") from None
        return _of_job(record)
    if path.is_dir() or path.suffix.lower() in (".h5", ".hdf5", ".checkpoint") or h5py.is_hdf5(path):
        return _of_file(path.name, path)
    return Run(path.name, run(lambda peer: _read_log(peer, name), Threads(1))[0])


def _of_file(name: str, path: Path) -> Run:
    found = Run.of_model(name, load_model(path))
    if not found.notice:
        return found
    with contextlib.suppress(checkpoint.UnusableError, KeyError):  # then its centers are all there is to show
        stored = checkpoint.read(path)[1]
        return dataclasses.replace(
            found, history=_history({field: stored[f"history.{field}"] for field in Step._fields})
        )
    return found


def _of_job(record: state.Record) -> Run:
    name, standing = record["name"], record["state"]
    if standing == "done" and Path(record["result"]).is_file():
        return _of_file(name, Path(record["result"]))
    stage = f" ({record['stage']})" if standing == "running" and record.get("stage") else ""
    moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record["updated"]))
    notice = f"The job is {standing}{stage}. This is its state at {moment}."
    if record["error"]:
        notice += f" Its first error: {record['error']}"
    lines, sizes = record.get("log") or [], (record.get("progress") or {}).get("sizes")
    history = _history({field: [line[field] for line in lines] for field in Step._fields})
    return Run(name, history, _model_so_far(record), notice, None if sizes is None else np.array(sizes, np.int64))


def _model_so_far(record: state.Record) -> Model | None:
    """Small centers stand in the record; large ones only in the checkpoint, if this host can see it."""
    progress = record.get("progress") or {}
    if progress.get("centers") and progress["columns"]:
        centers, columns = np.array(progress["centers"], np.float64), tuple(progress["columns"])
        preparation = dataclasses.replace(Preparation.plain(len(columns)), columns=columns)
        return Model(centers, preparation, Settings(len(centers)))
    with contextlib.suppress(InputError):
        return load_model(record["checkpoint"], details=False) if record.get("checkpoint") else None
    return None


def _read_log(peer: Peer, name: str) -> Records:
    with open_dataset(peer, [name], InputOptions(missing="error")) as table:
        columns = dict(zip(table.preparation.columns, table.read(0, table.count).values.T, strict=True))
    if absent := [column for column in _LOG_COLUMNS if column not in columns]:
        raise InputError(
            f"{name} is neither a result nor a WCSS log: it has no column {absent[0]!r}. "
            "Give a file that `peermeans fit` wrote with -o or --log."
        )
    return _history({field: columns[field] for field in Step._fields if field in columns and field != "phase"})


def _history(columns: Mapping[str, ArrayLike]) -> Records:
    history = np.zeros(np.size(columns["wcss"]), STEP)
    for field, values in columns.items():
        history[field] = values
    return history
