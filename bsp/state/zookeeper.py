"""Job state in ZooKeeper: a node for each key, and ephemeral nodes as claims. No other module imports kazoo."""

import contextlib
import hmac
import json
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from kazoo import exceptions
from kazoo.client import KazooClient
from kazoo.handlers.threading import KazooTimeoutError
from kazoo.retry import KazooRetry
from kazoo.security import make_digest_acl

from peermeans.bsp.state.store import Record, StateError, UnreachableError

ROOT = "/peermeans"
_USER = "peermeans"
_SECONDS_TO_CLOSE = 2.0
_PASSING = (exceptions.ConnectionLoss, exceptions.SessionExpiredError, exceptions.SessionMovedError, KazooTimeoutError)

_log = logging.getLogger(__name__)  # kazoo's; without a handler, each try to reconnect would be printed
_log.addHandler(logging.NullHandler())


class ZooKeeperStore:
    """`timeout` is both the life of a silent holder's claims and the longest that a call waits for the servers."""

    def __init__(self, hosts: str, secret: bytes | None = None, timeout: float = 10.0) -> None:
        self._hosts, self._timeout = hosts, timeout
        login, self._acl = None, None
        if secret is not None:
            # The password crosses the network as it is, so it must not give away the secret.
            password = hmac.new(secret, b"zookeeper", "sha256").hexdigest()
            login, self._acl = [("digest", f"{_USER}:{password}")], [make_digest_acl(_USER, password, all=True)]
        retry = KazooRetry(max_tries=-1, delay=0.05, max_delay=0.25)
        try:
            self._client = KazooClient(
                hosts, timeout, auth_data=login, default_acl=self._acl, connection_retry=retry, logger=_log
            )
        except ValueError as error:
            raise ValueError(f"{hosts!r} is not a list of ZooKeeper servers, such as zk1:2181,zk2:2181") from error
        self._client.start_async()
        try:
            self._prepare_root()
        except BaseException:
            self.close()
            raise

    def read(self, key: str) -> Record | None:
        return self._get(key)[0]

    def update(self, key: str, change: Callable[[Record | None], Record]) -> Record:
        while True:  # each round that fails means that another writer got through
            before, version = self._get(key)
            record = change(before)
            with contextlib.suppress(exceptions.BadVersionError, exceptions.NodeExistsError, exceptions.NoNodeError):
                if version is None:
                    self._call(self._client.create_async, f"{ROOT}/{key}", json.dumps(record).encode(), makepath=True)
                else:
                    self._call(self._client.set_async, f"{ROOT}/{key}", json.dumps(record).encode(), version)
                return record

    def delete(self, key: str) -> None:
        with contextlib.suppress(exceptions.NoNodeError):
            self._call(self._client.delete_async, f"{ROOT}/{key}")

    def names(self, folder: str) -> list[str]:
        return self._children(f"{ROOT}/{folder}")

    def claim(self, key: str, holder: Record) -> Record:
        data = json.dumps(holder).encode()
        while (current := self.holder(key)) is None:
            with contextlib.suppress(exceptions.NodeExistsError):
                self._call(self._client.create_async, f"{ROOT}/{key}", data, ephemeral=True, makepath=True)
        return current

    def holder(self, key: str) -> Record | None:
        self._call(self._client.sync_async, ROOT)  # a follower may not have heard of an expiry yet
        return self.read(key)

    def close(self) -> None:
        def end_session() -> None:
            with contextlib.suppress(exceptions.KazooException, OSError):
                self._client.stop()
                self._client.close()

        closing = threading.Thread(target=end_session, daemon=True)  # kazoo would wait long for a silent server
        closing.start()
        closing.join(_SECONDS_TO_CLOSE)

    def _prepare_root(self) -> None:
        try:
            with contextlib.suppress(exceptions.NodeExistsError):
                self._call(self._client.create_async, ROOT)
        except exceptions.NoNodeError:
            raise StateError(f"the path at the end of {self._hosts} does not exist in ZooKeeper") from None
        if self._acl is not None and self._call(self._client.get_acls_async, ROOT)[0] != self._acl:
            self._close_to_others(ROOT)

    def _close_to_others(self, path: str) -> None:
        """For nodes from before there was a secret. The root comes last, as it shows that all is done."""
        for name in self._children(path):
            self._close_to_others(f"{path}/{name}")
        with contextlib.suppress(exceptions.NoNodeError):
            self._call(self._client.set_acls_async, path, self._acl)

    def _children(self, path: str) -> list[str]:
        try:
            return sorted(self._call(self._client.get_children_async, path))
        except exceptions.NoNodeError:
            return []

    def _get(self, key: str) -> tuple[Record | None, int | None]:
        try:
            data, node = self._call(self._client.get_async, f"{ROOT}/{key}")
        except exceptions.NoNodeError:
            return None, None
        return json.loads(data), node.version

    def _call(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """One request with a deadline. kazoo's plain calls wait for ever while the servers are away."""
        deadline = time.monotonic() + self._timeout
        while (left := deadline - time.monotonic()) > 0:
            try:
                if self._client.connected:
                    return method(*arguments, **options).get(timeout=left)
            except _PASSING:
                pass
            except exceptions.NoAuthError:
                raise StateError(
                    f"the jobs in ZooKeeper at {self._hosts} are closed to this user; "
                    "set PEERMEANS_SECRET_FILE to the cluster's secret"
                ) from None
            time.sleep(0.01)
        raise UnreachableError(f"ZooKeeper at {self._hosts} did not answer within {self._timeout:g} s")
