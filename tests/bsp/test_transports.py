import re
import subprocess
import sys

import pytest
from support import ROOT, mpirun
from transport_contract import CHECKS

from peermeans.bsp import Threads
from peermeans.kmeans.kernels.linger import linger

CONTRACT = ROOT / "tests" / "transport_contract.py"


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("waiting", [None, linger], ids=["asleep", "lingering"])
@pytest.mark.parametrize("check", CHECKS)
def test_threads_keep_the_contract(check, waiting, size):
    check(Threads(size, waiting))


@pytest.mark.parametrize("size", [1, 2, 5])
def test_mpi_ranks_keep_the_contract(size):
    done = mpirun(size, sys.executable, CONTRACT)
    assert (done.returncode, done.stdout.count("passed")) == (0, size), done.stderr


@pytest.mark.long
def test_a_message_above_two_gibibytes():
    done = mpirun(2, sys.executable, CONTRACT, "huge")
    assert (done.returncode, done.stdout.count("passed")) == (0, 2), done.stderr


def test_the_program_in_the_docs(tmp_path):
    page = (ROOT / "docs" / "bsp.md").read_text()
    program, printed = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", page, re.DOTALL).groups()
    (script := tmp_path / "sort.py").write_text(program)
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == printed
    assert mpirun(4, sys.executable, script, "--mpi").stdout == printed
