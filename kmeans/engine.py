"""A whole fit, as one BSP program."""

import time
from typing import NamedTuple

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles, Longs
from peermeans.kmeans.clustering import PEER, Clustering
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.job import Job
from peermeans.kmeans.journal import Journal
from peermeans.kmeans.labels import Labels
from peermeans.kmeans.limits import MOST_PREPARED_COLUMNS
from peermeans.kmeans.lloyd import total_squares
from peermeans.kmeans.progress import Checkpoint, Watcher
from peermeans.kmeans.rows import Rows
from peermeans.kmeans.search import Search
from peermeans.kmeans.settings import Resources, Settings

_DEFAULT_RESOURCES, _SILENT = Resources(), Watcher()


class Fitted(NamedTuple):
    clustering: Clustering
    labels: Labels  # collective: labels(start, stop)


class Totals(NamedTuple):
    """By cluster."""

    sizes: Longs
    weights: Doubles
    wcss: Doubles


def fit(
    peer: Peer,
    rows: Rows,
    settings: Settings,
    resources: Resources = _DEFAULT_RESOURCES,
    watcher: Watcher = _SILENT,
    resume: Checkpoint | None = None,
) -> Fitted:
    """Collective. `resume` must come from the same rows and settings; the peers may differ."""
    last_k, given = settings.last_k or settings.k, None if isinstance(settings.init, str) else settings.init
    check(rows, settings)
    began, waited, sent = time.perf_counter(), peer.seconds_waiting, peer.bytes_sent
    journal = Journal(peer, watcher, last_k, resume)
    job = Job(peer, rows, last_k, resources, given, spherical=settings.metric == "cosine")
    found = Search(job, journal, settings).run()
    squares, means = job.loop.squares(), job.loop.ledger.means
    if empty := int((means.weights == 0).sum()):
        k = len(means.weights)
        cause = f"there are only {k - empty:,} distinct rows" if k - empty > 1 else "all rows are equal"
        cause = cause if squares.wcss == 0 else "the run stopped early"
        watcher.note(f"{cause}, so {empty:,} of the {k:,} clusters {'is' if empty == 1 else 'are'} empty")
    waited = peer.seconds_waiting - waited
    own = job.store.count, squares.here, peer.bytes_sent - sent, time.perf_counter() - began - waited, waited
    clustering = Clustering(
        centers=found.solution.centers,
        sizes=means.sizes,
        cluster_weights=means.weights,
        cluster_wcss=squares.by_cluster,
        wcss=squares.wcss,
        total_ss=total_squares(job.loop, journal),
        owner=job.loop.placement.owner,
        iterations=found.solution.iterations,
        stop_reason=found.solution.stop_reason,
        history=journal.history(),
        size_history=journal.size_history(),
        peers=peer.share(np.array([own], PEER)).copy(),
        restarts=found.restarts,
        k_choice=found.k_choice,
    )
    return Fitted(clustering, Labels(peer, job.store, in_order=job.post is None))


def evaluate(peer: Peer, rows: Rows, centers: Doubles, resources: Resources = _DEFAULT_RESOURCES) -> Totals:
    """Collective: how these rows fall into the clusters of fixed centers."""
    _check_width(rows, centers)
    job = Job(peer, rows, len(centers), Resources(memory=resources.memory), centers, spherical=False)
    loop = job.assign_to(np.array(centers, np.float64, order="C"))
    return Totals(loop.ledger.means.sizes, loop.ledger.means.weights, loop.squares().by_cluster)


def check(rows: Rows, settings: Settings) -> None:
    """Refuse settings that do not suit these rows."""
    if (k := settings.last_k or settings.k) > rows.count:
        raise InputError(f"k is {k:,}, but there are only {rows.count:,} rows; ask for fewer clusters")
    _check_width(rows, None if isinstance(settings.init, str) else settings.init)


def _check_width(rows: Rows, centers: Doubles | None) -> None:
    if not 1 <= rows.width <= MOST_PREPARED_COLUMNS:
        raise InputError(f"the rows have {rows.width:,} columns; 1 to {MOST_PREPARED_COLUMNS:,} can be clustered")
    if centers is not None and centers.shape[1] != rows.width:
        raise InputError(f"the centers have {centers.shape[1]} columns, but the rows have {rows.width}")
