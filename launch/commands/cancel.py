"""`peermeans cancel`: stop a running job."""

import time

import click

from peermeans.bsp import state
from peermeans.bsp.state.job import RUNNING
from peermeans.kmeans.errors import InputError
from peermeans.launch import jobs
from peermeans.launch.terminal import show


@click.command("cancel", short_help="Stop a job, and keep its checkpoint.")
@click.argument("job")
@jobs.cluster_options
def command(job: str, cluster: jobs.Cluster) -> None:
    """Stop JOB at its next superstep, and wait for that for up to --timeout seconds.

    JOB is a job's name, or the path of its result. The job keeps a checkpoint: `predict` takes it as a model,
    and running the job's command again resumes from it.
    """
    with cluster.store() as store:
        record = jobs.find(store, job)
        name, holder = record["name"], record["holder"]
        if record["state"] != RUNNING:
            raise InputError(f"the job {name} is not running: it is {record['state']}")
        state.cancel(store, record)
        deadline = time.monotonic() + cluster.timeout
        while store.holder(f"locks/{name}") == holder:
            if time.monotonic() > deadline:
                show(f"{name} will stop at its next superstep.")
                return
            time.sleep(0.05)
        record = jobs.find(store, name)
    kept = f" The model so far is in {record['checkpoint']}" if record.get("checkpoint") else ""
    show(f"{name} is {record['state']}.{kept}")
