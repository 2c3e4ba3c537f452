"""An agent offers its host in ZooKeeper, and starts ranks for supervisors that prove the shared secret.

The agent sends a random challenge. The supervisor answers with its order, signed together with the challenge.
"""

import contextlib
import dataclasses
import hmac
import json
import secrets
import socket
import socketserver
import subprocess
import threading
from dataclasses import dataclass
from importlib.metadata import version

from peermeans.bsp import host, state
from peermeans.launch.failures import say
from peermeans.launch.recovery import keeper
from peermeans.launch.recovery.wire import Message, Wire

SECONDS_TO_GREET = 20.0
_SECONDS_TO_ORDER = 3 * SECONDS_TO_GREET  # a supervisor greets all agents before it orders
_LISTING, _ORDER = "listing", "order"  # what a proof is for, so that none serves for the other


@dataclass(frozen=True)
class Listing:
    """What an agent says of itself in the store."""

    name: str  # new at each start
    host: str
    address: str
    port: int
    cores: int
    version: str

    def __str__(self) -> str:
        return f"{self.host} ({self.address})"


def listed(store: state.Store, secret: bytes) -> list[Listing]:
    """The agents that prove the secret. Anyone could write a listing before ZooKeeper's nodes were closed."""
    found = filter(None, (store.holder(f"agents/{name}") for name in store.names("agents")))
    texts = [text for signed in found if (text := _proven(signed, secret, _LISTING)) is not None]
    names = [field.name for field in dataclasses.fields(Listing)]
    return [Listing(*map(json.loads(text).get, names)) for text in texts]  # another release may say more


class Call:
    """A supervisor's connection to an agent. Raises OSError, EOFError or ValueError if the agent is of no use."""

    def __init__(self, agent: Listing, timeout: float) -> None:
        if agent.version != version("peermeans"):
            raise ValueError(f"it runs peermeans {agent.version}, not {version('peermeans')}")
        self.agent = agent
        self.wire = Wire(socket.create_connection((agent.address, agent.port), min(timeout, SECONDS_TO_GREET)))
        self.own_address: str = self.wire.connection.getsockname()[0]
        try:
            self._challenge = str(self.wire.answer().get("challenge"))
        except BaseException:
            self.wire.close()
            raise

    def place(self, order: keeper.Order, secret: bytes) -> None:
        """From the agent's answer on, the wire leads to a keeper."""
        self.wire.send(**_signed(order, secret, f"{_ORDER} {self._challenge}"))
        if refusal := self.wire.answer().get("refusal"):
            raise ValueError(f"it refused the order: {refusal}")


class Agent(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, address: str, port: int, secret: bytes) -> None:
        self.secret = secret
        self.keepers: set[subprocess.Popen[bytes]] = set()
        super().__init__((address, port), _Handler)
        name, (address, port) = secrets.token_hex(8), self.socket.getsockname()
        self.listing = Listing(name, socket.gethostname(), address, port, host.cores(), version("peermeans"))

    def stay_listed(self, store: state.Store, until: threading.Event, interval: float) -> None:
        """Claim the listing again and again: it goes whenever ZooKeeper has not heard from this host."""
        while not until.wait(interval):
            with contextlib.suppress(state.UnreachableError):
                self.list_in(store)

    def list_in(self, store: state.Store) -> None:
        store.claim(f"agents/{self.listing.name}", _signed(self.listing, self.secret, _LISTING))

    def server_close(self) -> None:
        super().server_close()
        for process in list(self.keepers):
            process.terminate()
            process.wait()


class _Handler(socketserver.BaseRequestHandler):
    server: Agent

    def handle(self) -> None:
        self.request.settimeout(_SECONDS_TO_ORDER)
        wire, challenge = Wire(self.request), secrets.token_hex(16)
        wire.send(challenge=challenge)
        try:
            order = _verify(wire.answer(), challenge, self.server.secret)
            wire.send()
            wire.answer()  # the supervisor's word to start, so that it reads nothing of the keeper's too early
        except EOFError:
            return  # a health check, or a supervisor that has no rank for this host
        except (ValueError, TypeError, RecursionError) as error:
            say(f"refused a request from {self.client_address[0]}: {error}")
            wire.send(refusal=str(error))
            return
        say(f"starting {order.count} of {order.size} ranks for {self.client_address[0]}")
        process = keeper.start(order, self.request, self.server.listing.address)
        self.server.keepers.add(process)
        process.wait()
        self.server.keepers.discard(process)
        keeper.sweep(order.group)  # in case the keeper was killed


def _verify(request: Message, challenge: str, secret: bytes) -> keeper.Order:
    if (text := _proven(request, secret, f"{_ORDER} {challenge}")) is None:
        raise ValueError("it does not prove the shared secret")
    order = keeper.Order(**json.loads(text))
    if order.first < 1:
        raise ValueError("rank 0, which alone writes files, runs only beside its supervisor")
    if not order.first < order.first + order.count <= order.size:
        raise ValueError("its ranks are not among the job's")
    if not str(order.group).isalnum():
        raise ValueError("the group's name is not plain")
    return order


def _signed(content: Listing | keeper.Order, secret: bytes, purpose: str) -> Message:
    text = json.dumps(dataclasses.asdict(content))
    return {"text": text, "proof": _proof(secret, purpose, text)}


def _proven(signed: Message, secret: bytes, purpose: str) -> str | None:
    text, proof = str(signed.get("text")), json.dumps(signed.get("proof"))
    return text if hmac.compare_digest(proof, json.dumps(_proof(secret, purpose, text))) else None


def _proof(secret: bytes, purpose: str, text: str) -> str:
    return hmac.new(secret, json.dumps([purpose, text]).encode(), "sha256").hexdigest()
