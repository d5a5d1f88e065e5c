"""A stand-in for spindriftd that answers whatever a test tells it to."""

import json
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lab.state import Json


@dataclass(frozen=True)
class Refusal:
    message: str
    code: str = "bad_request"


# A result, a refusal, a raw line, or None to keep the caller waiting.
Answer = Json | Refusal | bytes | None
Answers = dict[str, Answer | Callable[[Json], Answer]]


class FakeDaemon:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.answers: Answers = {}
        self.requests: list[Json] = []
        self._listener: socket.socket | None = None
        self._waiting: list[socket.socket] = []

    def become(self, answers: Answers) -> None:
        """Gives these answers from now on, by command. With none, it stops listening."""
        self.answers = dict(answers)
        while self._waiting:
            self._waiting.pop().close()
        if answers and not self._listener:
            self._listener = socket.create_server(str(self.path), family=socket.AF_UNIX)
            threading.Thread(target=self._serve, args=(self._listener,), daemon=True).start()
        elif not answers and self._listener:
            self.path.unlink()
            self._listener.shutdown(socket.SHUT_RDWR)
            self._listener = None

    def pose_as(self, user: int) -> None:
        """Callers are told of whoever last called listen(). This needs root."""
        assert self._listener
        number = self._listener.fileno()
        script = f"import socket; socket.socket(fileno={number}).listen()"
        subprocess.run(["/usr/bin/python3", "-Ic", script], user=user, pass_fds=[number], check=True)

    def asked(self, command: str) -> list[Json]:
        """The arguments of each such request so far."""
        return [
            {key: value for key, value in request.items() if key not in ("version", "command")}
            for request in self.requests
            if request["command"] == command
        ]

    def _serve(self, listener: socket.socket) -> None:
        with listener, suppress(OSError):
            while True:
                connection, _ = listener.accept()
                with suppress(OSError, ValueError):
                    self._answer(connection)

    def _answer(self, connection: socket.socket) -> None:
        with connection.makefile() as lines:
            request = json.loads(lines.readline())
        source = self.answers.get(request["command"], Refusal("it is not known", "unknown_command"))
        answer = source(request) if callable(source) else source
        self.requests.append(request)
        if answer is None:
            self._waiting.append(connection)
            return
        if not isinstance(answer, bytes):
            body = {"error": vars(answer)} if isinstance(answer, Refusal) else {"result": answer}
            answer = json.dumps({"version": 1, **body}).encode()
        with connection:
            connection.sendall(answer + b"\n")
