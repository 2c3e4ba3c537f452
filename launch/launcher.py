"""What an MPI launcher tells this process, and what the libraries must be told before they load."""

import os
from typing import NamedTuple

from peermeans.kmeans.errors import InputError

_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
WITHIN_A_HOST = "self,sm"  # as UCX_TLS: shared memory only, so that the ranks open no port
SUPERVISED = "PEERMEANS_SUPERVISED_RUN"  # set in a supervisor's ranks, to the "job/run" that holds the lock
AFTER_A_LOSS = "PEERMEANS_AFTER_A_LOSS"  # also set in them, unless they are the first that it has started
OPEN_MPI, HYDRA, SLURM = "Open MPI's mpirun", "MPICH's mpirun", "srun"
_VARIABLES = {  # the rank, the number of ranks, and the number on this host
    OPEN_MPI: ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    HYDRA: ("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"),
    SLURM: ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ""),
}


class MismatchError(InputError):
    """The launcher and the MPI library do not belong together."""


class Launch(NamedTuple):
    launcher: str
    rank: int
    size: int
    on_this_host: int


def current() -> Launch | None:
    """How this process was launched, or None if it is not an MPI rank."""
    for launcher, (rank, size, on_this_host) in _VARIABLES.items():
        if size in os.environ:
            launch = Launch(launcher, *(int(os.environ.get(name, 0)) for name in (rank, size, on_this_host)))
            if launcher != SLURM or launch.size > 1:  # a step of one task is often just a shell
                return launch
    return None


def prepare_environment() -> None:
    """Call this before NumPy or MPI is imported: both read their settings once."""
    os.environ.update(dict.fromkeys(_THREAD_POOLS, "1"))  # the peers already take one core each
    if (launch := current()) is None:
        return
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    os.environ.setdefault("MPIR_CVAR_CH4_CMA_ENABLE", "0")  # containers forbid reading another process's memory
    os.environ.update(MPI4PY_RC_INITIALIZE="0", MPI4PY_RC_FINALIZE="1")  # the library is checked before MPI starts
    if launch.launcher == HYDRA and launch.on_this_host == launch.size:
        os.environ.setdefault("UCX_TLS", WITHIN_A_HOST)
    if launch.launcher == OPEN_MPI:
        os.environ.setdefault("MPI4PY_LIBMPI", "libmpi.so.40")  # or mpi4py would load the MPICH beside it
    from peermeans.bsp import host  # brings NumPy, so not before this point

    if launch.on_this_host > host.cores(os.getppid()):  # the launcher's cores, as a rank may be bound to one
        os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")
