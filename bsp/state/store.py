"""What job state asks of its home."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

Record: TypeAlias = dict[str, Any]  # JSON, well under ZooKeeper's 1 MB


class StateError(Exception):
    """The job state cannot be used. The message names the cause."""


class UnreachableError(StateError):
    """The store did not answer in time. It may come back."""


class Store(Protocol):
    """Records and claims under keys of the form "folder/name". Threads may share a store; no call waits for ever."""

    def read(self, key: str) -> Record | None: ...

    def update(self, key: str, change: Callable[[Record | None], Record]) -> Record:
        """Replace a record, with no other write in between. `change` may be called again, or raise to refuse."""

    def delete(self, key: str) -> None: ...

    def names(self, folder: str) -> list[str]:
        """The names of a folder's records or claims, sorted."""

    def claim(self, key: str, holder: Record) -> Record:
        """Take a key, if it is free, until the store is closed or this process dies. Returns who holds it now."""

    def holder(self, key: str) -> Record | None:
        """Who has claimed a key and is still alive."""

    def close(self) -> None: ...
