"""Deciding by the reference distance what the filters left open."""

import numpy as np

from peermeans.kmeans.kernels.codes import Frame
from peermeans.kmeans.kernels.compiler import inlined, step
from peermeans.kmeans.kernels.distance import reference
from peermeans.kmeans.kernels.state import (
    NO_CLUSTER,
    REFERENCES,
    RIVALS,
    TOUCHED,
    UNTOUCHED,
    Points,
    Rivals,
    Work,
)
from peermeans.kmeans.kernels.table import FAR, Table, at_least, at_most
from peermeans.kmeans.kernels.vectors import item, lesser, load, splat, store


@inlined
def award(points: Points, work: Work, slot: int, cluster: int) -> None:
    """Move a row whose nearest center is beyond doubt, and that has not been touched in this pass."""
    verdicts, touched = work.verdicts, item(work.scratch.counts, TOUCHED)
    store(verdicts.touched, touched, splat(np.int32(slot), 1))
    store(verdicts.was, slot, load(points.labels, slot, 1))
    store(verdicts.now2, slot, splat(-1.0, 1))
    store(points.labels, slot, splat(np.int32(cluster), 1))
    work.scratch.counts[TOUCHED] = touched + 1


@inlined
def _drop_beaten(points: Points, table: Table, rivals: Rivals, count: int) -> int:
    """Later panels have ruled out many rivals. Which ones is hard to predict, so this loop has no branch."""
    left = 0
    for entry in range(count):
        slot, rival, lower = item(rivals.slot, entry), item(rivals.cluster, entry), item(rivals.lower, entry)
        beaten, place = lower > item(points.upper, slot), item(table.group, rival) * points.stride + slot
        store(points.lower, place, lesser(splat(lower if beaten else FAR, 1), item(points.lower, place)))
        rivals.slot[left], rivals.cluster[left], rivals.lower[left] = slot, rival, lower
        left += not beaten
    return left


@step
def settle(points: Points, table: Table, frame: Frame, work: Work) -> None:
    """Let each rival challenge its row's center. The loser's distance joins the lower bound of its group."""
    rivals, verdicts, counts = work.rivals, work.verdicts, work.scratch.counts
    touched, references = counts[TOUCHED], 0
    for entry in range(_drop_beaten(points, table, rivals, counts[RIVALS])):
        slot, loser, lower = rivals.slot[entry], rivals.cluster[entry], rivals.lower[entry]
        if lower <= points.upper[slot]:
            rival, holder = loser, points.labels[slot]
            if verdicts.was[slot] == UNTOUCHED:
                verdicts.was[slot], verdicts.now2[slot], verdicts.touched[touched] = holder, -1.0, slot
                touched += 1
            if holder == NO_CLUSTER:
                points.labels[slot], work.scratch.own[slot] = rival, table.position[rival]
                continue
            rival2 = reference(points.values, slot, table.centers, rival)
            lower, references = at_most(rival2, frame), references + 1
            if lower <= points.upper[slot]:
                holder2 = verdicts.now2[slot]
                if holder2 < 0:
                    holder2 = verdicts.was2[slot] = reference(points.values, slot, table.centers, holder)
                if rival2 < holder2 or (rival2 == holder2 and rival < holder):
                    points.labels[slot], work.scratch.own[slot] = rival, table.position[rival]
                    loser, lower = holder, at_most(holder2, frame)
                verdicts.now2[slot] = min(rival2, holder2)
                points.upper[slot] = min(points.upper[slot], at_least(verdicts.now2[slot], frame))
        place = table.group[loser] * points.stride + slot
        points.lower[place] = min(points.lower[place], lower)
    counts[RIVALS], counts[TOUCHED] = 0, touched
    counts[REFERENCES] += references
