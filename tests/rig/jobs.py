"""A job with many quick iterations, and what must hold after it has been disturbed."""

import contextlib
import json
import os

import h5py
import numpy as np
from support import BIN, command

from rig.processes import Running, messages

MANY_ITERATIONS = ("-k", 24, "--init", "k-means++", "--tol", 0, "--seed", 1)
_BITS = ("centers", "prepared_centers", "labels", "sizes", "cluster_weights", "cluster_wcss", "restarts/wcss")
_BITS += ("history/wcss", "history/moved", "history/sizes")


def bits(path):
    with h5py.File(path) as file:
        return {name: file[name][()].tobytes() for name in _BITS} | {"wcss": file.attrs["wcss"]}


class Site:
    """A folder with an input, in which a test starts commands. They are all ended with the test."""

    def __init__(self, folder):
        self.folder, self.temporary = folder / "work", folder / "tmp"
        self.folder.mkdir()
        self.temporary.mkdir()
        self.input, self.result = self.folder / "points.npy", self.folder / "points.clusters.h5"
        self.checkpoint = self.folder / "points.clusters.h5.checkpoint"
        np.save(self.input, np.random.default_rng(0).random((20_000, 3)))  # no clusters, so slow to settle
        self._reference = folder / "undisturbed.h5"
        self._stack = contextlib.ExitStack()

    def close(self):
        self._stack.close()

    def start(self, *arguments, prefix=(), env=None):
        environment = {**os.environ, "TMPDIR": str(self.temporary), **(env or {})}
        running = Running([*prefix, BIN / "peermeans", *arguments], cwd=self.folder, env=environment)
        self._stack.callback(running.close)
        return running

    def fit(self, *options, settings=MANY_ITERATIONS, **how):
        return self.start("fit", self.input.name, *settings, *options, **how)

    def fit_here(self, *options):
        run = command("fit", self.input, "-o", self.result, *MANY_ITERATIONS, *options)
        run.stderr = messages(run.stderr)
        return run

    def status(self, *options):
        shown = command("status", self.result, "--json", *options)
        return json.loads(shown.stdout) if shown.returncode == 0 else {}

    def drafts(self, of):
        return list(self.folder.glob(f".*.partial/{of.name}"))

    def assert_undisturbed(self, settings=MANY_ITERATIONS, beside=()):
        """The result has the bits of one plain peer, and nothing else is left."""
        assert command("fit", self.input, "-o", self._reference, *settings, "--threads", 1).returncode == 0
        assert bits(self.result) == bits(self._reference)
        assert {path.name for path in self.folder.iterdir()} == {self.input.name, self.result.name, *beside}
        assert not list(self.temporary.iterdir())
