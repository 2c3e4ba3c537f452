"""The `peermeans` command: it loads one subcommand, runs it, and reports a failure once."""

import contextlib
import gc
import importlib
import signal
import sys
from collections.abc import Sequence
from types import FrameType
from typing import NoReturn

import click

from peermeans.launch import failures, launcher

COMMANDS = ("fit", "predict", "report", "generate", "status", "cancel", "agent")
ON_EVERY_RANK = ("fit", "predict")  # under mpirun, rank 0 alone runs the others


class _LazyGroup(click.Group):
    """Imports a command only when it is called, as their imports take most of a small job's time."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"peermeans.launch.commands.{cmd_name}").command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="peermeans")
def peermeans() -> None:
    """Fast, exact k-means on threads, MPI ranks or a cluster.

    \b
      peermeans fit table.csv -k 5                    on all cores of this machine
      mpirun -n 15 peermeans fit points.txt           15 ranks, one cluster each
      peermeans fit big.h5:/x -k 1000 --ranks 8       restarts after a failure
      peermeans predict table.clusters.h5 new.csv -o labels.csv
    """


def main() -> NoReturn:
    gc.set_threshold(500_000)  # above what the imports make: many objects, and no garbage
    launcher.prepare_environment()
    signal.signal(signal.SIGTERM, _terminate)
    status = run(sys.argv[1:])
    gc.freeze()  # spares the interpreter a last search through them
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    launch = None if "agent" in arguments[:1] else launcher.current()  # srun may start one agent on each host
    try:
        if launch is None:
            _dispatch(arguments)
        else:
            _dispatch_on_ranks(arguments, launch)
    except click.exceptions.Exit as end:  # the message has been given
        return end.exit_code
    except BrokenPipeError:  # as in `peermeans status | head`
        failures.discard_output()
        return 128 + signal.SIGPIPE
    except (Exception, KeyboardInterrupt) as error:
        failures.show_traceback_on_request(error)
        message, status = failures.describe(error)
        if launch is None or launch.rank == 0:
            failures.say(message)
        elif isinstance(error, launcher.MismatchError):
            return 0  # nothing holds these ranks together, and a failed one could have rank 0 ended before it speaks
        return status
    return 0


def _dispatch(arguments: Sequence[str]) -> None:
    """Click's own `main` is passed over, as it would print errors on every rank."""
    try:
        with peermeans.make_context("peermeans", list(arguments) or ["--help"]) as context:
            peermeans.invoke(context)
    except click.exceptions.Exit as end:
        if end.exit_code:
            raise


def _dispatch_on_ranks(arguments: Sequence[str], launch: launcher.Launch) -> None:
    from peermeans.launch import peers

    def dispatch() -> None:
        if launch.rank == 0:
            _dispatch(arguments)
        elif arguments and arguments[0] in ON_EVERY_RANK:
            with contextlib.redirect_stdout(None):
                _dispatch(arguments)

    peers.together(dispatch, launch)


def _terminate(number: int, frame: FrameType | None) -> NoReturn:
    raise failures.TerminatedError  # unlike the default action, this removes temporary files
