"""The table of centers that `--centers` writes and `--init` reads."""

import dataclasses

import numpy as np

from peermeans.bsp import Peer, Threads, run
from peermeans.kmeans.arrays import Doubles, Ints
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.files import PathLike, atomic_write
from peermeans.kmeans.inputs.cells import Batch
from peermeans.kmeans.inputs.columns import distinct_names
from peermeans.kmeans.inputs.opening import open_dataset, read_names
from peermeans.kmeans.inputs.options import InputOptions
from peermeans.kmeans.inputs.preparation import Preparation
from peermeans.kmeans.settings import MOST_CLUSTERS


def write_centers(path: PathLike, centers: Doubles, preparation: Preparation, top_levels: Ints | None = None) -> None:
    """One row for each cluster: its numeric columns in the input's units, and its most frequent levels.

    Where those cannot give back every bit of the prepared center, it follows in columns of its own.
    """
    import polars as pl

    from peermeans.kmeans.inputs.writers import write_table

    columns = [pl.Series(column) for column in preparation.to_input_units(centers).T]
    for at, category in enumerate(preparation.categories):
        numbers = np.full(len(centers), -1) if top_levels is None else top_levels[:, at]
        columns.append(pl.Series([*category.levels, None], dtype=pl.String).gather(numbers))
    columns += [pl.Series(column) for column in centers.T] if preparation.changes_rows else []
    names = [*preparation.input_names, *_prepared_names(preparation)]
    with atomic_write(path) as draft:
        write_table(draft, iter([Batch(pl.DataFrame(dict(zip(names, columns, strict=True))))]))


def read_centers(source: PathLike, preparation: Preparation, options: InputOptions | None = None) -> Doubles:
    """Prepared centers from a table in the input's units, in any format. Columns are found as in `predict`.

    The table is a file of its own, so of the options only the encoding applies.
    """
    parsing = InputOptions(encoding=options.encoding if options else None)
    lenient = dataclasses.replace(preparation.unweighted(), missing="mean")  # a cluster may lack a level

    def read(peer: Peer, rules: Preparation) -> Doubles:
        with open_dataset(peer, [str(source)], parsing, preparation=rules) as table:
            if table.count > MOST_CLUSTERS:
                raise InputError(f"{source} has {table.count:,} rows; the limit is {MOST_CLUSTERS:,}")
            if gaps := [c.name for c in table.summary.columns if c.kind == "number" and c.missing]:
                raise InputError(f"{source} lacks a value in column {gaps[0]!r}")
            return np.array(table.read(0, table.count).values, np.float64)

    def program(peer: Peer) -> Doubles:
        present, exact = read_names(peer, [str(source)], parsing), _prepared_names(preparation)
        if exact and present[-len(exact) :] == exact:
            names = (*preparation.columns, *exact)
            both = read(peer, dataclasses.replace(Preparation.plain(len(names)), columns=names, named=True))
            shown, centers = np.hsplit(both, [len(preparation.columns)])
            # If the table was edited, or made from other data, only the columns in the input's units hold.
            if np.array_equal(shown, preparation.to_input_units(centers)):
                return np.ascontiguousarray(centers)
        return read(peer, lenient)

    try:
        return run(program, Threads(1))[0]
    except InputError as error:
        raise InputError(f"cannot use the starting centers: {error}") from None


def _prepared_names(preparation: Preparation) -> list[str]:
    names = [f"prepared_{number + 1}" for number in range(preparation.width if preparation.changes_rows else 0)]
    return distinct_names([*preparation.input_names, *names])[len(preparation.input_names) :]
