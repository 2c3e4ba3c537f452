"""The launcher's side of PMI-1, the line protocol by which MPICH's ranks find each other.

MPICH's own launcher would serve it too, but its proxy runs whatever command the launcher sends.
With this, an agent starts its ranks itself, and so runs nothing but peermeans.
"""

from collections.abc import Sequence


class Directory:
    """The keys and the barrier of one group of ranks. `counts` has the number of ranks on each host, in rank order."""

    def __init__(self, name: str, counts: Sequence[int]) -> None:
        self.started: set[int] = set()
        self.finished: set[int] = set()  # ranks that have ended MPI in good order
        self._name, self._size = name, sum(counts)
        self._values = {"PMI_process_mapping": _mapping(counts)}
        self._at_barrier: list[int] = []

    def answer(self, rank: int, line: str) -> list[tuple[int, str]]:
        """The lines to send, and to which ranks. Raises ConnectionAbortedError when a rank gives up."""
        match dict(word.partition("=")[::2] for word in line.split()):
            case {"cmd": "init"}:
                self.started.add(rank)
                reply = "response_to_init rc=0 pmi_version=1 pmi_subversion=1"
            case {"cmd": "get_maxes"}:
                reply = "maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024"
            case {"cmd": "get_appnum"}:
                reply = "appnum rc=0 appnum=0"
            case {"cmd": "get_universe_size"}:
                reply = f"universe_size rc=0 size={self._size}"
            case {"cmd": "get_my_kvsname"}:
                reply = f"my_kvsname rc=0 kvsname={self._name}"
            case {"cmd": "put", "key": key, "value": value}:
                self._values[key] = value
                reply = "put_result rc=0"
            case {"cmd": "get", "key": key}:
                reply = f"get_result rc=0 value={self._values[key]}" if key in self._values else "get_result rc=1"
            case {"cmd": "barrier_in"}:
                return self._wait(rank)
            case {"cmd": "finalize"}:
                self.finished.add(rank)
                reply = "finalize_ack rc=0"
            case {"cmd": "abort"}:
                raise ConnectionAbortedError("gave up after an MPI error")
            case _:
                raise ConnectionAbortedError(f"made a request that is not PMI-1 ({line[:60]})")
        return [(rank, f"cmd={reply}")]

    def _wait(self, rank: int) -> list[tuple[int, str]]:
        self._at_barrier.append(rank)
        if len(self._at_barrier) < self._size:
            return []
        released, self._at_barrier = self._at_barrier, []
        return [(waiting, "cmd=barrier_out rc=0") for waiting in released]


def _mapping(counts: Sequence[int]) -> str:
    """Runs of (first host, hosts, ranks on each)."""
    runs: list[list[int]] = []
    for host, count in enumerate(counts):
        if runs and runs[-1][2] == count:
            runs[-1][1] += 1
        else:
            runs.append([host, 1, count])
    return "(vector," + ",".join(f"({first},{hosts},{count})" for first, hosts, count in runs) + ")"
