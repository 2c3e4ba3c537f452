"""From an exception to the one message and the exit status that the user gets."""

import os
import signal
import sys
import traceback
from typing import NamedTuple

import click

from peermeans.kmeans.errors import InputError

FAILED, BAD_INPUT = 1, 2
INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM


class RunError(Exception):
    """A failure while running, whose message names the cause."""


class CancelledError(Exception):
    """The job was stopped by `cancel` or Ctrl-C."""


class TerminatedError(Exception):
    """The job was stopped by SIGTERM."""


class Failure(NamedTuple):
    message: str
    status: int


def describe(error: BaseException) -> Failure:
    match error:
        case click.UsageError(ctx=click.Context() as context):
            return Failure(f"{error.format_message()} See '{context.command_path} --help'.", BAD_INPUT)
        case click.ClickException():
            return Failure(error.format_message(), error.exit_code)
        case InputError():
            return Failure(str(error), BAD_INPUT)
        case KeyboardInterrupt() | click.Abort() | CancelledError():
            return Failure(str(error) or "interrupted", INTERRUPTED)
        case TerminatedError():
            return Failure(str(error) or "terminated", TERMINATED)
        case MemoryError():
            return Failure("out of memory; give a smaller --memory, so that the data is streamed", FAILED)
        case OSError(strerror=str(reason), filename=str(path)):
            return Failure(f"{path}: {reason}", FAILED)
        case RunError() | OSError():
            return Failure(str(error), FAILED)
    return Failure(f"{type(error).__name__}: {error} (PEERMEANS_DEBUG=1 shows where)", FAILED)


def say(message: str) -> None:
    """Tell the user something on standard error."""
    click.echo(f"peermeans: {message}", err=True)


def discard_output() -> None:
    """For when the reader of standard output has gone."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def show_traceback_on_request(error: BaseException) -> None:
    if os.environ.get("PEERMEANS_DEBUG"):
        traceback.print_exception(error)
