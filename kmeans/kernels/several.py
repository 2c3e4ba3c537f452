"""Several nearest centers of each row: the float filter names a few candidates, and the reference ranks them."""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Singles, Values
from peermeans.kmeans.kernels.across import lay_floats_across
from peermeans.kmeans.kernels.codes import Frame
from peermeans.kmeans.kernels.compiler import inlined, kernel
from peermeans.kmeans.kernels.cpu import LANES, TILE
from peermeans.kmeans.kernels.distance import reference
from peermeans.kmeans.kernels.score import row_terms, score_floats, widened
from peermeans.kmeans.kernels.state import Scratch
from peermeans.kmeans.kernels.table import FAR, Table
from peermeans.kmeans.kernels.vectors import (
    greater,
    lane_bits,
    lesser,
    load,
    lowest_bit,
    splat,
    splat_tile,
    store_tile,
)

f32 = np.float32


class Ranking(NamedTuple):
    """Rows x count, nearest first. The distances start at infinity."""

    labels: Ints
    distances2: Doubles


@kernel
def rank_centers(values: Values, table: Table, frame: Frame, scratch: Scratch, scores: Singles, out: Ranking) -> None:
    """The table has one group. `scores` has a vector for each position."""
    k, count = len(table.centers), out.labels.shape[1]
    for first in range(0, len(values), LANES):
        rows = min(LANES, len(values) - first)
        for lane in range(LANES):
            scratch.due[lane] = min(lane, rows - 1)
        base, doubt = row_terms(lay_floats_across(values[first:], frame, scratch.due, 0, 0, scratch.tile), table.margin)
        for start in range(0, k, TILE):
            norms2 = splat_tile(table.norm2, start, LANES, TILE) + base
            store_tile(scores, start * LANES, LANES, score_floats(table, scratch, start, norms2))
        # Deal the centers into `count` hands. The worst of the hands' best scores is no better than the count-th best.
        worst = splat(f32(0), LANES)
        for hand in range(count):
            best = splat(FAR, LANES)
            for cluster in range(hand, k, count):
                best = lesser(load(scores, cluster * LANES, LANES), best)
            worst = greater(best, worst)
        upper2 = widened(worst + doubt, table.margin)
        for cluster in range(k):
            candidates = ~lane_bits(load(scores, cluster * LANES, LANES) > upper2) & ((1 << rows) - 1)
            while candidates:
                row, candidates = first + lowest_bit(candidates), candidates & (candidates - 1)
                _insert(out, row, cluster, reference(values, row, table.centers, cluster))


@inlined
def _insert(out: Ranking, row: int, cluster: int, distance2: float) -> None:
    """Clusters come in rising order, so a tie leaves the lower one ahead."""
    rank = out.labels.shape[1] - 1
    if distance2 < out.distances2[row, rank]:
        while rank > 0 and distance2 < out.distances2[row, rank - 1]:
            out.labels[row, rank], out.distances2[row, rank] = out.labels[row, rank - 1], out.distances2[row, rank - 1]
            rank -= 1
        out.labels[row, rank], out.distances2[row, rank] = cluster, distance2
