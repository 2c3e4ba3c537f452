"""Helpers that several test folders share."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent


def public_data(name):
    """A file of the public data sets, which are kept beside the checkout. Skips the test without them."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public data file {name} is not here")
    return path


def mpirun(ranks, *command, timeout=240, env=None, cwd=None):
    """Run a command on real MPI ranks, with the tests' modules importable."""
    environment = {**os.environ, "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1", "PYTHONPATH": str(ROOT / "tests"), **(env or {})}
    arguments = [BIN / "mpirun", "-n", str(ranks), *map(str, command)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=timeout, env=environment, cwd=cwd)


def require(present, remedy):
    """Skip a test that lacks a program or a right, and say how to get it. In CI that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(remedy)


def command(*arguments):
    """Run a `peermeans` command line in this process. Returns its returncode, stdout and stderr."""
    from peermeans.launch import cli

    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = cli.run([str(argument) for argument in arguments])
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())
