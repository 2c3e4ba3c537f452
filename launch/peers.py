"""Running a command's BSP program: on the ranks under an MPI launcher, and on threads otherwise."""

import socket
import zlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from peermeans import bsp
from peermeans.kmeans.errors import InputError
from peermeans.launch import host, launcher

T = TypeVar("T")

_world: bsp.Peer | None = None  # this rank, for as long as `together` runs


def launched_ranks() -> int | None:
    """The number of MPI ranks that run this command, or None without a launcher."""
    return None if _world is None else _world.size


def run_peers(program: Callable[[bsp.Peer], T], threads: int | None = None) -> T:
    """Run a program, and return the result of this process's first peer. Threads default to one a core."""
    if _world is None:
        return bsp.run(program, bsp.Threads(threads or host.cores()))[0]
    if threads not in (None, 1):
        raise InputError("each MPI rank is one thread; leave out --threads and start more ranks")
    from peermeans.bsp.mpi import Ranks

    _world.sync()  # a rank that failed on its way here is met now, and is not waited for below
    return bsp.run(program, Ranks())[0]


def memory_per_peer(peer: bsp.Peer, budget: int | None) -> int:
    """The least share that any peer gets of its host's budget, by default the memory that is free. Collective."""
    name = zlib.crc32(socket.gethostname().encode())
    names, budgets = peer.share(np.array([[name, budget or host.free_memory()]], np.int64)).T
    _, hosts, peers = np.unique(names, return_inverse=True, return_counts=True)
    return int((budgets // peers[hosts]).min())


def together(command: Callable[[], None], launch: launcher.Launch) -> None:
    """Start MPI and run a whole command, so that a failure anywhere on one rank is raised on all."""
    advice = (
        "Use the mpirun that was installed beside peermeans, or set MPI4PY_LIBMPI to the launcher's own MPI library."
    )
    try:
        from peermeans.bsp.mpi import Ranks
    except (ImportError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise launcher.MismatchError(f"no MPI library for {launch.launcher} ({reason}). {advice}") from error
    ranks = Ranks()
    if ranks.size != launch.size:
        raise launcher.MismatchError(
            f"{launch.launcher} started {launch.size} ranks, but the MPI library sees {ranks.size}: "
            f"they do not match. {advice}"
        )

    def program(peer: bsp.Peer) -> None:
        global _world
        _world = peer
        try:
            command()
        finally:
            _world = None

    bsp.run(program, ranks)
