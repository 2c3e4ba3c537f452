"""`peermeans status`: the list of jobs, or one job."""

import contextlib
import json
import time
from pathlib import Path

import click

from peermeans.bsp import state
from peermeans.kmeans.errors import InputError
from peermeans.launch import jobs
from peermeans.launch.terminal import ends, show, show_table

_MOST_COLUMNS = 8  # of the centers, on a screen


@click.command("status", short_help="List the jobs, or show one.")
@click.argument("job", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@jobs.cluster_options
def command(job: str | None, as_json: bool, cluster: jobs.Cluster) -> None:
    """List the jobs, or show one with its WCSS, sizes and centers so far.

    JOB is a job's name, or the path of its result. A job is running, done, stopped, failed, or lost if its
    process has died. Running the command of a job that is not done resumes it.
    """
    with cluster.store() as store:
        records = state.jobs(store) if job is None else [_with_centers(jobs.find(store, job))]
    if as_json:
        click.echo(json.dumps([_brief(record) for record in records] if job is None else records[0], indent=2))
    elif job is not None:
        _show_job(records[0])
    elif records:
        headings = ["job", "state", "started", "peers", "iteration", "wcss", "result"]
        show_table(headings, map(_cells, records), left=("job", "state", "started", "result"))
    else:
        show("There are no jobs.")


def _brief(record: state.Record) -> state.Record:
    progress = {name: value for name, value in record.get("progress", {}).items() if not isinstance(value, list)}
    return {name: value for name, value in record.items() if name != "log"} | {"progress": progress}


def _with_centers(record: state.Record) -> state.Record:
    """Centers that are too large for the record are read from the job's file, where this host can see it."""
    progress, path = record.get("progress"), record["result"] if record["state"] == "done" else record.get("checkpoint")
    if progress and path and (progress["centers"] is None or record["state"] == "done") and Path(path).is_file():
        from peermeans.kmeans.results.file import load_model

        with contextlib.suppress(InputError):
            model = load_model(path)
            centers = model.preparation.to_input_units(model.centers)
            progress |= {"columns": list(model.preparation.columns), "centers": centers.tolist()}
    return record


def _cells(record: state.Record) -> list[str]:
    progress = record.get("progress")
    figures = [str(progress["iteration"]), f"{progress['wcss']:.7g}"] if progress else ["-", "-"]
    peers = str(len(record.get("members", [])) or "-")
    return [record["name"], record["state"], _time(record["started"]), peers, *figures, record["result"]]


def _show_job(record: state.Record) -> None:
    holder, progress, running = record["holder"], record.get("progress"), record["state"] == "running"
    hosts = [member["host"] for member in record.get("members", [])]
    doing = f" ({'stopping' if record['cancel'] or record.get('stopping') else record.get('stage')})" if running else ""
    facts = {
        "Job": record["name"],
        "State": record["state"] + doing,
        "Started": f"{_time(record['started'])} by process {holder['pid']} on {holder['host']}",
        "Updated": _time(record["updated"]),
        "Input": " ".join(record.get("inputs", [])),
        "Settings": ", ".join(f"{n} {value}" for n, value in record.get("settings", {}).items() if value is not None),
        "Peers": ", ".join(f"{hosts.count(host)} on {host}" for host in dict.fromkeys(hosts)),
        "Restarts": record.get("restarts"),
        "First error": record["error"],
        "Checkpoint": record.get("checkpoint"),
        "Result": record["result"],
        "Progress": progress and "iteration {iteration}, WCSS {wcss!r}, {moved:,} rows moved".format(**progress),
    }
    show(*(f"{name + ':':<13}{value}" for name, value in facts.items() if value))
    if progress and (progress["centers"] or progress["sizes"]):
        _show_clusters(progress["sizes"] or [], progress["centers"] or [], progress["columns"] or [])


def _show_clusters(sizes: list[int], centers: list[list[float]], columns: list[str]) -> None:
    count = len(centers or sizes)

    def cells(i: int) -> list[str]:
        center = [f"{value:.7g}" for value in centers[i][:_MOST_COLUMNS]] if centers else []
        return [str(i), f"{sizes[i]:,}" if len(sizes) == count else "-", *center]

    show("")
    more = ["..."] if len(columns) > _MOST_COLUMNS else []
    rows = (["..."] if i is None else cells(i) for i in ends(count))
    show_table(["cluster", "size", *columns[:_MOST_COLUMNS], *more], rows)


def _time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
