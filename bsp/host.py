"""The cores and memory that this host, or this container, has to give."""

import math
import os
import socket
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from peermeans.bsp.peer import Peer

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_MEMORY_FILES = (  # the limit, its use, and the page cache within that use; for cgroups v2 and v1
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


def cores(process: int = 0) -> int:
    """The cores that a process, by default this one, may keep busy."""
    try:
        count = len(os.sched_getaffinity(process))
    except (AttributeError, OSError):  # not Linux
        count = os.cpu_count() or 1
    for group in _groups("cpu"):
        quota = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if quota and quota[0].isdigit():
            count = min(count, math.ceil(int(quota[0]) / int(quota[1])))
    return count


def free_memory() -> int:
    """The bytes that can be taken without swapping or meeting a container's limit."""
    import psutil

    free = psutil.virtual_memory().available
    for group in _groups("memory"):
        for limit_file, use_file, cache_names in _MEMORY_FILES:
            limit, use = _words(group / limit_file), _words(group / use_file)
            if limit and use and limit[0].isdigit():
                words = _words(group / "memory.stat")
                figures = dict(zip(words[::2], words[1::2], strict=True))
                cache = sum(int(figures.get(name, 0)) for name in cache_names)
                free = min(free, int(limit[0]) - int(use[0]) + cache)
    return max(free, 0)


def memory_per_peer(peer: Peer, budget: int | None) -> int:
    """The least share that any peer gets of its host's budget, by default the memory that is free. Collective."""
    name = zlib.crc32(socket.gethostname().encode())
    names, budgets = peer.share(np.array([[name, budget or free_memory()]], np.int64)).T
    _, hosts, peers = np.unique(names, return_inverse=True, return_counts=True)
    return int((budgets // peers[hosts]).min())


def _groups(controller: str) -> Iterator[Path]:
    """This process's control groups and all above them, as any of them may set the limit."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (_CGROUPS / controllers / level for level in (group, *group.parents))


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
