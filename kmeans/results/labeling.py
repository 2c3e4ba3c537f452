"""Tables of labels: each input row's nearest clusters, and its distances to them."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.array_files import fill_data_set, write_npy
from peermeans.kmeans.arrays import Doubles, Records
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.files import PathLike, atomic_write, check_writable
from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.columns import distinct_names
from peermeans.kmeans.inputs.dataset import Dataset, Labels
from peermeans.kmeans.inputs.exchange import gather_rows, in_step
from peermeans.kmeans.inputs.matrix import Spool, blocks
from peermeans.kmeans.inputs.sources import find_sources

if TYPE_CHECKING:
    import polars as pl

STANDARD_OUTPUT = "-"
_ARRAYS = (".npy", ".h5", ".hdf5")
_TYPED_TABLES = (".parquet", ".xlsx")
_TEXT = (".csv", ".tsv", ".txt", ".gz", "")
_MARK = "peermeans_labels"  # an attribute of the HDF5 files that may be replaced


def check_labels_path(path: PathLike, sources: Sequence[str], others: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before the work, a path that cannot be written or that is an input or another file of the job."""
    if os.fspath(path) == STANDARD_OUTPUT:
        return
    target = Path(path)
    if target.suffix.lower() not in _ARRAYS + _TYPED_TABLES + _TEXT:
        raise InputError(f"cannot write {path}: labels go to .csv, .tsv, .csv.gz, .xlsx, .parquet, .npy or .h5")
    inputs = ["/dev/stdin" if file.path == "-" else file.path for file in find_sources(sources)]
    for other in map(Path, [*inputs, *filter(None, others)]):
        if target.resolve() == other.resolve() or (target.is_file() and other.exists() and target.samefile(other)):
            raise InputError(f"cannot write the labels to {path}: the job uses that file. Name another.")
    check_writable(path)
    if target.is_file() and target.stat().st_size:
        import h5py

        if h5py.is_hdf5(target):
            with h5py.File(target, "r", locking=False) as file:
                if _MARK not in file.attrs:
                    raise InputError(f"cannot write the labels to {path}: it holds other data. Name another file.")


def write_labels(
    peer: Peer,
    dataset: Dataset,
    centers: Doubles,
    path: PathLike,
    labels: Labels | None = None,
    top: int = 1,
    with_rows: bool = True,
) -> None:
    """Each peer labels its own rows, and peer 0 writes the file. Collective.

    `labels` spares the search if a fit has just found them. `with_rows` puts the input's columns first, in a table.
    """
    suffix = Path(path).suffix.lower()
    found = gather_rows(peer, _assign(peer, dataset, centers, labels, top, with_distances=suffix != ".npy"))
    if peer.rank == 0 and suffix in _ARRAYS:
        with atomic_write(path) as draft:
            (_write_npy if suffix == ".npy" else _write_hdf5)(draft, found)
    elif peer.rank == 0:
        from peermeans.kmeans.inputs import writers

        if suffix == ".xlsx":
            writers.check_sheet_size(found.count, 2 * top)
        batches = _beside_rows(dataset, found, typed=suffix in _TYPED_TABLES) if with_rows else _alone(found)
        if os.fspath(path) == STANDARD_OUTPUT:
            sys.stdout.flush()
            writers.write_text(sys.stdout.buffer, batches)
            sys.stdout.buffer.flush()
        else:
            with atomic_write(path) as draft:
                writers.write_table(draft, batches)
    peer.sync()


def _assign(
    peer: Peer, dataset: Dataset, centers: Doubles, labels: Labels | None, top: int, with_distances: bool
) -> Spool:
    """One record for each of this peer's input rows. A dropped row has cluster -1 and no distance."""
    from peermeans.kmeans.nearest import Nearest

    shape = (top,) if top > 1 else ()
    found = Spool(1, [("cluster", "<i4", shape), *[("distance", "<f8", shape)] * with_distances])
    nearest, own = Nearest(centers), dataset.own_input
    # Every peer takes as many turns, the last ones perhaps with no rows, as asking for labels is collective.
    longest = int(peer.share(np.array([len(own)])).max())
    for low, high in in_step(peer, blocks(range(longest), max(dataset.width, 2 * top)), every=16):
        start, stop = min(own.start + low, own.stop), min(own.start + high, own.stop)
        rows = dataset.kept.among(range(start, stop))
        values, records = dataset.read(rows.start, rows.stop).values, np.empty(len(rows), found.dtype)
        known = labels(rows.start, rows.stop) if labels else None
        if len(rows):
            if top > 1:
                records["cluster"], squares = nearest.several(values, top)
            else:
                records["cluster"] = known = nearest.labels(values) if known is None else known
                squares = nearest.squared_distances(values, known) if with_distances else np.empty(0)
            if with_distances:  # between vectors of length 1, half the squared distance is 1 minus the cosine
                records["distance"] = squares / 2 if dataset.preparation.metric == "cosine" else np.sqrt(squares)
        found.append(dataset.spread(records, start, stop, dropped=(-1, np.nan)[: 1 + with_distances])[:, None])
    return found


def _records(found: Spool) -> Iterator[Records]:
    return (found.read(start, stop)[:, 0] for start, stop in blocks(range(found.count), found.dtype.itemsize))


def _write_npy(path: Path, found: Spool) -> None:
    shape = (found.count, *found.dtype["cluster"].shape)
    write_npy(path, shape, "<i4", (records["cluster"] for records in _records(found)))


def _write_hdf5(path: Path, found: Spool) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs[_MARK] = 1
        for name, field in (("labels", "cluster"), ("distances", "distance")):
            array = file.create_dataset(name, (found.count, *found.dtype[field].shape), found.dtype[field].base)
            fill_data_set(array, (records[field] for records in _records(found)))


def _columns(records: Records, taken: Sequence[str] = ()) -> "list[pl.Series]":
    """cluster, distance, cluster_2, distance_2 and so on; new_cluster and so on if the input has such names."""
    import polars as pl

    clusters, distances = (records[field].reshape(len(records), -1).T for field in ("cluster", "distance"))
    arrays = [array for pair in zip(clusters, distances, strict=True) for array in pair]
    names = distinct_names(["cluster", "distance"] * len(clusters))
    while not set(names).isdisjoint(taken):
        names = [f"new_{name}" for name in names]
    return [pl.Series(name, np.ascontiguousarray(a), nan_to_null=True) for name, a in zip(names, arrays, strict=True)]


def _alone(found: Spool) -> Iterator[Batch]:
    import polars as pl

    return (Batch(pl.DataFrame(_columns(records))) for records in _records(found))


def _beside_rows(dataset: Dataset, found: Spool, typed: bool) -> Iterator[Batch]:
    """The input is read once more, so that its cells come back as they were written; or `typed`, as numbers."""
    from peermeans.kmeans.inputs.conversion import with_numbers

    numeric = [dataset.schema.columns[index] for index in dataset.selection.numbers + dataset.selection.weights]
    stop = 0
    for batch in dataset.origin.batches():
        start, stop = stop, stop + batch.frame.height
        if start < stop <= found.count:
            frame = with_numbers(batch, numeric) if typed else batch.frame
            labels = _columns(found.read(start, stop)[:, 0], frame.columns)
            yield Batch(frame.hstack(labels), batch.spelling, frozenset(column.name for column in numeric))
    if stop != found.count:
        raise InputError(f"{dataset.schema.name} changed while it was being read")
