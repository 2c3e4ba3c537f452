"""A job's state, in a local folder or in ZooKeeper. Import a store from its own module: kazoo is slow to load."""

from peermeans.bsp.state.job import BusyError, Job, LockLostError, cancel, find, jobs
from peermeans.bsp.state.store import Record, StateError, Store, UnreachableError

__all__ = [
    "BusyError",
    "Job",
    "LockLostError",
    "Record",
    "StateError",
    "Store",
    "UnreachableError",
    "cancel",
    "find",
    "jobs",
]
