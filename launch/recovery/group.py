"""One start of all ranks, watched until it ends well or a rank or host is lost."""

import selectors
import signal
import time
from dataclasses import dataclass, field

from peermeans.launch import stopping
from peermeans.launch.recovery.pmi import Directory
from peermeans.launch.recovery.wire import SECONDS_BETWEEN_BEATS, Message, Wire

DEADLOCK_TIMEOUTS = 3  # how many timeouts all ranks may wait for each other, as in a large exchange
_LONGEST_TICK = 0.5  # a pause of the supervisor itself is nobody's silence


@dataclass(eq=False)
class Host:
    name: str
    wire: Wire  # to its keeper
    ranks: range
    agent: str | None = None  # the name of its listing; None for the supervisor's own host
    silence: float = 0.0
    stopped: dict[int, float] = field(default_factory=dict)  # by rank: for how long


class LossError(Exception):
    """The group cannot go on. With `host`, that host is to blame."""

    def __init__(self, message: str, host: Host | None = None) -> None:
        super().__init__(message)
        self.host = host


class Group:
    def __init__(self, name: str, hosts: list[Host], timeout: float) -> None:
        self._hosts, self._timeout = hosts, timeout
        self._host_of = [host for host in hosts for _ in host.ranks]
        self._directory = Directory(name, [len(host.ranks) for host in hosts])
        self._idle = 0.0  # for how long no rank has been active
        self._signalled = False
        self._status: int | None = None

    def watch(self) -> int:
        """Return rank 0's exit status once it has ended in good order, having said all there is to say."""
        with selectors.DefaultSelector() as selector:
            for host in self._hosts:
                selector.register(host.wire, selectors.EVENT_READ, host)
                host.wire.send()
            ticked = time.monotonic()
            while self._status is None:
                for key, _ in selector.select(SECONDS_BETWEEN_BEATS):
                    self._hear(key.data)
                if self._status is None and (passed := time.monotonic() - ticked) >= SECONDS_BETWEEN_BEATS:
                    ticked += passed
                    self._tick(min(passed, _LONGEST_TICK))
        return self._status

    def _hear(self, host: Host) -> None:
        try:
            messages = host.wire.messages()
        except EOFError:
            raise LossError(f"lost the connection to {host.name}", host) from None
        host.silence = 0.0
        for message in messages:
            self._take(message, host)

    def _take(self, message: Message, host: Host) -> None:
        match message:
            case {"rank": rank, "pmi": line}:
                self._idle = 0.0
                try:
                    replies = self._directory.answer(rank, line)
                except ConnectionAbortedError as error:
                    raise LossError(f"rank {rank} on {host.name} {error}") from None
                for to, reply in replies:
                    self._host_of[to].wire.send(rank=to, pmi=reply)
            case {"rank": rank, "status": status} if status < 0 or rank not in self._directory.finished:
                how = f"was killed by {_signal_name(-status)}" if status < 0 else f"ended early with status {status}"
                raise LossError(f"rank {rank} on {host.name} {how}")
            case {"rank": 0, "status": status}:
                self._status = status
            case {"active": active, "stopped": stopped}:
                host.stopped = {rank: host.stopped.get(rank, 0.0) for rank in stopped}
                if active:
                    self._idle = 0.0
            case {"failure": failure}:
                raise LossError(f"{host.name} {failure}", host)

    def _tick(self, seconds: float) -> None:
        if stopping.cause() and not self._signalled:
            if 0 not in self._directory.started:  # it has nothing to keep, and does not listen yet
                raise stopping.error(stopping.cause())
            self._signalled = True
            self._hosts[0].wire.send(signal=stopping.cause())
        for host in self._hosts:
            host.wire.send()
            host.silence += seconds
            if host.silence > self._timeout:
                raise LossError(f"{host.name} has been silent for {self._timeout:g} s", host)
            for rank in host.stopped:
                host.stopped[rank] += seconds
                if host.stopped[rank] > self._timeout:
                    raise LossError(f"rank {rank} on {host.name} has been stopped for {self._timeout:g} s")
        self._idle += seconds
        if self._idle > (limit := DEADLOCK_TIMEOUTS * self._timeout):
            raise LossError(f"all ranks have waited for each other for {limit:g} s, so a link between hosts is down")


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
