"""Rows that cannot be clustered as they are: dropping them, or naming the first bad cell."""

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Longs
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.exchange import in_step, share_json
from peermeans.kmeans.inputs.matrix import blocks
from peermeans.kmeans.inputs.raw import Kept, Raw, blame
from peermeans.kmeans.inputs.statistics import Statistics, zero_rows
from peermeans.kmeans.limits import LARGEST_VALUE, LARGEST_WEIGHT


class NoRowsLeftError(InputError):
    """Every row was dropped."""


def drop_incomplete(peer: Peer, raw: Raw, need_direction: bool) -> tuple[Kept, Longs]:
    """The rows with no missing cell, and each column's count of missing cells. Collective."""
    own = raw.parts[peer.rank]
    missing, dropped = np.zeros(raw.width, np.int64), np.zeros(-(-own.stop // 8) - own.start // 8, np.uint8)
    for start, stop in in_step(peer, blocks(own, raw.width), every=64):
        block = raw.read(start, stop)
        gaps = np.hstack([np.isnan(part) for part in block])
        missing += np.count_nonzero(gaps, axis=0)
        drop = gaps.any(axis=1) | (zero_rows(block.numbers) if need_direction else False)
        bits = np.packbits(np.concatenate([np.zeros(start % 8, bool), drop]))
        dropped[start // 8 - own.start // 8 :][: len(bits)] |= bits
    missing = peer.share(missing[None]).sum(axis=0)
    if not peer.sync(more=bool(dropped.any())):
        return Kept(raw.count), missing
    shared, bits = peer.share(dropped), np.packbits(np.ones(raw.count, bool))
    for part in raw.parts:  # neighbors may share a byte
        span = bits[part.start // 8 : -(-part.stop // 8)]
        span &= ~shared[: len(span)]
        shared = shared[len(span) :]
    kept = Kept(raw.count, bits)
    if not kept.count:
        worst = int(missing.argmax())
        cause = f"; column {raw.names[worst]!r} lacks {missing[worst]:,} values" if missing[worst] else ""
        raise NoRowsLeftError(f"--missing drop leaves no row of {raw.schema.name}{cause}")
    return kept, missing


def check_cells(peer: Peer, raw: Raw, kept: Kept, found: Statistics, fill: bool) -> None:
    """If the statistics show a cell that cannot be used, name the first such one. Collective."""
    highest, may_lack = np.full(raw.width, LARGEST_VALUE), np.full(raw.width, fill)
    lowest = -highest
    if raw.weights.width:
        lowest[-1], highest[-1], may_lack[-1] = 0, LARGEST_WEIGHT, False
    out_of_range = (found.least < lowest) | (found.greatest > highest)
    if not (out_of_range.any() or found.missing[~may_lack].any() or found.zero_rows):
        if raw.weights.width and found.greatest[-1] == 0:
            raise InputError("all weights are zero; at least one row needs a weight above zero")
        return
    fault = None
    for start, stop in blocks(kept.among(raw.parts[peer.rank]), raw.width):
        block = kept.read(raw, start, stop)
        cells = np.hstack(block, dtype=np.float64)
        bad = (cells < lowest) | (cells > highest) | (np.isnan(cells) & ~may_lack)
        rows = np.flatnonzero(bad.any(axis=1) | (zero_rows(block.numbers) if found.zero_rows else False))
        if len(rows):
            row, column = int(rows[0]), int(bad[rows[0]].argmax())
            problem = ": the row is all zeros, so it has no direction for cosine; --missing drop leaves such rows out"
            if bad[row, column]:
                is_weight = bool(raw.weights.width) and column == raw.width - 1
                problem = f", column {raw.names[column]!r}: {_problem(cells[row, column], is_weight)}"
            fault = kept.input_row(start + row), problem
            break
    row, problem = next(filter(None, share_json(peer, fault)))
    blame(peer, raw.origin, row, lambda place: place + problem)


def _problem(value: float, is_weight: bool) -> str:
    if np.isnan(value):
        if is_weight:
            return "the weight is missing (NaN); --missing drop leaves such rows out"
        return "the value is missing (NaN); --missing mean fills such cells, and --missing drop leaves their rows out"
    if np.isinf(value):
        return "infinity cannot be clustered; replace it or leave the cell empty"
    if is_weight:
        return f"the weight is {value:g}; it must not be negative or above {LARGEST_WEIGHT:g}"
    return f"{value:g} is too large; the limit is {LARGEST_VALUE:g} on either side of 0"
