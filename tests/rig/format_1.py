"""The job whose checkpoint of format 1 the tests keep. Running this module makes that file again."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
from support import ROOT, command

from peermeans.kmeans.progress import PHASES
from rig.errands import interrupted

CHECKPOINT = ROOT / "tests" / "launch" / "fixtures" / "format-1.checkpoint"
SETTINGS = ("-k", 12, "--init", "auto", "--restarts", 2, "--standardize")


def write_input(path):
    """No generator of random numbers, whose stream a later NumPy may change."""
    np.save(path, (np.arange(1200).reshape(600, 2) ** 3 % [1009, 2003]).astype(np.float64))


def remake(folder):
    """Stop in the second restart, in the middle of its refinement, when the state has the most parts."""
    write_input(source := folder / "points.npy")
    fit = "fit", source, *SETTINGS, "-o", folder / "result.h5"
    assert command(*fit).returncode == 0
    with h5py.File(folder / "result.h5") as file:
        (lines,) = np.nonzero(
            (file["history/phase"][()] == PHASES.index("refine")) & (file["history/restart"][()] == 1)
        )
    assert interrupted(lines[len(lines) // 2], *fit).returncode == 130
    CHECKPOINT.write_bytes((folder / "result.h5.checkpoint").read_bytes())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        remake(Path(name))
