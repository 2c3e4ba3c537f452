"""Whether a job fits in memory, and how its rows are cut up."""

from typing import NamedTuple

import numpy as np

from peermeans.bsp import Peer
from peermeans.bsp.host import free_memory
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.rows import Rows
from peermeans.kmeans.settings import Resources
from peermeans.kmeans.shape import Shape

_PIECE_BYTES = 32 << 20
_PIECE_ROWS = 1 << 19
_LEAST_PIECE_BYTES = 1 << 16
_SPARE_BYTES = 48 << 20  # for bounds, beyond their allowance per row
_PASSING_BYTES = 40  # per row: ids, lists of movers, and the distances and keys of seeding
_CENTER_BYTES = 96  # per number of a center: its sums, tables and messages
_CHEAP_SHUFFLE = 1 << 20  # bytes for each peer
_UNEVEN = 1.3  # times an equal share of the rows
_THREAD_WORK = 1 << 20


class Plan(NamedTuple):
    streams: bool  # rows are read again in every pass
    travel: bool  # points move to the owners of their clusters
    bytes_per_peer: int  # beyond the program itself
    bounds_on_disk: bool
    keeps_codes: bool  # for the sieve
    most_groups: int  # lower bounds for each row
    piece_rows: int  # the most rows that are read at a time


def agreed_plan(peer: Peer, rows: Rows, k: int, resources: Resources) -> Plan:
    """Collective: hosts may differ in memory and rows, but the peers need one plan."""
    budgets, held = peer.share(np.array([[resources.memory or 2**62, len(rows.held or ())]])).T
    return plan(rows, k, peer.size, Resources(resources.travel, int(budgets.min())), int(held.max()))


def plan(rows: Rows, k: int, peers: int, resources: Resources, most_held: int = 0) -> Plan:
    """`most_held` is the greatest number of rows that one peer alone can read."""
    share, row_bytes = -(-rows.count // peers), rows.width * rows.dtype.itemsize + 8 * rows.weighted
    most_groups = min(64, (row_bytes // 3 + 16 + _SPARE_BYTES // max(share, 1)) // 4)
    bound_bytes = Shape.of(k, rows.width, most_groups, may_sieve=False).row_bytes
    for_codes = share * max(0, Shape.of(k, rows.width, most_groups, may_sieve=True).row_bytes - bound_bytes)
    per_row, for_centers = row_bytes + bound_bytes + _PASSING_BYTES, _center_bytes(k, rows.width)
    piece_rows = max(1, min(_PIECE_ROWS, _PIECE_BYTES // row_bytes))
    needed = for_centers + share * per_row
    if resources.memory is None or needed <= resources.memory:
        # A peer with several clusters gains nothing by trading a large, even share of the rows for another one.
        suits = peers >= k or share * row_bytes <= _CHEAP_SHUFFLE or most_held > _UNEVEN * share
        travel = peers > 1 and (suits if resources.travel is None else resources.travel)
        keeps_codes = resources.memory is None or needed + for_codes <= resources.memory
        return Plan(False, travel, needed + keeps_codes * for_codes, False, keeps_codes, most_groups, piece_rows)
    if for_centers > max(resources.memory, _SPARE_BYTES):
        raise InputError(
            f"{k:,} centers of {rows.width:,} columns need {for_centers / 1e6:,.0f} MB on each of {peers} ranks or "
            f"threads, and the memory budget leaves each {resources.memory / 1e6:,.0f} MB; "
            "use fewer of them, a smaller k or more memory"
        )
    piece_rows = min(
        piece_rows, max(_LEAST_PIECE_BYTES // per_row, 1, (resources.memory - for_centers) // (4 * per_row))
    )
    needed = for_centers + 2 * piece_rows * per_row
    with_bounds = needed + share * (bound_bytes + 8)
    on_disk = with_bounds > resources.memory
    return Plan(True, False, needed if on_disk else with_bounds, on_disk, False, most_groups, piece_rows)


def useful_threads(count: int, width: int, k: int, available: int) -> int:
    """As many threads as have enough to do in an iteration to pay for meeting twice in it.

    The meetings take turns at the interpreter, so their cost grows with the threads while each one's work shrinks.
    """
    work = count * (width + 4) * (k + 16) // 16
    threads = min(available, int((work / _THREAD_WORK) ** 0.5) + 1)
    if _center_bytes(k, width) > _SPARE_BYTES:  # each thread has its own centers
        threads = min(threads, free_memory() // (2 * _center_bytes(k, width)))
    return max(1, threads)


def _center_bytes(k: int, width: int) -> int:
    return k * (width + 8) * _CENTER_BYTES
