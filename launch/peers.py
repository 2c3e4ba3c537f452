"""Running a command's BSP program: on the ranks under an MPI launcher, and on threads otherwise."""

from collections.abc import Callable
from typing import TypeVar

from peermeans import bsp
from peermeans.bsp import host
from peermeans.bsp.threads import Linger
from peermeans.bsp.transport import Letter, Link, Outbox
from peermeans.kmeans.errors import InputError
from peermeans.launch import launcher, stopping
from peermeans.launch.recovery.pulse import Pulse

T = TypeVar("T")

_world: bsp.Peer | None = None  # this rank, for as long as `together` runs
_pulse = Pulse.of_this_rank()


def launched_ranks() -> int | None:
    """The number of MPI ranks that run this command, or None without a launcher."""
    return None if _world is None else _world.size


def run_peers(program: Callable[[bsp.Peer], T], threads: int | None = None, linger: Linger | None = None) -> T:
    """Run a program, and return the result of this process's first peer. Threads default to one a core."""
    if _world is None:
        return bsp.run(program, _Watched(bsp.Threads(threads or host.cores(), linger)))[0]
    if threads not in (None, 1):
        raise InputError("each MPI rank is one thread; leave out --threads and start more ranks")
    from peermeans.bsp.mpi import Ranks

    _world.sync()  # a rank that failed on its way here is met now, and is not waited for below
    try:
        return bsp.run(program, _Watched(Ranks()))[0]
    finally:
        _pulse.beat(waiting=False)


def together(command: Callable[[], None], launch: launcher.Launch) -> None:
    """Start MPI and run a whole command, so that a failure anywhere on one rank is raised on all."""

    def program(peer: bsp.Peer) -> None:
        global _world
        _world = peer
        try:
            command()
        finally:
            _world = None

    _pulse.beat(waiting=True)
    with stopping.listening(at_once=False):
        bsp.run(program, _Watched(_start_mpi(launch)))


def _start_mpi(launch: launcher.Launch) -> bsp.Transport:
    advice = "Use the mpirun that was installed beside peermeans, or set MPI4PY_LIBMPI to the launcher's MPI library."
    try:
        from peermeans.bsp import mpi
    except (ImportError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise launcher.MismatchError(f"no MPI library for {launch.launcher} ({reason}). {advice}") from error
    if launch.launcher == launcher.OPEN_MPI and mpi.library() != "Open MPI":  # MPICH would abort as it starts
        raise launcher.MismatchError(f"{launch.launcher} does not match the MPI library, {mpi.library()}. {advice}")
    ranks = mpi.Ranks()
    if ranks.size != launch.size:
        raise launcher.MismatchError(
            f"{launch.launcher} started {launch.size} ranks, but the MPI library sees {ranks.size}: "
            f"they do not match. {advice}"
        )
    return ranks


class _Watched:
    """A transport whose peers obey a stop request between supersteps, and show a supervisor when they wait."""

    def __init__(self, transport: bsp.Transport) -> None:
        self._transport = transport

    def start(self, program: Callable[[Link], T]) -> list[T]:
        def watched(link: Link) -> T:
            _pulse.beat(waiting=False)
            try:
                return program(_WatchedLink(link))
            finally:
                _pulse.beat(waiting=True)

        _pulse.beat(waiting=True)
        return self._transport.start(watched)


class _WatchedLink:
    def __init__(self, link: Link) -> None:
        self.rank, self.size = link.rank, link.size
        self._link = link

    def exchange(self, outbox: Outbox, more: bool) -> tuple[list[Letter], bool]:
        stopping.check()
        _pulse.beat(waiting=True)
        received = self._link.exchange(outbox, more)
        _pulse.beat(waiting=False)
        return received
