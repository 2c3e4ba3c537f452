"""Where the commands find the job state, and the options that say so."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import platformdirs

from peermeans.bsp import state
from peermeans.bsp.state.folder import FolderStore
from peermeans.kmeans.errors import InputError
from peermeans.launch.failures import RunError

FOLDER_VARIABLE, SECRET_VARIABLE = "PEERMEANS_STATE", "PEERMEANS_SECRET_FILE"
SHORTEST_SECRET = 16


@dataclass(frozen=True)
class Cluster:
    zookeeper: str | None = None
    timeout: float = 10.0  # the silence after which a rank, a host or a lock is given up

    @contextlib.contextmanager
    def store(self) -> Iterator[state.Store]:
        try:
            with contextlib.closing(self._open()) as store:
                yield store
        except state.BusyError as error:
            raise InputError(str(error)) from error
        except state.StateError as error:
            raise RunError(str(error)) from error

    def _open(self) -> state.Store:
        if self.zookeeper:
            from peermeans.bsp.state.zookeeper import ZooKeeperStore

            try:
                return ZooKeeperStore(self.zookeeper, secret(), self.timeout)
            except ValueError as error:
                raise InputError(str(error)) from error
        if chosen := os.environ.get(FOLDER_VARIABLE):
            return FolderStore(Path(chosen), self.timeout)
        try:
            return FolderStore(platformdirs.user_state_path("peermeans"), self.timeout)
        except (OSError, state.StateError):  # no home to write to, as in many containers
            return FolderStore(Path(tempfile.gettempdir()) / f"peermeans-state-{os.getuid()}", self.timeout)


def cluster_options(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command the keyword `cluster`."""

    @click.option(
        "--zookeeper",
        metavar="HOSTS",
        envvar="PEERMEANS_ZOOKEEPER",
        show_envvar=True,
        help="Keep the job state in ZooKeeper, such as zk1:2181,zk2:2181, and not in a local folder.",
    )
    @click.option(
        "--timeout",
        metavar="SECONDS",
        type=click.IntRange(1, 3600),
        default=int(Cluster.timeout),
        envvar="PEERMEANS_TIMEOUT",
        show_default=True,
        help="How long a rank, a host or ZooKeeper may be silent before it counts as lost.",
    )
    @functools.wraps(function)
    def with_cluster(*arguments: Any, zookeeper: str | None, timeout: int, **options: Any) -> None:
        function(*arguments, cluster=Cluster(zookeeper, timeout), **options)

    return with_cluster


def secret() -> bytes | None:
    """The cluster's shared secret. It is read from a file, as command lines and environments get into logs."""
    if not (path := os.environ.get(SECRET_VARIABLE)):
        return None
    try:
        content = Path(path).read_bytes().strip()
    except OSError as error:
        raise InputError(f"cannot read {path}, which {SECRET_VARIABLE} names: {error.strerror}") from error
    if len(content) < SHORTEST_SECRET:
        raise InputError(f"the secret in {path} is too short; it needs at least {SHORTEST_SECRET} random characters")
    return content


def find(store: state.Store, name: str) -> state.Record:
    """A job's record, by its name or by the path of its result."""
    record = state.find(store, name)
    if record is None:
        result = str(Path(name).resolve())
        record = next((job for job in reversed(state.jobs(store)) if job["result"] == result), None)
    if record is None:
        raise InputError(f"there is no job {name}; 'peermeans status' lists the jobs")
    return record
