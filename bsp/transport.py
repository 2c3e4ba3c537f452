"""What the runtime asks of a way to carry messages."""

from collections.abc import Callable
from typing import Protocol, TypeAlias, TypeVar

T = TypeVar("T")

EVERYONE = -1
OUT_OF_STEP = "a peer ended while another one called sync"


Letter: TypeAlias = tuple[int, bytes | memoryview]  # a channel's number, and one batch of its records
Outbox: TypeAlias = dict[int, list[Letter]]  # by receiver: a rank, or EVERYONE


class PeerError(RuntimeError):
    """Another process of the job failed, with an error that cannot be raised here as itself."""


class Link(Protocol):
    """One peer's connection to the others."""

    rank: int
    size: int

    def exchange(self, outbox: Outbox, more: bool) -> tuple[list[Letter], bool]:
        """Wait for all peers. Return this peer's letters, by sender, and whether any peer passed `more`."""


class Transport(Protocol):
    def start(self, program: Callable[[Link], T]) -> list[T]:
        """Run the program on each peer of this process. If any peer of the job fails, raise its error."""
