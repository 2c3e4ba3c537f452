"""Hosts as network namespaces on a bridge, which has a namespace of its own. Nothing leads out of them."""

import contextlib
import secrets
import shutil
import subprocess

import psutil
from support import require

from rig.processes import alive, kill, wait_until

# Each host has its own name, /etc/hosts, /dev/shm and /run, so ranks can meet only over TCP.
_ENTER = """
echo "$1" > /proc/sys/kernel/hostname
mount --bind "$2/hosts" /etc/hosts
mount --bind "$2/$1/shm" /dev/shm
mount --bind "$2/run" /run
export TMPDIR="$2/$1/tmp"
shift 2
exec "$@"
"""


def _ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


class Network:
    def __init__(self, folder, hosts):
        possible = (
            shutil.which("ip") and not subprocess.run(["unshare", "-nmu", "true"], capture_output=True).returncode
        )
        require(possible, "network namespaces need root, and iproute2: apt-get install iproute2")
        self.folder, self.addresses = folder, {host: f"10.77.0.{n}" for n, host in enumerate(hosts, 1)}
        self._tag, self._made = f"peermeans-{secrets.token_hex(4)}", []
        (folder / "run").mkdir()
        lines = [f"{address} {host}\n" for host, address in self.addresses.items()]
        (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(lines))

    def __enter__(self):
        try:
            self._build()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for host in self._made:
            kill(self.processes(host))
            _ip("netns", "delete", self._space(host))

    def on(self, host):
        """What to put before a command so that it runs on a host."""
        enter = ["unshare", "--uts", "sh", "-ec", _ENTER, "sh", host, str(self.folder)]
        return ["ip", "netns", "exec", self._space(host), *enter]

    def link(self, host, up):
        """At the bridge's end, so that the host's packets vanish without an error."""
        _ip("-n", self._space("bridge"), "link", "set", host, *(["master", "bridge"] if up else ["nomaster"]))

    def part(self, one, other):
        """Two hosts lose each other, and still reach all the rest."""
        for host in (one, other):
            _ip("-n", self._space("bridge"), "link", "set", host, "type", "bridge_slave", "isolated", "on")

    def power_off(self, host):
        self.link(host, up=False)
        kill(doomed := self.processes(host))
        wait_until(lambda: not alive(doomed), f"the end of {host}")

    def processes(self, host):
        found = []
        for pid in _ip("netns", "pids", self._space(host)).split():
            with contextlib.suppress(psutil.NoSuchProcess):
                found.append(psutil.Process(int(pid)))
        return alive(found)

    def leftovers(self, host):
        return [path for kind in ("shm", "tmp") for path in (self.folder / host / kind).iterdir()]

    def clear(self, host):
        """As a reboot does."""
        for path in self.leftovers(host):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _build(self):
        for host in ("bridge", *self.addresses):
            _ip("netns", "add", self._space(host))
            self._made.append(host)
        bridge = self._space("bridge")
        _ip("-n", bridge, "link", "add", "name", "bridge", "up", "type", "bridge")
        for host, address in self.addresses.items():
            space = self._space(host)
            _ip("-n", bridge, "link", "add", "name", host, "up", "type", "veth", "peer", "name", "eth0", "netns", space)
            _ip("-n", space, "address", "add", f"{address}/24", "dev", "eth0")
            for device in ("lo", "eth0"):
                _ip("-n", space, "link", "set", device, "up")
            self.link(host, up=True)
            for kind in ("shm", "tmp"):
                (self.folder / host / kind).mkdir(parents=True)

    def _space(self, host):
        return f"{self._tag}-{host}"
