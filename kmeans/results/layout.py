"""What stands where in a result file. docs/result-format.md says the same for people."""

import dataclasses
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from peermeans.kmeans.array_files import fill_data_set
from peermeans.kmeans.arrays import Ints, Records
from peermeans.kmeans.clustering import K_SCORES, PEER, RESTART, Clustering, KChoice
from peermeans.kmeans.inputs import Preparation
from peermeans.kmeans.progress import PHASES, STEP
from peermeans.kmeans.results.model import Model
from peermeans.kmeans.results.picture import Picture
from peermeans.kmeans.settings import Settings

if TYPE_CHECKING:
    from peermeans.kmeans.engine import Totals

FORMAT, VERSION = "peermeans result", 1

_GIVEN = "given"  # the attribute `init`, when the starting centers are in /start
_LABELS_PER_CHUNK = 1 << 16


def write_model(file: h5py.File, model: Model) -> None:
    """Write all but the labels into an empty file."""
    file.attrs.update(format=FORMAT, format_version=VERSION, k=len(model.centers))
    _write_settings(file, model.settings)
    model.preparation.save(file.create_group("preparation"))
    file["preparation"].attrs["crc32"] = _checksum(model.preparation)
    _put(file, "columns", np.array(model.preparation.columns, h5py.string_dtype()))
    _put(file, "centers", model.preparation.to_input_units(model.centers))
    if model.preparation.scales is None and not model.preparation.categories:
        file["prepared_centers"] = file["centers"]  # a second name, not a copy
    else:
        _put(file, "prepared_centers", model.centers)
    if model.clustering is not None:
        _write_clustering(file, model.clustering)
        file.attrs["between_ss"] = model.between_ss
    if model.validation is not None:
        _write_validation(file.create_group("validation"), model.validation)
    if names := model.top_level_names():
        _put(file, "top_levels/columns", np.array(list(names), h5py.string_dtype()))
        _put(file, "top_levels/names", np.array(list(names.values()), h5py.string_dtype()).T)
        _put(file, "top_levels/numbers", np.asarray(model.top_levels))
    if model.picture is not None:
        for field in dataclasses.fields(Picture):
            _put(file, f"picture/{field.name}", getattr(model.picture, field.name))


def write_labels(file: h5py.File, count: int, blocks: Iterable[Ints]) -> None:
    """Write the labels of all input rows, which arrive in order."""
    chunks = -(-count // _LABELS_PER_CHUNK)
    labels = file.create_dataset("labels", (count,), np.int32, chunks=(-(-count // chunks),), fletcher32=True)
    fill_data_set(labels, blocks)


def read_model(file: h5py.File, details: bool) -> Model:
    """Read what `write_model` wrote. Damage shows as one of the errors that h5py and NumPy raise."""
    preparation = Preparation.load(file["preparation"])
    if file["preparation"].attrs["crc32"] != _checksum(preparation):
        raise ValueError("/preparation does not match its checksum")
    k = int(file.attrs["k"])
    centers = _get(file, "prepared_centers", np.float64, k, preparation.width)
    if not k or not np.isfinite(centers).all():
        raise ValueError("its centers are not all numbers")
    model = Model(centers, preparation, _read_settings(file, preparation.width))
    if not details:
        return model
    return dataclasses.replace(
        model,
        clustering=_read_clustering(file, model) if "wcss" in file.attrs else None,
        validation=_read_validation(file, k) if "validation" in file else None,
        top_levels=_read_top_levels(file, model) if "top_levels" in file else None,
        picture=_read_picture(file, model) if "picture" in file else None,
    )


def read_labels(file: h5py.File) -> Ints | None:
    return _get(file, "labels", np.int32, None) if "labels" in file else None


def _checksum(made: Preparation) -> int:
    """HDF5 has none for text, and a changed level or mean would give wrong labels without a word."""
    texts = [*made.columns, made.weights or "", *(text for c in made.categories for text in (c.name, *c.levels))]
    texts += made.missing_values
    numbers = [
        made.positions,
        made.means,
        () if made.scales is None else made.scales,
        *(c.fill for c in made.categories),
    ]
    return zlib.crc32("\0".join(texts).encode() + np.concatenate(numbers).astype("<f8").tobytes())


def _write_settings(file: h5py.File, settings: Settings) -> None:
    file.attrs.update(
        init=str(settings.init) if isinstance(settings.init, str) else _GIVEN,
        max_iter=int(settings.max_iter),
        tol=float(settings.tol),
        min_improvement=float(settings.min_improvement),
        seed=int(settings.seed),
        restarts=int(settings.restarts),
        metric=str(settings.metric),
    )
    if settings.last_k is not None:
        file.attrs.update(first_k=int(settings.k), last_k=int(settings.last_k))
    if not isinstance(settings.init, str):
        _put(file, "start", settings.init)


def _read_settings(file: h5py.File, width: int) -> Settings:
    stored = file.attrs
    k = int(stored["first_k" if "first_k" in stored else "k"])
    return Settings(
        k,
        init=_get(file, "start", np.float64, k, width) if stored["init"] == _GIVEN else str(stored["init"]),
        max_iter=int(stored["max_iter"]),
        tol=float(stored["tol"]),
        min_improvement=float(stored["min_improvement"]),
        seed=int(stored["seed"]),
        restarts=int(stored["restarts"]),
        metric=str(stored["metric"]),
        last_k=int(stored["last_k"]) if "last_k" in stored else None,
    )


def _write_clustering(file: h5py.File, found: Clustering) -> None:
    file.attrs.update(
        wcss=found.wcss,
        mse=found.wcss / found.cluster_weights.sum(),
        total_ss=found.total_ss,
        iterations=found.iterations,
        stop_reason=found.stop_reason,
        ranks=len(found.peers),
    )
    for name in ("sizes", "cluster_weights", "cluster_wcss", "owner"):
        _put(file, name, getattr(found, name))
    _put_table(file, "history", found.history)
    file["history/phase"].attrs["names"] = np.array(PHASES, h5py.string_dtype())
    if found.size_history is not None:
        _put(file, "history/sizes", found.size_history)
    _put_table(file, "peers", found.peers)
    _put_table(file, "restarts", found.restarts)
    if found.k_choice is not None:
        _put_table(file, "k_scores", found.k_choice.scores)
        file["k_scores"].attrs.update(rule=found.k_choice.rule, clear=int(found.k_choice.clear))


def _read_clustering(file: h5py.File, model: Model) -> Clustering:
    k, history, k_choice = len(model.centers), _get_table(file, "history", STEP), None
    if not np.isin(history["phase"], range(len(PHASES))).all():
        raise ValueError("/history/phase names an unknown phase")
    if "k_scores" in file:
        verdict = file["k_scores"].attrs
        k_choice = KChoice(_get_table(file, "k_scores", K_SCORES), str(verdict["rule"]), bool(verdict["clear"]))
    return Clustering(
        centers=model.centers,
        sizes=_get(file, "sizes", np.int64, k),
        cluster_weights=_get(file, "cluster_weights", np.float64, k),
        cluster_wcss=_get(file, "cluster_wcss", np.float64, k),
        wcss=float(file.attrs["wcss"]),
        total_ss=float(file.attrs["total_ss"]),
        owner=_get(file, "owner", np.int32, k),
        iterations=int(file.attrs["iterations"]),
        stop_reason=str(file.attrs["stop_reason"]),
        history=history,
        size_history=_get(file, "history/sizes", np.int64, len(history), None) if "history/sizes" in file else None,
        peers=_get_table(file, "peers", PEER),
        restarts=_get_table(file, "restarts", RESTART),
        k_choice=k_choice,
    )


def _write_validation(group: h5py.Group, totals: "Totals") -> None:
    wcss = totals.wcss.sum()
    group.attrs.update(rows=totals.sizes.sum(), wcss=wcss, mse=wcss / totals.weights.sum())
    _put(group, "sizes", totals.sizes)
    _put(group, "cluster_weights", totals.weights)
    _put(group, "cluster_wcss", totals.wcss)


def _read_validation(file: h5py.File, k: int) -> "Totals":
    from peermeans.kmeans.engine import Totals  # loads Numba, so only for a file that needs it

    return Totals(
        sizes=_get(file, "validation/sizes", np.int64, k),
        weights=_get(file, "validation/cluster_weights", np.float64, k),
        wcss=_get(file, "validation/cluster_wcss", np.float64, k),
    )


def _read_top_levels(file: h5py.File, model: Model) -> Ints:
    counts = [len(category.levels) for category in model.preparation.categories]
    numbers = _get(file, "top_levels/numbers", np.int32, len(model.centers), len(counts))
    if (numbers >= counts).any():
        raise ValueError("/top_levels/numbers names an unknown level")
    return numbers


def _read_picture(file: h5py.File, model: Model) -> Picture:
    k, width = model.centers.shape
    points = _get(file, "picture/points", np.int32, None, 3)
    if ((points[:, 2] < 0) | (points[:, 2] >= k)).any():
        raise ValueError("/picture/points names an unknown cluster")
    return Picture(
        origin=_get(file, "picture/origin", np.float64, width),
        axes=_get(file, "picture/axes", np.float64, 2, width),
        cell=_get(file, "picture/cell", np.float64, 2),
        points=points,
        scatter=_get(file, "picture/scatter", np.float64, width),
    )


def _put(group: h5py.Group, name: str, values: ArrayLike) -> None:
    """Numbers get a checksum, so that a damaged file is not taken for another result."""
    array = np.asarray(values)
    group.create_dataset(name, data=array, fletcher32=bool(array.size) and not array.dtype.hasobject)


def _get(file: h5py.File, name: str, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
    """A data set of the given shape, in which None stands for any length."""
    if name not in file:
        raise ValueError(f"/{name} is missing")
    stored = file[name]
    if len(stored.shape) != len(shape) or any(n not in (None, m) for n, m in zip(shape, stored.shape, strict=True)):
        raise ValueError(f"/{name} has the shape {stored.shape}, which does not fit the rest")
    return np.asarray(stored[()], dtype)


def _put_table(file: h5py.File, name: str, records: Records) -> None:
    """A group with one data set for each field, which other languages read more easily than a compound type."""
    for field in records.dtype.names or ():
        _put(file, f"{name}/{field}", records[field])


def _get_table(file: h5py.File, name: str, dtype: np.dtype[Any]) -> Records:
    first, *others = dtype.names or ()
    column = _get(file, f"{name}/{first}", dtype[first], None)
    records = np.empty(len(column), dtype)
    records[first] = column
    for field in others:
        records[field] = _get(file, f"{name}/{field}", dtype[field], len(records))
    return records
