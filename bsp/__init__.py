"""A small bulk synchronous parallel runtime: peers exchange NumPy records in supersteps."""

from peermeans.bsp.peer import Channel, Peer
from peermeans.bsp.runtime import run
from peermeans.bsp.threads import Threads
from peermeans.bsp.transport import PeerError, Transport

__all__ = ["Channel", "Peer", "PeerError", "Threads", "Transport", "run"]
