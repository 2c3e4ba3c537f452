"""Tables as input: each peer parses a part once, and keeps the chosen columns as numbers in spools of its own."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.categories import UNSEEN, Category
from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.columns import Column, Selection, require_columns
from peermeans.kmeans.inputs.exchange import distinct_and_whole, even_parts, held_parts, in_step, move_rows, share_json
from peermeans.kmeans.inputs.matrix import Spool, blocks, pick
from peermeans.kmeans.inputs.options import MOST_LEVELS
from peermeans.kmeans.inputs.raw import Raw, Request, blame

_SPOOL_MEMORY = 1 << 20
_TOLERATED_EXCESS = 1.05  # over an even share of the rows, before they are dealt anew


class _Spools(NamedTuple):
    sure: Spool  # the numeric columns that are not doubtful, apart so that an ID does not widen float32 vectors
    doubtful: Spool
    levels: Spool
    weights: Spool


def gather_table(peer: Peer, request: Request, batches: Iterable[Batch]) -> Raw:
    """Take columns from this peer's batches, which follow those of the peers before it. Collective."""
    reader = _Reader(request)
    for batch in in_step(peer, takewhile(lambda _: not reader.failed, batches), every=16):
        reader.take(batch)
    spools = reader.spools
    parts = held_parts(peer, spools.sure.count)
    request = _settle(peer, request, reader, parts)
    categories, levels, notes = _number_levels(peer, request, reader)
    spools = spools._replace(levels=levels)
    even = even_parts(parts[-1].stop, peer.size)
    if not request.in_memory and max(map(len, parts)) > _TOLERATED_EXCESS * len(even[-1]):
        spools, parts = _Spools(*(move_rows(peer, spool, parts, even) for spool in spools)), even
    places = {index: at for at, index in enumerate(reader.chosen[0] + reader.chosen[1])}
    numbers = pick(spools[:2], [places[index] for index in request.selection.numbers])
    schema = dataclasses.replace(request.schema, notes=[*request.schema.notes, *notes])
    held = parts[peer.rank] if peer.size > 1 else None
    return Raw(schema, request.selection, request.origin, numbers, *spools[2:], parts, held, categories)


class _Reader:
    """What one peer has parsed."""

    def __init__(self, request: Request) -> None:
        selection, self._columns = request.selection, request.schema.columns
        doubtful = set(selection.doubtful)
        sure = [index for index in selection.numbers if index not in doubtful]
        self.chosen = sure, selection.doubtful, selection.categorical, selection.weights
        dtypes = request.schema.dtype(sure), *map(np.dtype, ("f8", "f4", "f8"))
        memory = math.inf if request.in_memory else _SPOOL_MEMORY
        self.spools = _Spools(*(Spool(len(c), dtype, memory) for c, dtype in zip(self.chosen, dtypes, strict=True)))
        self.levels: list[dict[str, int]] = [{} for _ in selection.categorical]  # numbered as they come
        self.numbers = np.zeros(len(selection.doubtful), np.int64)  # in each doubtful column
        self.strays: dict[str, tuple[int, int, str]] = {}  # by column: how many, the first one's row, its problem
        self.failed = False

    def take(self, batch: Batch) -> None:
        from peermeans.kmeans.inputs.conversion import to_numbers

        before = self.spools.sure.count
        for spool, chosen in zip(self.spools, self.chosen, strict=True):
            columns = [self._columns[index] for index in chosen]
            if spool is self.spools.levels and columns:
                spool.append(
                    np.column_stack([self._levels(batch, *pair) for pair in zip(columns, self.levels, strict=True)])
                )
                continue
            values, strays = to_numbers(batch, columns, spool.dtype)
            spool.append(values)
            for name, stray in strays.items():
                total, row, problem = self.strays.get(name, (0, before + stray.row, stray.problem))
                self.strays[name] = total + stray.total, row, problem
            if spool is self.spools.doubtful:
                self.numbers += np.count_nonzero(~np.isnan(values), axis=0)
            elif strays:
                self.failed = True

    @staticmethod
    def _levels(batch: Batch, column: Column, known: dict[str, int]) -> Doubles:
        from peermeans.kmeans.inputs.conversion import to_levels

        levels, numbers = to_levels(batch, column)
        renumbered = _renumber(numbers, [known.setdefault(level, len(known)) for level in levels])
        _check_levels(column.name, len(known))
        return renumbered


def _settle(peer: Peer, request: Request, reader: _Reader, parts: list[range]) -> Request:
    """Name the first stray cell in a numeric column, and rule out the doubtful columns that are empty, text or IDs."""
    columns, selection = list(request.schema.columns), request.selection
    reports = share_json(peer, (reader.strays, reader.numbers.tolist()))
    strays = sorted(
        (part.start + row, name, problem, total)
        for part, (found, _) in zip(parts, reports, strict=True)
        for name, (total, row, problem) in found.items()
    )
    numbers = np.sum([counts for _, counts in reports], axis=0)
    doubtful = {columns[index].name for index in selection.doubtful}
    if certain := [stray for stray in strays if stray[1] not in doubtful]:
        _refuse(peer, request, *certain[0][:3])
    reasons, out = dict(selection.reasons), set()
    for at, index in enumerate(selection.doubtful):
        column = columns[index]
        own = [stray for stray in strays if stray[1] == column.name]
        named_id = request.schema.named and column.named_like_id
        is_id = named_id and distinct_and_whole(peer, pick([reader.spools.doubtful], [at]))
        if own and numbers[at] >= sum(stray[3] for stray in own) and not is_id:
            _refuse(peer, request, *own[0][:3])
        if own or not numbers[at]:
            kind = column.kind if own and column.kind == "date" else "text" if own else "empty"
            columns[index], reasons[index] = column._replace(kind=kind), "not numeric" if own else "no values"
        elif is_id:
            reasons[index] = "an ID; --columns adds it"
        else:
            reasons[index] = "named like an ID, but not distinct whole numbers" if named_id else ""
            continue
        out.add(index)
    numeric = [index for index in selection.numbers if index not in out]
    settled = request._replace(
        schema=dataclasses.replace(request.schema, columns=columns),
        selection=Selection(numeric, selection.categorical, selection.weights, reasons=reasons),
    )
    if parts[-1].stop:
        require_columns(settled.schema, settled.selection)
    return settled


def _refuse(peer: Peer, request: Request, row: int, name: str, problem: str) -> NoReturn:
    name = next(column.whole for column in request.schema.columns if column.name == name)
    blame(peer, request.origin, row, lambda place: f"{place}, column {name!r}: {problem}")


def _number_levels(peer: Peer, request: Request, reader: _Reader) -> tuple[tuple[Category, ...], Spool, list[str]]:
    """The categories, this peer's rows of levels under the categories' numbers, and notes on unseen levels."""
    spool = reader.spools.levels
    if not spool.width:
        return (), spool, []
    rows = [np.zeros(len(known), np.int64) for known in reader.levels]
    for start, stop in blocks(range(spool.count), spool.width):
        for counts, numbers in zip(rows, spool.read(start, stop).T, strict=True):
            counts += np.bincount(numbers[numbers >= 0].astype(np.intp), minlength=len(counts))
    categories, tables, notes = [], [], []
    for at, index in enumerate(request.selection.categorical):
        name, total = request.schema.columns[index].name, Counter[str]()
        for theirs in share_json(peer, dict(zip(reader.levels[at], rows[at].tolist(), strict=True))):
            total.update(theirs)
        _check_levels(name, len(total))
        if request.stored is None and not total:
            raise InputError(f"{request.schema.name}: column {name!r} has no values; take it out of --categorical")
        categories.append(Category.counted(name, total) if request.stored is None else request.stored.categories[at])
        numbering = {level: number for number, level in enumerate(categories[-1].levels)}
        tables.append(np.array([numbering.get(level, UNSEEN) for level in reader.levels[at]]))
        if unseen := sorted(total.keys() - numbering.keys()):
            count = sum(map(total.__getitem__, unseen))
            notes.append(f"levels of {name!r} that the model has not seen, such as {unseen[0]!r}: {count:,} cells")
    renumbered = Spool(spool.width, spool.dtype, spool.in_memory)
    for start, stop in blocks(range(spool.count), spool.width):
        renumbered.append(np.column_stack([*map(_renumber, spool.read(start, stop).T, tables)]))
    return tuple(categories), renumbered, notes


def _renumber(numbers: Doubles, table: ArrayLike) -> Doubles:
    return np.append(table, np.nan)[np.where(np.isnan(numbers), -1, numbers).astype(np.intp)]


def _check_levels(name: str, count: int) -> None:
    if count > MOST_LEVELS:
        raise InputError(
            f"column {name!r} has more than {MOST_LEVELS:,} levels, the limit; take it out of --categorical"
        )
