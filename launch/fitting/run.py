"""From a request to peers: directly, or under a supervisor. The leading process holds the job."""

import contextlib
import hashlib
import os
from collections.abc import Iterator

import click

from peermeans.bsp import host, state
from peermeans.bsp.state.job import DONE, FAILED, STOPPED
from peermeans.kmeans.errors import InputError
from peermeans.launch import failures, jobs, launcher, stopping
from peermeans.launch.fitting.paths import check_paths
from peermeans.launch.fitting.request import Request, is_stream
from peermeans.launch.peers import run_peers

_GUESSED_WIDTH, _GUESSED_K = 16, 64


def run(request: Request) -> None:
    launch = launcher.current()
    if launch is not None and launch.rank > 0:
        _run_here(request, None, request.threads)
        return
    input_bytes = sum(source.size for source in check_paths(request))
    if request.dry_run:
        _run_here(request, None, request.threads if launch else _threads(request, input_bytes))
    elif launch is not None:
        with _held_job(request) as job:
            _run_here(request, job, request.threads)
    elif request.ranks:
        _supervise(request, request.ranks)
    else:
        with stopping.listening(at_once=True), _held_job(request) as job:
            _run_here(request, job, _threads(request, input_bytes))


def _run_here(request: Request, job: state.Job | None, threads: int | None) -> None:
    from peermeans.kmeans.kernels.linger import linger  # a supervisor does not need the kernels
    from peermeans.launch.fitting import program
    from peermeans.launch.fitting.tracker import Tracker

    if request.dry_run:
        run_peers(lambda peer: program.show_plan(peer, request), threads)
    elif job is None:
        run_peers(lambda peer: program.fit_and_publish(peer, request, None), threads)
    else:
        with Tracker(job, request.cluster.timeout) as tracker:
            run_peers(
                lambda peer: program.fit_and_publish(peer, request, None if peer.rank else tracker), threads, linger
            )
        with contextlib.suppress(state.StateError):  # the result is written, whatever becomes of its record
            job.update(state=DONE, checkpoint=None)


def _threads(request: Request, input_bytes: int) -> int:
    """The shape is known only when the peers have read the input, so it is guessed from the size."""
    from peermeans.kmeans.plan import useful_threads

    if request.threads:
        os.environ.setdefault("POLARS_MAX_THREADS", str(request.threads))
    if request.threads or not input_bytes:
        return request.threads or host.cores()
    k = _GUESSED_K if request.k is None else request.k[1] or request.k[0]
    return useful_threads(input_bytes // (4 * _GUESSED_WIDTH), _GUESSED_WIDTH, k, host.cores())


def _supervise(request: Request, ranks: int) -> None:
    from peermeans.launch.recovery.supervisor import Supervision, Supervisor

    secret = jobs.secret() if request.cluster.zookeeper else None
    if request.agents and secret is None:
        raise InputError(f"agents obey only those who know the cluster's secret; set {jobs.SECRET_VARIABLE}")
    plan = Supervision(request.arguments, ranks, request.retries, request.agents, request.cluster.timeout, secret)
    with stopping.listening(at_once=False), _held_job(request) as job:
        status = Supervisor(job, plan).run()
    raise click.exceptions.Exit(status)


@contextlib.contextmanager
def _held_job(request: Request) -> Iterator[state.Job]:
    """Take the job's locks, or act for the supervisor that has them. A failure is put into the record."""
    with request.cluster.store() as store:
        if request.supervised:
            job = state.Job(store, *os.environ[launcher.SUPERVISED].split("/"))
        else:
            result = str(request.outputs.result.resolve())
            if is_stream(request.outputs.result):
                result += f" (process {os.getpid()})"  # any number of jobs may write to /dev/null
            name = request.job_name(hashlib.sha256(os.fsencode(result)).hexdigest())
            facts = {"inputs": [text[:200] for text in request.inputs[:20]], "stage": "starting", "stopping": False}
            job = state.Job.begin(store, name, result, 2 * request.cluster.timeout, **facts)
        try:
            yield job
        except state.UnreachableError:
            raise
        except BaseException as error:
            message, status = failures.describe(error)
            with contextlib.suppress(state.StateError, OSError):
                stopped = status in (failures.INTERRUPTED, failures.TERMINATED)
                job.update(state=STOPPED if stopped else FAILED, error=None if stopped else message[:2000])
            raise
