"""Taking points out of a peer's slots and putting them in."""

from typing import NamedTuple

import numpy as np

from peermeans.kmeans.arrays import Doubles, Ints, Longs, Singles, Values
from peermeans.kmeans.kernels.compiler import inlined, kernel
from peermeans.kmeans.kernels.draws import uniform
from peermeans.kmeans.kernels.table import FAR
from peermeans.kmeans.kernels.vectors import load, store

HOLE = -2  # the label of a slot whose row has left
_CLUSTER_BITS = 20  # a message's tag is the row's id, followed by its cluster in these bits


class Slots(NamedTuple):
    ids: Longs
    values: Values
    weights: Doubles  # empty if there are none
    labels: Ints
    upper: Singles


class Messages(NamedTuple):
    """Point messages, one in each row of one buffer that is seen as three types."""

    tags: Longs  # column 0
    weights: Doubles  # column 1, if there are weights
    values: Values  # the last columns


class Routes(NamedTuple):
    """A row of a cluster lives at peer floor(start + span * u), for a number u in [0, 1) that its id fixes."""

    start: Doubles
    span: Doubles  # 0 unless peers share the cluster


@inlined
def _copy(source: Values, start: int, target: Values, at: int, width: int) -> None:
    for i in range(0, width - 7, 8):
        store(target, at + i, load(source, start + i, 8))
    for i in range(width & -8, width):
        store(target, at + i, load(source, start + i, 1))


@kernel
def route(ids: Longs, labels: Ints, slots: Ints, routes: Routes, rank: int, homes: Ints) -> int:
    """Keep in `slots` those whose rows belong to another peer, with that peer in `homes`. Returns their number."""
    leaving = 0
    for slot in slots:
        place, span = routes.start[labels[slot]], routes.span[labels[slot]]
        if span > 0:
            place += span * uniform(np.uint64(0), ids[slot])
        slots[leaving], homes[leaving] = slot, int(place)
        leaving += int(place) != rank
    return leaving


@kernel
def pack(held: Slots, slots: Ints, homes: Ints, cursors: Longs, out: Messages) -> None:
    """Move rows to `out`, each peer's from its cursor on, and leave holes."""
    width, stride = held.values.shape[1], out.values.shape[1]
    for entry in range(len(slots)):
        slot, row = slots[entry], cursors[homes[entry]]
        cursors[homes[entry]] += 1
        out.tags[row, 0], held.labels[slot] = held.ids[slot] << _CLUSTER_BITS | held.labels[slot], HOLE
        if len(held.weights):
            out.weights[row, 1] = held.weights[slot]
        _copy(held.values, slot * width, out.values, (row + 1) * stride - width, width)


@kernel
def unpack(arrived: Messages, held: Slots, lower: Singles, slots: Ints) -> None:
    """Put rows into the listed slots. With no bounds they are scored against every group in the next pass."""
    width, stride = held.values.shape[1], arrived.values.shape[1]
    for row in range(len(slots)):
        slot, tag = slots[row], arrived.tags[row, 0]
        held.ids[slot], held.labels[slot], held.upper[slot] = tag >> _CLUSTER_BITS, tag & (1 << _CLUSTER_BITS) - 1, FAR
        if len(held.weights):
            held.weights[slot] = arrived.weights[row, 1]
        _copy(arrived.values, (row + 1) * stride - width, held.values, slot * width, width)
        for group in range(len(lower)):
            lower[group, slot] = 0


@kernel
def close_holes(held: Slots, lower: Singles, holes: Ints, count: int) -> int:
    """Fill the holes with rows from the end, and return the new number of rows. `lower` is groups x slots."""
    width = held.values.shape[1]
    for hole in holes:
        while count > 0 and held.labels[count - 1] == HOLE:
            count -= 1
        if hole < count:
            count -= 1
            held.ids[hole], held.labels[hole], held.upper[hole] = held.ids[count], held.labels[count], FAR
            if len(held.weights):
                held.weights[hole] = held.weights[count]
            _copy(held.values, count * width, held.values, hole * width, width)
            for group in range(len(lower)):
                lower[group, hole] = lower[group, count]
    return count


@kernel
def deal_labels(ids: Longs, labels: Ints, share: int, tags: Longs, ends: Longs) -> None:
    """Write the rows' tags in the order of the peers that get them, `share` ids each; `ends[peer]` is their end."""
    for row in ids:
        ends[row // share + 1] += 1
    for peer in range(1, len(ends)):
        ends[peer] += ends[peer - 1]
    for slot in range(len(ids)):
        peer = ids[slot] // share
        tags[ends[peer]] = ids[slot] << _CLUSTER_BITS | labels[slot]
        ends[peer] += 1


@kernel
def place_labels(tags: Longs, first: int, labels: Ints) -> None:
    for tag in tags:
        labels[(tag >> _CLUSTER_BITS) - first] = tag & (1 << _CLUSTER_BITS) - 1
