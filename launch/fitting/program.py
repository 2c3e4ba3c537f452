"""The `fit` command as a BSP program. Only peer 0 needs to see the outputs, the checkpoint and the job state."""

import contextlib
import functools
import io
import os
import socket
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from peermeans.bsp import Peer, host
from peermeans.kmeans import engine
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs import Dataset, open_dataset
from peermeans.kmeans.inputs.centers import write_centers
from peermeans.kmeans.inputs.exchange import share_json
from peermeans.kmeans.plan import agreed_plan, plan
from peermeans.kmeans.progress import Checkpoint, StoppedError
from peermeans.kmeans.results.file import publish_result
from peermeans.kmeans.results.labeling import write_labels
from peermeans.kmeans.results.model import Model, build_model
from peermeans.kmeans.settings import Resources, Settings
from peermeans.launch import stopping
from peermeans.launch.fitting import tables
from peermeans.launch.fitting.monitor import Follower, Monitor
from peermeans.launch.fitting.paths import replaces_its_start
from peermeans.launch.fitting.request import Request
from peermeans.launch.fitting.start import read_start
from peermeans.launch.fitting.tracker import Tracker
from peermeans.launch.peers import launched_ranks
from peermeans.launch.report import write_plot, write_report
from peermeans.launch.summary import print_summary

# What a process takes before it holds a row. Reading tables brings large libraries.
_PROGRAM_BYTES, _PROGRAM_BYTES_WITH_TABLES = 200 << 20, 350 << 20


class _Opened(NamedTuple):
    dataset: Dataset
    validation: Dataset | None
    settings: Settings
    resources: Resources


def fit_and_publish(peer: Peer, request: Request, tracker: Tracker | None) -> None:
    """Peer 0, and no other, has the tracker."""
    members = share_json(peer, {"rank": peer.rank, "host": socket.gethostname(), "pid": os.getpid()})
    if tracker is not None:
        tracker.tell(members=members, stage="reading")
    with contextlib.ExitStack() as stack:
        try:
            opened = stack.enter_context(_open(peer, request))
        except InputError as error:
            if (here := members[peer.rank]["host"]) == members[0]["host"]:
                raise
            raise InputError(f"on {here}: {error}") from None  # such as a file that only the first host has
        dataset, settings, monitor = opened.dataset, opened.settings, None
        if tracker is not None:
            if not request.quiet:
                print_summary(dataset.summary)
            monitor = stack.enter_context(Monitor(request, tracker, dataset, settings))
        resume = _from_first(peer, monitor.resume() if monitor else None)
        try:
            fitted = engine.fit(peer, dataset, settings, opened.resources, monitor or Follower(), resume)
        except StoppedError as stop:
            sequel = monitor.keep(stop.checkpoint) if monitor else ""
            raise stopping.error(max(share_json(peer, stopping.cause())), sequel) from None
        if monitor is not None:
            monitor.begin_writing()
        totals = None
        if opened.validation is not None:
            totals = engine.evaluate(peer, opened.validation, fitted.clustering.centers, opened.resources)
        model = build_model(peer, dataset, settings, fitted, totals)
        _publish(peer, request, model, dataset, fitted, tracker.confirm if tracker else None)
        if monitor is not None:
            monitor.finish(model)


def show_plan(peer: Peer, request: Request) -> None:
    with _open(peer, request) as (dataset, _, settings, resources):
        peers, budget = request.rank_count or peer.size, resources.memory or 0
        k = settings.last_k or settings.k
        if peers == peer.size:
            layout = agreed_plan(peer, dataset, k, resources)
        else:  # the ranks that --ranks would start
            budget = _usable((request.memory or host.free_memory()) // peers, _program_bytes())
            layout = plan(dataset, k, peers, request.resources(budget))
        if peer.rank == 0:
            print_summary(dataset.summary)
            tables.print_plan(request, dataset, settings, layout, peers, budget)


@contextlib.contextmanager
def _open(peer: Peer, request: Request) -> Iterator[_Opened]:
    """Read all that the job needs, so that no bad input is met after the work."""
    on_ranks, options = launched_ranks() is not None, request.input_options
    budget, sharers = host.memory_per_peer(peer, request.memory), 1 if on_ranks else peer.size
    memory = _usable(budget, _PROGRAM_BYTES // sharers)
    with contextlib.ExitStack() as stack:
        dataset = stack.enter_context(open_dataset(peer, request.inputs, options, memory))
        start = validation = None
        if request.start_file is not None:
            read = None if peer.rank else {"start": read_start(request.start_file, dataset.preparation, options)}
            start = (_from_first(peer, read) or {})["start"]
        if request.validation is not None:
            opening = open_dataset(peer, [request.validation], options, memory // 8, dataset.preparation)
            validation = stack.enter_context(opening)
        engine.check(dataset, settings := request.settings(start))  # before a checkpoint is set aside for this job
        memory = _usable(budget, _program_bytes() // sharers)
        yield _Opened(dataset, validation, settings, request.resources(memory))


def _program_bytes() -> int:
    """Measuring would count the rows that are read or mapped already."""
    return _PROGRAM_BYTES_WITH_TABLES if "polars" in sys.modules else _PROGRAM_BYTES


def _usable(budget: int, program: int) -> int:
    """What a peer's budget leaves for the data."""
    return max(budget - program, budget // 4, 1)


def _from_first(peer: Peer, arrays: Checkpoint | None) -> Checkpoint | None:
    """Peer 0's arrays, as a copy for each peer."""
    packed = io.BytesIO()
    if arrays is not None:
        np.savez(packed, allow_pickle=False, **arrays)
    shared = peer.share(np.frombuffer(packed.getbuffer(), np.uint8))
    return dict(np.load(io.BytesIO(shared.data))) if len(shared) else None


def _publish(
    peer: Peer,
    request: Request,
    model: Model,
    dataset: Dataset,
    fitted: engine.Fitted,
    confirm: Callable[[], object] | None,
) -> None:
    outputs = request.outputs
    result = functools.partial(publish_result, peer, outputs.result, model, dataset, fitted, confirm)
    # The result comes first, as it matters most. But a restart must find the starting centers unchanged.
    if not (last := share_json(peer, peer.rank == 0 and replaces_its_start(request))[0]):
        result()
    elif confirm is not None:
        confirm()
    if outputs.labels:
        write_labels(peer, dataset, model.centers, outputs.labels, labels=fitted.labels)
    if peer.rank == 0:
        if outputs.centers:
            write_centers(outputs.centers, model.centers, model.preparation, model.top_levels)
        if outputs.report:
            write_report(outputs.report, model, dataset.summary.name)
        if outputs.plot:
            write_plot(outputs.plot, model)
    if last:
        result()
