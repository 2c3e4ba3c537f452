"""`peermeans predict`: label new rows with a result's centers."""

import contextlib
import dataclasses
import sys

import click

from peermeans.bsp import Peer, host
from peermeans.kmeans.errors import InputError
from peermeans.kmeans.inputs.options import MISSING_RULES, InputOptions
from peermeans.launch import peers
from peermeans.launch.input_options import parsing_options
from peermeans.launch.summary import print_summary
from peermeans.launch.terminal import show


@click.command("predict")
@click.argument("result")
@click.argument("sources", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    default="-",
    help="Ends in .csv, .tsv, .csv.gz, .xlsx, .parquet, .npy or .h5.  [default: CSV on standard output]",
)
@click.option("--top", type=click.IntRange(1), default=1, metavar="M", help="Give the M nearest centers of each row.")
@click.option("--with-rows", is_flag=True, help="In a table, put the input's own columns before the labels.")
@click.option(
    "--missing", "rule", type=click.Choice(MISSING_RULES), help="For missing cells.  [default: as in the fit]"
)
@parsing_options
@click.option("--threads", type=click.IntRange(1), metavar="N", help="[default: one for each core]")
@click.option("-q", "--quiet", is_flag=True, help="Print errors only.")
def command(
    result: str,
    sources: tuple[str, ...],
    output: str,
    top: int,
    with_rows: bool,
    rule: str | None,
    input_options: InputOptions,
    threads: int | None,
    quiet: bool,
) -> None:
    """Give each row of INPUT its nearest cluster of RESULT, and the distance to it.

    INPUT is any input that `fit` takes. Its columns are found by name and prepared as they were in the fit.
    """
    from peermeans.kmeans.inputs import open_dataset
    from peermeans.kmeans.results.file import load_model
    from peermeans.kmeans.results.labeling import STANDARD_OUTPUT, check_labels_path, write_labels

    model = load_model(result, details=False)
    if top > len(model.centers):
        raise InputError(f"--top is {top:,}, but {result} has only {len(model.centers):,} clusters")
    preparation = dataclasses.replace(model.preparation.unweighted(), missing=rule or model.preparation.missing)

    def program(peer: Peer) -> None:
        speaks = peer.rank == 0 and not quiet
        if peer.rank == 0:
            check_labels_path(output, sources, [result])
        with open_dataset(peer, sources, input_options, host.memory_per_peer(peer, None), preparation) as dataset:
            if speaks:
                with contextlib.redirect_stdout(sys.stderr if output == STANDARD_OUTPUT else sys.stdout):
                    print_summary(dataset.summary)
            write_labels(peer, dataset, model.centers, output, top=top, with_rows=with_rows)
            if speaks and output != STANDARD_OUTPUT:
                show(f"Wrote the labels of {dataset.input_count:,} rows to {output}")

    peers.run_peers(program, threads)
