"""Commands that run while a test looks on."""

import contextlib
import fcntl
import os
import subprocess
import sys
import tempfile
import termios
import threading
import time

import psutil

PATIENCE = 120  # seconds; no test depends on speed, and this only ends one that has failed
_PIPE_BYTES, _LINE_BYTES = 4096, 100


def wait_until(condition, what, interval=0.02):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(interval)
    return found


def messages(stderr):
    """Without the line that whichever test comes first gets."""
    return "".join(line for line in stderr.splitlines(keepends=True) if "compiling kernels" not in line)


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


class Running:
    """A command whose output goes into a small pipe that nobody reads until `release`.

    A fit fills it within about 40 iterations and then waits, so a test meets it in mid-run on any machine.
    """

    def __init__(self, arguments, **options):
        self._pipe, theirs = os.pipe()
        fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._errors = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = psutil.Popen(
            list(map(str, arguments)), stdin=subprocess.DEVNULL, stdout=theirs, stderr=self._errors, **options
        )
        os.close(theirs)
        self._read, self._family = [], {self.process}
        self._reader = threading.Thread(target=self._drain, daemon=True)

    @property
    def stderr(self):
        return messages(os.pread(self._errors.fileno(), 1 << 20, 0).decode())

    @property
    def stdout(self):
        return b"".join(self._read).decode()

    def family(self):
        """It and all its descendants that were ever seen."""
        with contextlib.suppress(psutil.NoSuchProcess):
            self._family.update(self.process.children(recursive=True))
        return self._family

    def rank(self, number):
        for process in alive(self.family()):
            with contextlib.suppress(psutil.Error):
                if process.environ().get("PMI_RANK") == str(number):
                    return process
        return None

    def wait_for(self, condition, what, interval=0.02):
        def check():
            ended = self.process.poll() is not None
            found = condition()
            assert found or not ended, f"the command ended before {what}:\n{self.stderr}"
            return found

        found = wait_until(check, what, interval)
        self.family()
        return found

    def says(self, text, times=1):
        self.wait_for(lambda: self.stderr.count(text) >= times, f"it said {text!r}")

    def reach_gate(self):
        self.wait_for(lambda: self._unread() > _PIPE_BYTES - _LINE_BYTES, "its log filled the pipe")
        return self

    def release(self):
        if self._reader.ident is None:
            self._reader.start()

    def finish(self):
        """Let it run to its end, see that no process of it is left, and return its exit status."""
        self.release()
        wait_until(lambda: self.family() and self.process.poll() is not None, "the command's end")
        wait_until(lambda: not alive(self._family), "the end of all its processes")
        self._reader.join(PATIENCE)
        return self.process.returncode

    def close(self):
        kill(self.family())
        self.finish()
        print(self.stderr, file=sys.stderr)  # pytest shows it if the test has failed
        os.close(self._pipe)
        self._errors.close()

    def _unread(self):
        return int.from_bytes(fcntl.ioctl(self._pipe, termios.FIONREAD, bytes(4)), sys.byteorder)

    def _drain(self):
        while data := os.read(self._pipe, 1 << 16):
            self._read.append(data)
