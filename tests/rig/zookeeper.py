"""Debian's ZooKeeper, started by the tests."""

import contextlib
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

from kazoo.client import KazooClient
from support import require

from rig.processes import wait_until

JARS = [Path("/usr/share/java/zookeeper.jar"), Path("/usr/share/java/slf4j-simple.jar")]
SETTINGS = """
tickTime=200
initLimit=100
syncLimit=50
maxSessionTimeout=120000
forceSync=no
admin.enableServer=false
4lw.commands.whitelist=srvr
"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def plain_client(hosts):
    client = KazooClient(hosts)
    client.start()
    yield client
    client.stop()
    client.close()


class Ensemble:
    """Servers on the loopback address, or one server inside a test's own network namespace."""

    def __init__(self, folder, size=1, address="127.0.0.1", port=None, prefix=()):
        require(JARS[0].exists() and shutil.which("java"), "ZooKeeper is missing: apt-get install zookeeper")
        ports = free_ports(3 * size)
        self.address, self.ports, self._prefix = address, [port] if port else ports[:size], list(prefix)
        self.hosts = ",".join(f"{address}:{port}" for port in self.ports)
        self.processes, self._homes = {}, [folder / f"zookeeper{number}" for number in range(size)]
        peers = [f"server.{i + 1}={address}:{ports[size + i]}:{ports[2 * size + i]}\n" for i in range(size)]
        for number, home in enumerate(self._homes):
            home.mkdir()
            (home / "myid").write_text(str(number + 1))
            own = f"dataDir={home}\nclientPortAddress={address}\nclientPort={self.ports[number]}\n"
            (home / "zoo.cfg").write_text(SETTINGS + own + "".join(peers if size > 1 else []))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start the servers that are not running, with the data that they had."""
        for number, home in enumerate(self._homes):
            if number not in self.processes:
                java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", ":".join(map(str, JARS))]
                main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
                with (home / "log").open("w") as log:
                    command = [*self._prefix, *java, main, home / "zoo.cfg"]
                    self.processes[number] = subprocess.Popen(command, stdout=log, stderr=log)
        if self._prefix:  # out of this process's reach
            wait_until(lambda: "Using checkIntervalMs" in (self._homes[0] / "log").read_text(), "ZooKeeper")
        else:
            wait_until(lambda: all("Mode:" in self._ask(number) for number in self.processes), "ZooKeeper", 0.05)

    def kill(self, *numbers):
        for number in numbers or list(self.processes):
            self.processes[number].kill()
            self.processes.pop(number).wait()

    def empty_part(self):
        """Hosts with a path, under which a test has the nodes to itself."""
        with plain_client(self.hosts) as client:
            return self.hosts + client.create(f"/{secrets.token_hex(4)}")

    def leader(self):
        return wait_until(lambda: [n for n in self.processes if "Mode: leader" in self._ask(n)], "a leader")[0]

    def _ask(self, number):
        try:
            with socket.create_connection((self.address, self.ports[number]), 1) as connection:
                connection.sendall(b"srvr")
                return connection.makefile().read()
        except OSError:
            return ""
