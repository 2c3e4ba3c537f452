"""One peer's hold on the rows for the length of a fit."""

import numpy as np

from peermeans.bsp import Peer
from peermeans.kmeans.arrays import Doubles
from peermeans.kmeans.loop import Loop
from peermeans.kmeans.plan import agreed_plan
from peermeans.kmeans.post import Post
from peermeans.kmeans.rows import Rows
from peermeans.kmeans.settings import Resources
from peermeans.kmeans.store import store_in_place
from peermeans.kmeans.survey import survey


class Job:
    def __init__(
        self, peer: Peer, rows: Rows, k: int, resources: Resources, given: Doubles | None, spherical: bool
    ) -> None:
        """Collective: reads the rows. `given` are centers that may lie outside the rows' range."""
        self.peer, self.spherical = peer, spherical
        layout = agreed_plan(peer, rows, k, resources)
        self.post = Post(peer, rows, layout) if layout.travel else None
        self.store = store_in_place(peer, rows, layout) if self.post is None else self.post.store
        self._survey = survey(peer, self.store, max(0.0 if given is None else float(np.abs(given).max()), spherical))
        self._loop: Loop | None = None

    @property
    def loop(self) -> Loop:
        assert self._loop is not None
        return self._loop

    def loop_for(self, centers: Doubles) -> Loop:
        """The loop for this many centers. While k stays the same, so do the rows' labels and bounds."""
        if self._loop is None or len(self._loop.centers) != len(centers):
            self._loop = Loop(self.peer, self.store, self.post, self._survey, centers, self.spherical)
        return self._loop

    def assign_to(self, centers: Doubles) -> Loop:
        """Collective: see that the rows have the labels of these centers, without a log line."""
        fresh = self._loop is None or len(self._loop.centers) != len(centers)
        loop = self.loop_for(centers)
        if fresh or not np.array_equal(loop.centers, centers):
            loop.start_from(centers, regroup=False)
            loop.iterate(centers)
        return loop
