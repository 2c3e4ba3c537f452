"""A word of shared memory, in which a rank shows its keeper whether it waits for other ranks.

A slow rank works, however long it takes. A group hangs when no rank works and no word changes.
"""

import mmap
import os

VARIABLE = "PEERMEANS_PULSE_FD"
BYTES = 8


class Pulse:
    def __init__(self, descriptor: int | None) -> None:
        self._word = memoryview(bytearray(BYTES) if descriptor is None else mmap.mmap(descriptor, BYTES)).cast("q")
        self._seen = 0

    @classmethod
    def of_this_rank(cls) -> "Pulse":
        """Without a keeper, nobody looks at it."""
        return cls(int(os.environ[VARIABLE]) if VARIABLE in os.environ else None)

    def beat(self, waiting: bool) -> None:
        self._word[0] = (self._word[0] | 1) + 1 + waiting  # a count of beats, with `waiting` as the lowest bit

    def active(self) -> bool:
        """Whether the rank works now, or has since the last call."""
        before, self._seen = self._seen, self._word[0]
        return self._seen != before or not self._seen & 1
