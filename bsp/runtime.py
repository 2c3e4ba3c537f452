"""Starting a BSP program."""

from collections.abc import Callable

from peermeans.bsp.peer import Peer
from peermeans.bsp.transport import T, Transport


def run(program: Callable[[Peer], T], transport: Transport) -> list[T]:
    """Run `program` on every peer, and return the results of this process's peers in rank order.

    That is every peer for threads, and one under MPI. When a peer fails, the others end at their next
    `sync`, and `run` raises that failure in every process.
    """
    return transport.start(lambda link: program(Peer(link)))
