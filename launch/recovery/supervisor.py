"""The supervisor holds the job's lock, starts the ranks, and starts them all again when one is lost.

Rank 0 always runs beside it. So the log, the checkpoint and the result stay on the host where the command was
given, whichever other host is lost, and the agents never write a file of the job's.
"""

import contextlib
import dataclasses
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from peermeans.bsp import state
from peermeans.bsp.state.job import DONE
from peermeans.launch import stopping
from peermeans.launch.failures import RunError, say
from peermeans.launch.recovery import agent, keeper
from peermeans.launch.recovery.group import Group, Host, LossError
from peermeans.launch.recovery.wire import Wire

AGENT_TIMEOUTS = 3  # how many timeouts the agents that were asked for may take to appear
_CALL_ERRORS = (OSError, EOFError, ValueError)


@dataclass(frozen=True)
class Supervision:
    arguments: list[str]  # of `peermeans fit`
    ranks: int
    retries: int
    agents: int  # to wait for at the start
    timeout: float
    secret: bytes | None  # without it, all ranks run on this host


class Supervisor:
    def __init__(self, job: state.Job, plan: Supervision) -> None:
        self._job, self._plan = job, plan
        self._passed_over: set[str] = set()
        self._listed: list[agent.Listing] = []

    def run(self) -> int:
        """Return the exit status of the ranks. An error that they report, such as bad input, is not tried again."""
        self._await_agents()
        first_loss, restarts = None, 0
        while True:
            try:
                with self._started(after_a_loss=restarts > 0) as group:
                    return group.watch()
            except LossError as loss:
                first_loss = first_loss or str(loss)
                if loss.host is not None and loss.host.agent is not None:
                    self._passed_over.add(loss.host.agent)
                with contextlib.suppress(state.UnreachableError):
                    if self._job.update(error=str(loss), restarts=restarts)["state"] == DONE:
                        return 0  # lost after the result was written
                if stopping.cause():
                    raise stopping.error(stopping.cause()) from None
                if restarts == self._plan.retries:
                    earlier = f" The first failure: {first_loss}." if first_loss != str(loss) else ""
                    raise RunError(
                        f"{loss}, and no restart is left (--retries {restarts}).{earlier} "
                        "Run the command again to resume."
                    ) from None
                restarts += 1
                with contextlib.suppress(state.UnreachableError):
                    self._job.update(restarts=restarts, members=[], stage="restarting")
                say(f"{loss}; restarting ({restarts} of {self._plan.retries})")

    def _await_agents(self) -> None:
        limit = AGENT_TIMEOUTS * self._plan.timeout
        deadline = time.monotonic() + limit
        while self._plan.agents and (count := len(self._list_agents())) < self._plan.agents:
            if self._job.confirm()["cancel"]:
                stopping.request(stopping.CANCEL)
            stopping.check()
            if time.monotonic() > deadline:
                raise RunError(
                    f"only {count} of {self._plan.agents} agents came within {limit:g} s; "
                    "start 'peermeans agent' on the other hosts, or lower --agents"
                )
            time.sleep(0.1)

    @contextlib.contextmanager
    def _started(self, after_a_loss: bool) -> Iterator[Group]:
        plan, name = self._plan, secrets.token_hex(8)
        run = f"{self._job.name}/{self._job.run}"
        order = keeper.Order(name, run, plan.arguments, str(Path.cwd()), 0, 0, plan.ranks, plan.timeout, after_a_loss)
        with contextlib.ExitStack() as stack:
            calls = [call for call in self._call_agents() if stack.enter_context(call.wire.connection)]
            hosts, first = [], 1
            for call, count in zip(calls, spread(plan.ranks - 1, calls), strict=True):
                if count == 0:
                    call.wire.close()
                    continue
                hosts.append(Host(str(call.agent), call.wire, range(first, first + count), call.agent.name))
                try:
                    call.place(dataclasses.replace(order, first=first, count=count), plan.secret or b"")
                except _CALL_ERRORS as error:
                    raise LossError(f"the agent on {call.agent} started no rank: {error}", hosts[-1]) from None
                first += count
            own = dataclasses.replace(order, count=1 if hosts else plan.ranks)
            wire = stack.enter_context(_own_keeper(own, calls[0].own_address if hosts else None))
            yield Group(name, [Host(socket.gethostname(), wire, range(own.count)), *hosts], plan.timeout)

    def _list_agents(self) -> list[agent.Listing]:
        return agent.listed(self._job.store, self._plan.secret or b"")

    def _call_agents(self) -> list[agent.Call]:
        if self._plan.secret is None or self._plan.ranks == 1:
            return []
        with contextlib.suppress(state.UnreachableError):  # the last list will do
            self._listed = self._list_agents()
        wanted = [listing for listing in self._listed if listing.name not in self._passed_over]
        if not wanted:
            say("no agent is at hand, so all ranks run on this host")
            return []
        with ThreadPoolExecutor(len(wanted)) as pool:
            return list(filter(None, pool.map(self._call, sorted(wanted, key=lambda one: (one.address, one.port)))))

    def _call(self, listing: agent.Listing) -> agent.Call | None:
        try:
            return agent.Call(listing, self._plan.timeout)
        except _CALL_ERRORS as error:
            say(f"going on without the agent on {listing}: {error}")
            self._passed_over.add(listing.name)
            return None


def spread(ranks: int, calls: list[agent.Call]) -> list[int]:
    """How many ranks each agent gets: in proportion to its cores, with rank 0 counted on its own host."""
    beside = [int(call.agent.address == call.own_address) for call in calls]
    counts = [0] * len(calls)
    for _ in range(ranks if calls else 0):
        least_busy = min(range(len(calls)), key=lambda i: (counts[i] + beside[i]) / calls[i].agent.cores)
        counts[least_busy] += 1
    return counts


@contextlib.contextmanager
def _own_keeper(order: keeper.Order, address: str | None) -> Iterator[Wire]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = keeper.start(order, theirs, address)
    ours.settimeout(order.timeout)
    try:
        yield Wire(ours)
    finally:
        ours.close()  # at which the keeper ends its ranks
        try:
            process.wait(order.timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        keeper.sweep(order.group)
