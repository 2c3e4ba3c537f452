"""`peermeans generate`: write made-up data with known clusters."""

import filecmp
from pathlib import Path
from typing import Any

import click

from peermeans.kmeans.errors import InputError
from peermeans.kmeans.files import atomic_write
from peermeans.kmeans.inputs.options import MOST_COLUMNS
from peermeans.kmeans.inputs.preparation import Preparation
from peermeans.kmeans.inputs.sources import split_name
from peermeans.kmeans.settings import MOST_CLUSTERS
from peermeans.kmeans.synthetic import PATTERNS, SUFFIXES, Blobs
from peermeans.launch.endings import TABLE, check_output
from peermeans.launch.terminal import show


@click.command("generate", context_settings={"show_default": True})
@click.argument("out")
@click.option("--points", type=click.IntRange(1), default=10_000, metavar="N", help="The number of rows.")
@click.option("--dimensions", type=click.IntRange(1, MOST_COLUMNS), default=2, metavar="D", help="And of columns.")
@click.option("--clusters", type=click.IntRange(1, MOST_CLUSTERS), default=8, metavar="K", help="All of equal size.")
@click.option(
    "--pattern",
    type=click.Choice(PATTERNS),
    default="random",
    help="Centers lie on the unit sphere, on the corners or a grid of the cube from -1 to 1, or anywhere in that cube.",
)
@click.option("--noise", default=0.05, metavar="X", help="The standard deviation around a center, in each column.")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="S", help="The same seed gives the same rows.")
@click.option("--dtype", type=click.Choice(["float64", "float32"]), default="float64", help="Of the values.")
@click.option("--centers", metavar="FILE.csv", help="Also write the true centers, as a table that --init reads.")
@click.option("--force", is_flag=True, help="Replace files that hold something else.")
def command(out: str, centers: str | None, force: bool, **shape: Any) -> None:
    """Write Gaussian clusters to OUT: a .npy, .h5 (data set /x, or OUT.h5:/NAME), .fvecs, .parquet or .csv file.

    Row i, counted from 0, belongs to cluster i modulo K.
    """
    blobs, (name, inner) = Blobs(**shape), split_name(out)
    check_output(name, SUFFIXES)
    if centers:
        check_output(centers, TABLE)
    if centers and Path(centers).resolve() == Path(name).resolve():
        raise InputError("the rows and the centers need a file each")

    def keep_other_data(path: str, draft: Path) -> None:
        if not force and Path(path).is_file() and Path(path).stat().st_size and not filecmp.cmp(path, draft, False):
            raise InputError(f"{path} holds other data; name another file, or replace it with --force")

    with atomic_write(name) as draft:
        blobs.write(draft, inner or "x")
        keep_other_data(name, draft)
        if centers:
            from peermeans.kmeans.inputs.centers import write_centers

            with atomic_write(centers) as centers_draft:
                write_centers(centers_draft, blobs.centers, Preparation.plain(blobs.dimensions))
                keep_other_data(centers, centers_draft)
    show(f"Wrote {blobs.points:,} x {blobs.dimensions:,} values in {blobs.clusters:,} clusters to {out}")
