import sys
from pathlib import Path

from support import mpirun


def test_each_rank_passes_its_own_rows(tmp_path):
    done = mpirun(4, sys.executable, "-m", "mpi4py", Path(__file__).with_name("on_ranks.py"), tmp_path)
    assert (done.returncode, done.stdout) == (0, "all ranks passed\n"), done.stderr
