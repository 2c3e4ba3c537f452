"""`peermeans report`: a page to look at, from results, WCSS logs or a job."""

import dataclasses
from collections import Counter
from pathlib import Path

import click

from peermeans.kmeans.errors import InputError
from peermeans.launch import jobs
from peermeans.launch.endings import PAGE, check_output
from peermeans.launch.terminal import show

_MOST_RUNS = 1_000


@click.command("report", short_help="Write an HTML page about a result or a job, or compare several.")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE.html",
    help="The page.  [default: SOURCE's name with .html, or comparison.html; none if only --plot is given]",
)
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FILE.png",
    help="Save the scatter plot alone, as .png, .svg, .pdf or .jpg.",
)
@click.option("-q", "--quiet", is_flag=True, help="Print errors only.")
@jobs.cluster_options
def command(
    sources: tuple[str, ...], output: Path | None, plot: Path | None, quiet: bool, cluster: jobs.Cluster
) -> None:
    """Write one HTML page that works offline: the points, the clusters, the fit's progress and each rank's work.

    SOURCE is a result, a checkpoint, a WCSS log from `fit --log`, or the name of a job, which may be running.
    With several, the page lays their WCSS over one another, by iteration and by time.
    """
    from peermeans.launch import report
    from peermeans.launch.report.sources import find_run

    if len(sources) > (_MOST_RUNS if plot is None else 1):
        raise InputError("--plot takes one result" if plot else f"at most {_MOST_RUNS:,} runs can be compared")
    runs = [find_run(source, cluster) for source in sources]
    if len(runs) > 1:
        if silent := [run.name for run in runs if not len(run.history)]:
            raise InputError(f"{silent[0]} has no log line yet, so there is nothing to compare")
        uses = Counter(run.name for run in runs)  # files of one name are told apart by their folders
        runs = [dataclasses.replace(r, name=s) if uses[r.name] > 1 else r for r, s in zip(runs, sources, strict=True)]
    if output is None and plot is None:
        output = Path("comparison.html" if len(runs) > 1 else f"{runs[0].name.removesuffix('.h5')}.html")
    if output is not None:
        check_output(output, PAGE)
    if plot is not None:
        if runs[0].model is None:
            raise InputError(f"{sources[0]} holds no centers to plot; give a result")
        report.write_plot(plot, runs[0].model)
    if output is not None:
        report.write_page(output, runs)
    if not quiet:
        show(*(f"Wrote {path}" for path in (output, plot) if path is not None))
