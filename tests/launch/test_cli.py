"""The entry point, alone and under launchers."""

import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from rig.processes import messages
from support import BIN, command, mpirun, require

from peermeans.launch import cli

OPEN_MPI = [
    "mpirun.openmpi",
    "--allow-run-as-root",
    "--oversubscribe",
    "--quiet",
    "--mca",
    "btl",
    "self,vader",
    "-n",
    "2",
]


@pytest.fixture
def points(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", np.array([[0.0], [1], [10], [11]]))
    return "points.npy"


def test_every_command_and_option_has_help():
    listing = command("--help").stdout
    for name in cli.COMMANDS:
        assert f"\n  {name} " in listing
        assert command(name, "--help").stdout.startswith(f"Usage: peermeans {name}")
        options = [one for one in cli.peermeans.get_command(None, name).params if one.param_type_name == "option"]
        assert all(option.help for option in options)


def test_the_module_is_the_command_even_beside_a_script_called_kmeans(points, tmp_path):
    (tmp_path / "kmeans.py").write_text("raise SystemExit('the wrong kmeans')")
    run = subprocess.run([sys.executable, "-m", "peermeans", "fit", points, "-k2"], capture_output=True, text=True)
    assert "WCSS 1.0," in run.stdout


def test_a_supervised_job_needs_no_home(points, tmp_path):
    """The supervisor and its ranks must agree on the temporary folders for job state and kernels."""
    from peermeans.kmeans.kernels.compiler import cache_folder

    assert command("fit", points, "-k", 2).returncode == 0
    shutil.copytree(cache_folder(), tmp_path / f"peermeans-cache-{os.getuid()}" / cache_folder().name)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PEERMEANS_", "XDG_", "MPL"))}
    env |= {"HOME": os.devnull, "TMPDIR": str(tmp_path)}
    arguments = [BIN / "peermeans", "fit", points, "--ranks", "2", "--plot", "points.png", "-q"]
    run = subprocess.run(arguments, capture_output=True, text=True, env=env)
    assert (run.returncode, messages(run.stderr)) == (0, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--colour"], "No such option"),  # on every rank, before the program
        (["-o", "absent/r.h5"], "cannot write absent/r.h5"),  # on rank 0 alone
        (["-k", "7"], "k is 7, but there are only 4 rows"),  # in the program
    ],
)
def test_an_error_is_printed_once_and_ends_all_ranks(points, arguments, message):
    run = mpirun(3, BIN / "peermeans", "fit", points, *arguments)
    assert run.returncode == 2
    (line,) = messages(run.stderr).splitlines()
    assert line.startswith(f"peermeans: {message}")


def test_a_launcher_that_the_library_does_not_know_is_refused(points):
    def task(rank):
        env = {**os.environ, "SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": str(rank)}
        return subprocess.run([BIN / "peermeans", "fit", points], capture_output=True, text=True, env=env)

    first = task(0)
    assert first.returncode == 2
    assert "srun started 2 ranks, but the MPI library sees 1" in first.stderr
    assert task(1).stderr == ""


def test_open_mpi_as_the_sites_mpi(points):
    require(shutil.which(OPEN_MPI[0]), "Open MPI is missing: apt-get install openmpi-bin")
    arguments = [*OPEN_MPI, BIN / "peermeans", "fit", points]
    run = subprocess.run(arguments, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    with h5py.File("points.clusters.h5") as file:
        assert (file.attrs["ranks"], file.attrs["wcss"]) == (2, 1.0)
    for library in ("absent.so", BIN.parent / "lib" / "libmpi.so.12", BIN.parent / "lib"):
        run = subprocess.run(arguments, capture_output=True, text=True, env={**os.environ, "MPI4PY_LIBMPI": library})
        assert run.returncode == 2
        assert run.stderr.count("or set MPI4PY_LIBMPI") == 1


def test_each_rank_has_one_busy_thread_and_yields_when_cores_are_short():
    script = """if True:
        import os
        from peermeans.launch import launcher
        launcher.prepare_environment()
        import polars, threadpoolctl
        threads = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} | {polars.thread_pool_size()}
        print(threads, os.environ.get("MPIR_CVAR_ENABLE_HEAVY_YIELD"))
    """
    for ranks, expected in ((1, "{1} None\n"), (10_000, "{1} 1\n")):
        env = {"PMI_RANK": "0", "PMI_SIZE": str(ranks), "MPI_LOCALNRANKS": str(ranks), "OPENBLAS_NUM_THREADS": "2"}
        assert (
            subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env).stdout == expected
        )
