"""`KMeans.fit`: the choice of peers, and their program."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from peermeans.bsp import Peer, Threads, Transport, run
from peermeans.bsp.host import memory_per_peer
from peermeans.kmeans import engine
from peermeans.kmeans.arrays import Doubles, Ints, Longs
from peermeans.kmeans.buffers import frozen
from peermeans.kmeans.clustering import RESTART
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.estimator.data import Data, PlainRows
from peermeans.kmeans.inputs import Dataset, InputOptions, Preparation
from peermeans.kmeans.inputs.columns import distinct_names
from peermeans.kmeans.inputs.exchange import even_parts, share_json
from peermeans.kmeans.kernels.linger import linger
from peermeans.kmeans.plan import useful_threads
from peermeans.kmeans.progress import Checkpoint, Step, Watcher
from peermeans.kmeans.results.model import Model, build_model
from peermeans.kmeans.results.picture import take_picture
from peermeans.kmeans.settings import Resources, Settings

AS_THEY_ARE = InputOptions(missing="error")

_ALWAYS_FITS = 1 << 23  # cells; for so few, asking the host for its free memory would take longer than it is worth


@dataclass(frozen=True)
class Request:
    """The estimator's parameters, checked."""

    settings: Settings  # but for `start`
    start: Any  # centers in the input's units, a function that gives them, or None
    draws: Callable[[], np.random.RandomState]  # for that function
    options: InputOptions
    threads: int
    memory: int | None
    verbose: bool
    partial: bool  # each peer is an MPI rank with rows of its own


class Outcome(NamedTuple):
    model: Model
    labels: Ints  # of this peer's share of the input rows
    single: bool  # all rows are float32
    left_out: list[str]  # columns that take no part, though no parameter says so


def fit(ask: Callable[[], Request], X: Any, weights: Any, comm: Any) -> tuple[Outcome, Data]:
    """On threads, or on the ranks of `comm`. What may fail on one rank runs inside a program, so all hear of it."""

    def check(peer: Peer | None = None) -> tuple[Request, Data]:
        request = ask()
        by_column = bool(request.options.columns or request.options.ignore or request.options.categorical)
        data = Data.of(X, weights, by_column, may_be_empty=request.partial)
        data.check_density()
        return request, data if peer is None else data.as_wide_as_the_others(peer)

    transport: Transport
    if comm is None:
        request, data = check()
        most = request.settings.last_k or request.settings.k
        transport = Threads(useful_threads(*data.shape, most, request.threads), linger)
    else:
        transport = ranks_of(comm)
        request, data = run(check, transport)[0]
    try:
        first, *others = run(lambda peer: _program(peer, data, request), transport)
    except InputError as vague:
        try:
            run(lambda peer: _name_bad_cell(peer, data, request), transport)
        except InputError as named:
            raise named from None
        raise vague
    if others:
        first = first._replace(labels=np.concatenate([outcome.labels for outcome in (first, *others)]))
    return first, data


def ranks_of(comm: Any) -> Transport:
    if not hasattr(comm, "Alltoall"):
        raise InputError(f"comm must be an mpi4py communicator, such as MPI.COMM_WORLD, not {comm!r}")
    from peermeans.bsp.mpi import Ranks

    return Ranks(comm)


def _program(peer: Peer, data: Data, request: Request) -> Outcome:
    plain, single = request.options == AS_THEY_ARE and data.numbers is not None, data.single
    if request.partial:
        request, plain, single = _agree(peer, request, plain, single or not data.shape[0])
    if plain:
        rows = PlainRows(data)
        if request.partial:
            rows.join(peer)
        own = even_parts(rows.count, peer.size)[peer.rank] if rows.held is None else rows.held
        settings, fitted = _fit(peer, rows, data, request)
        labels, centers = fitted.labels(own.start, own.stop), fitted.clustering.centers
        picture = take_picture(peer, rows, centers, labels if request.partial or peer.size == 1 else None)
        return Outcome(
            Model(centers, rows.preparation, settings, fitted.clustering, picture=picture), labels, single, []
        )
    with data.prepared(peer, request.options, request.partial) as dataset:
        settings, fitted = _fit(peer, dataset, data, request)
        labels = dataset.input_labels(fitted.labels, dataset.own_input.start, dataset.own_input.stop)
        left_out = [] if request.options.columns else _left_out(dataset, request.options)
        return Outcome(build_model(peer, dataset, settings, fitted), labels, single, left_out)


def _left_out(dataset: Dataset, options: InputOptions) -> list[str]:
    ignored = set(dataset.schema.resolve(options.ignore))
    return [column.name for at, column in enumerate(dataset.summary.columns) if not column.used and at not in ignored]


def _name_bad_cell(peer: Peer, data: Data, request: Request) -> None:
    """The engine only notices that a cell is unusable. The readers raise an error that says which."""
    if request.options == AS_THEY_ARE:
        with data.prepared(peer, request.options, request.partial):
            pass


def _agree(peer: Peer, request: Request, plain: bool, single: bool) -> tuple[Request, bool, bool]:
    """Ranks must take the same steps. The seed and the start are one rank's, as the others' may be drawn apart."""
    own = dataclasses.asdict(request.settings) | dataclasses.asdict(request.options)
    own["start"] = "none" if request.start is None else "function" if callable(request.start) else "centers"
    told = share_json(peer, own | {"plain": plain, "single": single})
    for name in own:
        if name != "seed" and any(other[name] != told[0][name] for other in told):
            raise InputError(f"the ranks differ in the setting {name}; all must pass the same parameters")
    agreed = dataclasses.replace(request, settings=dataclasses.replace(request.settings, seed=told[0]["seed"]))
    return agreed, all(other["plain"] for other in told), all(other["single"] for other in told)


def _fit(peer: Peer, rows: PlainRows | Dataset, data: Data, request: Request) -> tuple[Settings, engine.Fitted]:
    settings = request.settings
    if rows.count < (most := settings.last_k or settings.k):
        raise InputError(f"n_samples={rows.count} should be >= n_clusters={most}.")
    unlimited = not peer.sync(more=request.memory is not None or rows.count * rows.width > _ALWAYS_FITS)
    memory = None if unlimited else memory_per_peer(peer, request.memory)
    watcher = _Printer() if request.verbose and peer.rank == 0 else Watcher()
    resources = Resources(travel=None if request.partial else False, memory=memory)
    attempt = functools.partial(engine.fit, peer, rows, resources=resources, watcher=watcher)
    if request.start is None:
        return settings, attempt(settings)

    best, restarts = None, np.zeros(settings.restarts, RESTART)
    draws = request.draws() if callable(request.start) else None
    chooses = peer.rank == 0 if rows.held is None else 0 in rows.held  # the first peer that has rows
    for restart in range(settings.restarts):
        start = _start(rows.preparation, data, request, draws) if chooses else np.empty((0, rows.width))
        given = dataclasses.replace(settings, init=peer.share(start).copy(), restarts=1)
        fitted = attempt(given)
        restarts[restart] = settings.seed, fitted.clustering.wcss
        if best is None or fitted.clustering.wcss < best[1].clustering.wcss:
            best = given, fitted
    assert best is not None
    return best[0], best[1]._replace(clustering=dataclasses.replace(best[1].clustering, restarts=restarts))


def _start(preparation: Preparation, data: Data, request: Request, draws: np.random.RandomState | None) -> Doubles:
    start, k = request.start, request.settings.k
    if callable(start):
        rows = frozen(data.numbers) if isinstance(data.numbers, np.ndarray) else data.numbers
        start = start(data.frame if rows is None else rows, k, random_state=draws)
    if hasattr(start, "columns") and data.names is not None:  # like X itself, a frame is read by name
        order = dict(zip(distinct_names([str(name) for name in start.columns]), start.columns, strict=True))
        if order.keys() >= set(preparation.columns):
            start = start[[order[name] for name in preparation.columns]]
    if not (type(start) is np.ndarray and start.ndim == 2 and start.dtype.kind == "f"):
        start = check_array(start, accept_sparse=True, dtype=np.float64, input_name="init")
        with contextlib.suppress(AttributeError):
            start = start.toarray()
    if len(start) != k:
        raise InputError(f"The shape of the initial centers {start.shape} does not match the number of clusters {k}.")
    if start.shape[1] != len(preparation.columns):
        raise InputError(
            f"The shape of the initial centers {start.shape} does not match "
            f"the number of features of the data {len(preparation.columns)}."
        )
    return preparation.from_input_units(start)


class _Printer(Watcher):
    """In scikit-learn's words, as people's scripts read them."""

    def __init__(self) -> None:
        self._restart = -1

    def note(self, message: str) -> None:
        print(message)

    def step(self, step: Step, centers: Doubles, sizes: Longs, checkpoint: Callable[[], Checkpoint]) -> None:
        if step.restart != self._restart or step.iteration == 0:
            self._restart = step.restart
            print("Initialization complete")
        print(f"Iteration {step.iteration}, inertia {step.wcss}.")
