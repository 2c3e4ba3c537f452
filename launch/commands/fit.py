"""`peermeans fit`: its options. The work is in launch/fitting/."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from peermeans.kmeans.inputs import default_name
from peermeans.kmeans.settings import STARTS, Settings
from peermeans.launch.fitting.request import Outputs, Request
from peermeans.launch.input_options import input_options
from peermeans.launch.jobs import cluster_options

F = TypeVar("F", bound=Callable[..., Any])

_ARGUMENTS = "peermeans.fit.arguments"
_OUTPUT = click.Path(path_type=Path, readable=False)  # checked later, by the one rank that must see it


class _Fit(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = list(args)  # a supervisor passes them on to its ranks
        return super().parse_args(ctx, args)


def _range_of_k(text: str) -> tuple[int, int | None]:
    if not (found := re.fullmatch(r"\s*([0-9_]+)\s*(?:\.\.\s*([0-9_]+)\s*)?", text)):
        raise ValueError(f"{text!r} is neither a number of clusters, such as 8, nor a range, such as 2..12.")
    first, last = int(found[1]), int(found[2] or found[1])
    return first, None if last == first else last


def _size(text: str) -> int:
    if not (found := re.fullmatch(r"\s*([0-9]*\.?[0-9]+)\s*([KMGT])(IB|B|I)?\s*", text.upper())):
        raise ValueError(f"{text!r} is not a size with a unit, such as 512M or 8G.")
    size = int(float(found[1]) * (1000 if found[3] == "B" else 1024) ** ("KMGT".index(found[2]) + 1))
    if not 0 < size < 2**62:
        raise ValueError(f"{text!r} is out of range.")
    return size


def _option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(*names, show_default="default" in settings, **settings)


@click.command("fit", cls=_Fit, short_help="Cluster the rows of a file.")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@_option(
    "-k", "k", metavar="K", type=_range_of_k, help="Clusters, or a range such as 2..12.  [default: one for each rank]"
)
@_option("-o", "--output", type=_OUTPUT, metavar="FILE.h5", help="The result.  [default: INPUT's name.clusters.h5]")
@_option(
    "--init",
    metavar="START",
    default="auto",
    help=f"{', '.join(STARTS)}, or a table of centers or an earlier result, which sets k. Only auto refines.",
)
@_option("--max-iter", metavar="N", default=Settings.max_iter, help="The most updates of the means in one Lloyd run.")
@_option(
    "--tol",
    metavar="X",
    default=Settings.tol,
    help="Stop when the centers' squared shift is below this share of the mean column variance. 0: when no row moves.",
)
@_option("--min-improvement", metavar="X", default=0.0, help="Also stop when WCSS falls by less than this fraction.")
@_option("--seed", metavar="N", default=Settings.seed, help="The same seed gives the same bits.")
@_option("--restarts", metavar="N", default=Settings.restarts, help="Run from N seeds, and keep the best.")
@_option("--validation", metavar="FILE", help="Also report WCSS and MSE on these rows.")
@input_options
@_option("--log", type=_OUTPUT, metavar="FILE.csv", help="Write the WCSS log, flushed every iteration.")
@_option("--centers", type=_OUTPUT, metavar="FILE.csv", help="Write the centers as a table that --init reads back.")
@_option("--labels", type=_OUTPUT, metavar="FILE", help="Write the input's rows with their cluster and distance.")
@_option("--report", type=_OUTPUT, metavar="FILE.html", help="Write a report as one page.")
@_option("--plot", type=_OUTPUT, metavar="FILE.png", help="Write the scatter plot.")
@_option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
@_option("--dry-run", is_flag=True, help="Read the input, show the plan and its memory, and write nothing.")
@_option("--threads", metavar="N", type=click.IntRange(1, 4096), help="Peers without mpirun.  [default: one a core]")
@_option(
    "--memory",
    metavar="SIZE",
    type=_size,
    help="The budget on each host, such as 8G. Data that needs more is streamed.  [default: what is free]",
)
@click.option(
    "--travel/--no-travel",
    default=None,
    help="Whether points move to their cluster's rank. The result is the same.  "
    "[default: on ranks, unless each has several clusters and an even share of over 1 MB]",
)
@_option(
    "--checkpoint-every",
    metavar="SECONDS",
    type=click.FloatRange(0),
    help="0: every iteration; inf: only on a stop.  [default: 2, or more if that would take over 1% of the time]",
)
@_option("--restart", is_flag=True, help="Start from the beginning, although there is a checkpoint.")
@_option("--job", metavar="NAME", help="The job's name for status and cancel.  [default: made from the result's path]")
@_option(
    "--ranks",
    metavar="N",
    type=click.IntRange(1, 1 << 16),
    help="Start N MPI ranks under a supervisor that restarts them after a failure, on the agents if there are any.",
)
@_option("--retries", metavar="N", type=click.IntRange(0), default=5, help="With --ranks: the most such restarts.")
@_option("--agents", metavar="N", type=click.IntRange(0), default=0, help="With --ranks: wait for this many agents.")
@cluster_options
@click.pass_context
def command(context: click.Context, /, output: Path | None, **options: Any) -> None:
    """Cluster the rows of INPUT, and save centers, labels and the WCSS log as HDF5.

    INPUT is delimited text, a workbook, Parquet, .npy, .fvecs, .bvecs or HDF5 (file.h5:/data); or a folder or
    glob of such files; or - for standard input. Running an interrupted command again resumes it.

    \b
      peermeans fit table.csv -k 5 --standardize --labels labeled.csv
      peermeans fit table.csv -k 2..12 --report report.html
      mpirun -n 15 peermeans fit points.txt
      peermeans fit 'shards/*.parquet' -k 4096 --metric cosine --ranks 8
    """
    from peermeans.launch.fitting.run import run

    result = output or Path(f"{default_name(options['inputs'])}.clusters.h5")
    outputs = Outputs(result, *(options.pop(name) for name in Outputs._fields[1:]))
    options["quiet"] |= outputs.labels == Path("-")  # standard output is taken
    run(Request(context.meta[_ARGUMENTS], outputs=outputs, **options))
