"""Files of tables as one input, and each peer's share of the work of parsing them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.columns import Column, Schema, Selection, listed
from peermeans.kmeans.inputs.exchange import share_json
from peermeans.kmeans.inputs.options import InputOptions
from peermeans.kmeans.inputs.sources import Piece, Source
from peermeans.kmeans.inputs.text import count_quotes, is_plain

BATCH_BYTES = 16 << 20
SMALLEST_SHARE = 4 << 20  # bytes; for less it does not pay to load the parser in one more process


class Table(Protocol):
    """One file."""

    schema: Schema

    def batches(self, piece: Piece, wanted: Collection[str] | None, numeric: Collection[str]) -> Iterator[Batch]:
        """Rows with at least the `wanted` columns, or all. The `numeric` ones may come as numbers or as text."""

    def find(self, row: int) -> str | int:
        """The place of a row, or the number of rows if there is no such row."""


class TableFiles:
    """The first file's columns are the input's. Making one is collective."""

    def __init__(
        self, peer: Peer, files: Sequence[Source], name: str, options: InputOptions, memory: int | None
    ) -> None:
        self._files, self._options = files, options
        self._batch_bytes = BATCH_BYTES if memory is None else min(BATCH_BYTES, max(1 << 20, memory // 32))
        self._pieces = self._own_pieces(peer)
        # Each peer opens its first file now, so that all load the parser at the same time.
        self._ready = {number: self._load(number) for number, _ in self._pieces[:1]}
        found = None
        if peer.rank == 0:
            first = self._ready[0].schema
            found = first.columns, first.named, first.notes
        columns, named, notes = share_json(peer, found)[0]
        self.schema = Schema(name, [Column(*cells) for cells in columns], named, notes)

    def own_batches(self, peer: Peer, selection: Selection) -> Iterator[Batch]:
        """The rows of this peer's share of all the bytes. The call is collective; going through them is not."""
        pieces = self._with_quotes(peer)
        used = [self.schema.columns[index] for index in selection.numbers + selection.weights + selection.categorical]
        wanted = list(dict.fromkeys(column.whole for column in used))
        numeric = {column.name for column in used[: len(used) - len(selection.categorical)]}
        return (batch for number, piece in pieces for batch in self._open(number, used).batches(piece, wanted, numeric))

    def place(self, row: int) -> str:
        for number in range(len(self._files)):
            if isinstance(found := self._open(number).find(row), str):
                return found
            row -= found
        raise InputError(f"{self.schema.name} changed while it was being read")

    def batches(self) -> Iterator[Batch]:
        names = list(dict.fromkeys(column.whole for column in self.schema.columns))
        for number, file in enumerate(self._files):
            for batch in self._open(number).batches(Piece(0, file.size), None, ()):
                yield batch._replace(frame=batch.frame[names])

    def _own_pieces(self, peer: Peer) -> list[tuple[int, Piece]]:
        """With the numbers of their files. Peer 0 starts with the first."""
        total = sum(file.size for file in self._files)
        readers = min(peer.size, max(1, total // SMALLEST_SHARE))
        low, high = (total * min(rank, readers) // readers for rank in (peer.rank, peer.rank + 1))
        pieces = []
        for number, file in enumerate(self._files):
            start, stop = max(low, 0), min(high, file.size)
            low, high = low - file.size, high - file.size
            if (start >= stop and file.size) or (not file.size and peer.rank):
                continue
            if stop - start == file.size or file.format == "parquet" or is_plain(file, self._options):
                pieces.append((number, Piece(start, stop)))
            elif not start:  # it can be read only from there
                pieces.append((number, Piece(0, file.size)))
        return pieces

    def _with_quotes(self, peer: Peer) -> list[tuple[int, Piece]]:
        """The pieces, each told whether its ends lie inside quotes. Only a peer's last one can end before its file."""
        cut, quotes = -1, 0
        for number, piece in self._pieces[-1:]:
            if piece.stop < (file := self._files[number]).size and file.format != "parquet":
                cut, quotes = number, count_quotes(file, piece.start, piece.stop)
        counted, pieces = peer.share(np.array([[cut, quotes]], np.int64))[: peer.rank], []
        for number, piece in self._pieces:
            before = int(counted[counted[:, 0] == number, 1].sum())
            pieces.append((number, Piece(piece.start, piece.stop, before % 2 == 1, (before + quotes) % 2 == 1)))
        return pieces

    def _open(self, number: int, used: Sequence[Column] = ()) -> Table:
        if number == 0:  # it stays open, as a pipe can be read only once
            return self._ready[0]
        table = self._ready.pop(number, None) or self._load(number)
        self._check_alike(table.schema, used)
        return table

    def _load(self, number: int) -> Table:
        if self._files[number].format == "parquet":
            from peermeans.kmeans.inputs.parquet import ParquetTable

            return ParquetTable(self._files[number], self._batch_bytes)
        from peermeans.kmeans.inputs.delimited import TextTable

        return TextTable(self._files[number], self._options, self._batch_bytes, leads=number == 0)

    def _check_alike(self, shard: Schema, used: Sequence[Column]) -> None:
        ours, theirs = ({column.whole: column for column in s.columns} for s in (self.schema, shard))
        if ours.keys() != theirs.keys():
            only = listed(sorted(ours.keys() ^ theirs.keys()))
            raise InputError(f"{shard.name} and {self._files[0].name} differ in their columns: only one has {only}")
        for column in used:
            other = theirs[name := column.whole]
            if (column.narrow and other.kind == "number" and not other.narrow) or (other.vector and not column.vector):
                raise InputError(f"column {name!r} has a wider type in {shard.name} than in {self._files[0].name}")
