"""Many command lines in one process, or in one start of MPI, each of which may be interrupted at a log line."""

import json
import signal
import sys
from pathlib import Path

import pytest
from support import command, mpirun


def interrupted(line, *arguments):
    """Run a command line in this process, and press Ctrl-C at one of its log lines, if `line` is not None."""
    from peermeans.launch.fitting.log import Screen

    def press(screen, step):
        if step.iteration == line:
            signal.raise_signal(signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Screen, "line", press)
        return command(*arguments)


def here(errands):
    """Each errand is a line to stop at and a command line. Returns the exit status and the messages of each."""
    from tables import cut_small

    with pytest.MonkeyPatch.context() as patch:
        cut_small(patch)
        return [(run.returncode, run.stderr) for run in (interrupted(line, *words) for line, words in errands)]


def on_ranks(ranks, errands, folder):
    (listing := folder / "errands.json").write_text(json.dumps(errands, default=str))
    run = mpirun(ranks, sys.executable, "-m", __name__, listing)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


if __name__ == "__main__":
    from peermeans.launch import launcher

    launcher.prepare_environment()
    outcomes = here(json.loads(Path(sys.argv[1]).read_text()))
    if launcher.current().rank == 0:
        print(json.dumps(outcomes))
