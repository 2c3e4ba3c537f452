"""Lines and JSON messages on a socket."""

import contextlib
import json
import socket
from typing import Any, TypeAlias

Message: TypeAlias = dict[str, Any]

LONGEST_LINE = 1 << 22  # above the longest command line
SECONDS_BETWEEN_BEATS = 0.2


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._unfinished = b""
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def fileno(self) -> int:
        return self.connection.fileno()

    def close(self) -> None:
        self.connection.close()

    def send_line(self, line: str) -> None:
        with contextlib.suppress(OSError):  # the next read finds that the other end has gone
            self.connection.sendall(line.encode() + b"\n")

    def send(self, **message: Any) -> None:
        self.send_line(json.dumps(message))

    def lines(self) -> list[str]:
        """Read once, and return the lines that this completes. Raises EOFError when the other end has gone."""
        try:
            data = self.connection.recv(1 << 16)
        except OSError as error:
            raise EOFError(error.strerror or str(error)) from error
        if not data or len(self._unfinished) > LONGEST_LINE:
            raise EOFError("the connection was closed")
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        return [line.decode() for line in lines]

    def messages(self) -> list[Message]:
        return [json.loads(line) for line in self.lines()]

    def answer(self) -> Message:
        """Wait for a message, after which the other end waits in its turn."""
        while not (messages := self.messages()):
            pass
        if len(messages) > 1 or not isinstance(messages[0], dict):
            raise ValueError("the other end is not peermeans")
        return messages[0]
