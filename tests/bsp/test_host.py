import pytest

from peermeans import bsp
from peermeans.bsp import host

V2 = {
    "membership": "0::/outer/inner\n",
    "outer/cpu.max": "50000 100000",
    "outer/inner/cpu.max": "max 100000",
    "outer/memory.max": "1000",
    "outer/memory.current": "700",
    "outer/memory.stat": "anon 500\nactive_file 50\ninactive_file 150\n",
    "outer/inner/memory.max": "max",
    "outer/inner/memory.current": "600",
}
V1 = {  # as in a container, which sees its own group at the root
    "membership": "4:memory:/docker/1\n1:cpu,cpuacct:/docker/1\n",
    "cpu,cpuacct/cpu.cfs_quota_us": "100000",
    "cpu,cpuacct/cpu.cfs_period_us": "100000",
    "memory/memory.limit_in_bytes": "1000",
    "memory/memory.usage_in_bytes": "700",
    "memory/memory.stat": "total_active_file 50\ntotal_inactive_file 150\n",
}


@pytest.mark.parametrize("files", [V1, V2])
def test_a_containers_limits_count_and_its_page_cache_is_free(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(host, "_CGROUPS", tmp_path)
    monkeypatch.setattr(host, "_MEMBERSHIP", tmp_path / "membership")
    assert (host.cores(), host.free_memory()) == (1, 500)


def test_the_peers_of_a_host_share_its_budget():
    assert bsp.run(lambda peer: host.memory_per_peer(peer, 900), bsp.Threads(3)) == [300] * 3
