"""The keeper starts one host's ranks, reports on them, and leaves nothing behind when the supervisor goes.

It is a process of its own, so that it outlives a supervisor or an agent that is killed.
"""

import contextlib
import ctypes
import dataclasses
import ipaddress
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from peermeans.launch import launcher
from peermeans.launch.recovery import pulse
from peermeans.launch.recovery.wire import SECONDS_BETWEEN_BEATS, Wire

_PYTHON = (sys.executable, "-P", "-m")  # -P: nothing is imported from the job's folder
_OTHER_LAUNCHERS = ("PMI_", "PMIX_", "OMPI_")  # one of them may have started the agent
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Order:
    """The ranks that one host is to run."""

    group: str  # a random name for this start of all ranks
    run: str  # "job/run", for which rank 0 writes the job state
    arguments: list[str]  # of `peermeans fit`
    folder: str
    first: int
    count: int
    size: int
    timeout: float
    after_a_loss: bool = False


def start(order: Order, supervisor: socket.socket, address: str | None) -> subprocess.Popen[bytes]:
    """Start a keeper on its connection to the supervisor. Other hosts, if there are any, reach this `address`."""
    command = [*_PYTHON, __name__, str(supervisor.fileno()), address or ""]
    with tempfile.TemporaryFile("w+") as written:
        json.dump(dataclasses.asdict(order), written)
        written.seek(0)
        # In a session of its own, the terminal's Ctrl-C and a kill of the caller's group do not reach it.
        return subprocess.Popen(command, stdin=written, pass_fds=[supervisor.fileno()], start_new_session=True)


def sweep(group: str) -> None:
    """Remove MPICH's shared memory, which a killed rank leaves. The ranks' temporary files have no names."""
    digest = 0x811C9DC5  # MPICH names it by the FNV-1a hash of the group's name
    for byte in group.encode():
        digest = (digest ^ byte) * 0x01000193 & 0xFFFFFFFF
    for path in Path("/dev/shm").glob(f"mpich_*_{digest:x}_*"):
        path.unlink(missing_ok=True)


class _Rank:
    def __init__(self, order: Order, number: int, environment: dict[str, str]) -> None:
        self.number = number
        ours, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile(buffering=0) as word:
            word.write(bytes(pulse.BYTES))
            own = {"PMI_RANK": number, "MPI_LOCALRANKID": number - order.first, "PMI_FD": theirs.fileno()}
            own[pulse.VARIABLE] = word.fileno()
            self.process = psutil.Popen(
                [*_PYTHON, "peermeans", "fit", *order.arguments],
                stdin=subprocess.DEVNULL,
                cwd=order.folder if Path(order.folder).is_dir() else "/",  # absolute paths still work there
                env=environment | {name: str(value) for name, value in own.items()},
                pass_fds=[theirs.fileno(), word.fileno()],
                preexec_fn=_die_with_parent,
            )
            self.pulse = pulse.Pulse(word.fileno())
        self.wire = Wire(ours)

    def is_stopped(self) -> bool:
        with contextlib.suppress(psutil.NoSuchProcess):
            return self.process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
        return False


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _environment(order: Order, address: str) -> dict[str, str]:
    defaults = {"UCX_LOG_LEVEL": "fatal"}  # it would write about each lost rank into the WCSS log
    if not address or ipaddress.ip_address(address).is_loopback:  # UCX's TCP does not work on the loopback device
        defaults["UCX_TLS"] = launcher.WITHIN_A_HOST
    else:
        interfaces = psutil.net_if_addrs().items()
        device = next((name for name, entries in interfaces if any(e.address == address for e in entries)), "all")
        defaults |= {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": device, "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}
    return {
        **defaults,
        **{name: value for name, value in os.environ.items() if not name.startswith(_OTHER_LAUNCHERS)},
        "PMI_SIZE": str(order.size),
        "MPI_LOCALNRANKS": str(order.count),
        launcher.SUPERVISED: order.run,
        **({launcher.AFTER_A_LOSS: "1"} if order.after_a_loss else {}),
    }


def _serve(supervisor: Wire, ranks: dict[int, _Rank], patience: float) -> None:
    """Pass PMI lines both ways and report on the ranks, until the supervisor goes or is silent for too long."""
    selector = selectors.DefaultSelector()
    selector.register(supervisor, selectors.EVENT_READ)
    for rank in ranks.values():
        selector.register(rank.wire, selectors.EVENT_READ, rank)
    heard, reported = time.monotonic(), 0.0
    while time.monotonic() - heard < patience:
        for key, _ in selector.select(SECONDS_BETWEEN_BEATS):
            if key.data is None:
                _obey(supervisor, ranks)
                heard = time.monotonic()
                continue
            try:
                for line in key.data.wire.lines():
                    supervisor.send(rank=key.data.number, pmi=line)
            except EOFError:
                selector.unregister(key.fileobj)
                with contextlib.suppress(psutil.TimeoutExpired):
                    key.data.process.wait(0.02)  # to report its end at once
                reported = 0.0
        if time.monotonic() - reported >= SECONDS_BETWEEN_BEATS:
            reported = time.monotonic()
            _report(supervisor, ranks)


def _obey(supervisor: Wire, ranks: dict[int, _Rank]) -> None:
    for message in supervisor.messages():
        match message:
            case {"rank": number, "pmi": line} if number in ranks:
                ranks[number].wire.send_line(line)
            case {"signal": number} if 0 in ranks:
                with contextlib.suppress(psutil.NoSuchProcess):
                    ranks[0].process.send_signal(number)


def _report(supervisor: Wire, ranks: dict[int, _Rank]) -> None:
    for rank in list(ranks.values()):
        if (status := rank.process.poll()) is not None:
            supervisor.send(rank=rank.number, status=status)
            del ranks[rank.number]
    stopped = [number for number, rank in ranks.items() if rank.is_stopped()]
    active = [number for number, rank in ranks.items() if rank.pulse.active() and number not in stopped]
    supervisor.send(active=bool(active), stopped=stopped)


def _main() -> None:
    order = Order(**json.load(sys.stdin))
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.settimeout(order.timeout)
    supervisor = Wire(connection)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    ranks: dict[int, _Rank] = {}
    try:
        environment = _environment(order, sys.argv[2])
        for number in range(order.first, order.first + order.count):
            ranks[number] = _Rank(order, number, environment)
            supervisor.send(active=True, stopped=[])
        # On its own host, a supervisor that is gone always closes the connection.
        _serve(supervisor, ranks, float("inf") if connection.family == socket.AF_UNIX else order.timeout)
    except EOFError:
        pass
    except OSError as error:
        supervisor.send(failure=f"could not start its ranks: {error}")
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for rank in ranks.values():
            with contextlib.suppress(psutil.NoSuchProcess):
                rank.process.kill()
        psutil.wait_procs([rank.process for rank in ranks.values()], order.timeout)
        sweep(order.group)


if __name__ == "__main__":
    _main()
