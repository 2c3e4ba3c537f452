"""An opened input: prepared rows for the algorithm, and the way back to the input's own rows."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import xxhash
from numpy.typing import NDArray

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Ints, Records
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.matrix import blocks, without
from peermeans.kmeans.inputs.options import MOST_COLUMNS, InputOptions
from peermeans.kmeans.inputs.preparation import Preparation
from peermeans.kmeans.inputs.raw import Kept, Raw
from peermeans.kmeans.inputs.screening import check_cells, drop_incomplete
from peermeans.kmeans.inputs.statistics import deviations, measure
from peermeans.kmeans.inputs.summary import Summary, summarize
from peermeans.kmeans.rows import Block

Labels: TypeAlias = Callable[[int, int], Ints]  # of a range of kept rows; collective, each peer naming its own range

_PAIR = np.dtype([("key", "i8"), ("rows", "i8")])


class Dataset:
    """The `Rows` of a job: the input rows that are kept, prepared as they are read. Making one is collective."""

    def __init__(self, peer: Peer, raw: Raw, options: InputOptions, stored: Preparation | None, digest: bool) -> None:
        if not raw.count:
            raise InputError(f"{raw.schema.name} has no rows")
        rules = stored or options
        marks = [*_numbers_among((*options.missing_values, *rules.missing_values))]
        raw = dataclasses.replace(raw, numbers=without(raw.numbers, marks), weights=without(raw.weights, marks))
        need_direction = rules.metric == "cosine" and not raw.categories
        need_direction &= not options.standardize if stored is None else stored.scales is None
        self._raw, self.kept, self._dropped_cells = raw, Kept(raw.count), np.zeros(raw.width, np.int64)
        if rules.missing == "drop":
            self.kept, self._dropped_cells = drop_incomplete(peer, raw, need_direction)
        self._found = measure(peer, raw, self.kept, find_zero_rows=need_direction, digest=digest)
        check_cells(peer, raw, self.kept, self._found, fill=rules.missing == "mean")
        self._complete = not self._found.missing[: raw.numbers.width].any()
        self.preparation = stored or self._learn(peer, options)
        self.schema, self.selection = raw.schema, raw.selection
        self.origin, self.input_count, self.own_input = raw.origin, raw.count, raw.parts[peer.rank]
        self.own = self.kept.among(self.own_input)  # this peer's fair share of the rows, all within its reach
        self.held = None if raw.held is None else self.own
        self.count, self.width = self.kept.count, self.preparation.width
        self.dtype, self.weighted = raw.dtype, bool(raw.weights.width)

    def read(self, start: int, stop: int) -> Block:
        block = self.kept.read(self._raw, start, stop)
        values = self.preparation.apply(block.numbers, block.levels, self._complete)
        return Block(values, block.weights[:, 0] if self.weighted else None)

    @cached_property
    def summary(self) -> Summary:
        return summarize(self._raw, self.kept, self._found, self._dropped_cells)

    @cached_property
    def fingerprint(self) -> str:
        """Of a file's prepared rows: it changes with their cells, their order and their preparation."""
        made = self.preparation
        shape = (self._found.digest, self.input_count, self.count, self.width, self.dtype.str, made.metric)
        parts = [made.means, *([] if made.scales is None else [made.scales]), *(c.fill for c in made.categories)]
        return xxhash.xxh3_128_hexdigest(repr(shape).encode() + b"".join(part.tobytes() for part in parts))

    def spread(self, values: NDArray[Any], start: int, stop: int, dropped: Any = -1) -> NDArray[Any]:
        """Values of the kept rows among some input rows, as values of all those rows."""
        if len(values) == stop - start:
            return values
        spread = np.full(stop - start, np.array(dropped, values.dtype))
        spread[self.kept.flags(start, stop)] = values
        return spread

    def input_labels(self, labels: Labels, start: int, stop: int) -> Ints:
        """The labels of a range of input rows, with -1 for those dropped. Collective, as `labels` is."""
        rows = self.kept.among(range(start, stop))
        return self.spread(labels(rows.start, rows.stop), start, stop)

    def top_levels(self, peer: Peer, labels: Labels, k: int) -> Ints:
        """For each cluster and category, the number of the level with the most rows; -1 for none. Collective."""
        categories = self.preparation.categories
        top = np.full((k, len(categories)), -1, np.int32)
        if not categories:
            return top
        most = max(len(category.levels) for category in categories)
        pending, channel = blocks(self.own, self._raw.width), peer.channel(_PAIR)
        counts, more = [np.empty(0, _PAIR)], True
        while more:  # each cell of the table is counted by one peer, and only pairs that occur take memory
            start, stop = next(pending, (self.own.stop, self.own.stop))
            cells = labels(start, stop).astype(np.int64)[:, None] * len(categories) + np.arange(len(categories))
            levels = self.kept.read(self._raw, start, stop).levels
            keys, rows = np.unique(cells[levels >= 0] * most + levels[levels >= 0].astype(np.int64), return_counts=True)
            pairs, homes = np.rec.fromarrays([keys, rows], _PAIR), keys // most % peer.size
            for rank in range(peer.size):
                channel.send(rank, pairs[homes == rank])
            more = peer.sync(more=stop < self.own.stop)
            counts.append(channel.inbox())
            if not more or sum(map(len, counts)) > 2 * len(counts[0]):
                counts = [_merge(np.concatenate(counts))]
        ranked = counts[0]["key"][np.argsort(-counts[0]["rows"], kind="stable")]
        winners = peer.share(ranked[np.unique(ranked // most, return_index=True)[1]])
        top.reshape(-1)[winners // most] = winners % most
        return top

    def _learn(self, peer: Peer, options: InputOptions) -> Preparation:
        raw, chosen, names = self._raw, self._raw.selection, self._raw.names
        if len(empty := np.flatnonzero(np.isnan(self._found.means))):
            raise InputError(f"{raw.schema.name}: column {names[empty[0]]!r} has no values; leave it out with --ignore")
        preparation = Preparation(
            columns=tuple(names[: raw.numbers.width]),
            means=self._found.means,
            scales=deviations(peer, raw, self.kept, self._found) if options.standardize else None,
            positions=(*chosen.numbers, *chosen.categorical, *chosen.weights),
            input_width=len(raw.schema.columns),
            named=raw.schema.named,
            categories=raw.categories,
            weights=names[-1] if chosen.weights else None,
            metric=options.metric,
            missing=options.missing,
            missing_values=options.missing_values,
        )
        if preparation.width > MOST_COLUMNS:
            raise InputError(f"the categories make {preparation.width:,} columns; the limit is {MOST_COLUMNS:,}")
        return preparation


def _numbers_among(words: Sequence[str]) -> Iterator[float]:
    """A mark such as -999 also stands for -999.0, and for that number in a file of typed values."""
    for word in words:
        with contextlib.suppress(ValueError):
            yield float(word)


def _merge(pairs: Records) -> Records:
    keys, where = np.unique(pairs["key"], return_inverse=True)
    return np.rec.fromarrays([keys, np.bincount(where, pairs["rows"], len(keys))], _PAIR)
