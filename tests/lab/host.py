"""One host of a lab: its commands, its sockets and its daemon."""

import json
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from lab.namespace import Namespace
from lab.nat import Nat
from lab.state import Json, State
from lab.system import LabError, end_processes, program, run, start_detached, tail, wait_until


class Host:
    def __init__(self, state: State, name: str) -> None:
        self._state = state
        self.name = name
        self.folder = state.folder / name
        self.log = self.folder / "log"
        self.state_dir = self.folder / "state"
        self.control_socket = state.sockets / f"{name}.sock"
        self.namespace = state.namespace(name)
        record = self._record()
        self.role: str = record["role"]
        self.number: int = record["number"]
        self.config = Path(record["config"])
        # The namespace whose eth0 is plugged into the switch: the host's own, or its router's.
        self.edge = Namespace(record["edge"])

    def _record(self) -> Json:
        record: Json = self._state.read()["hosts"][self.name]
        return record

    @property
    def address(self) -> str:
        """The IPv4 address at which other hosts see this one."""
        return str(self._record()["address"])

    @property
    def address6(self) -> str:
        return str(self._record()["address6"])

    @property
    def nat(self) -> Nat:
        if self.edge == self.namespace:
            raise LabError(f"{self.name} is not behind a NAT")
        return Nat(self.edge)

    def command(self, *command: str) -> list[str]:
        """The command line that runs a command on this host, for use with subprocess."""
        return ["/bin/sh", str(self.folder / "enter"), *command]

    def run(self, *command: str, stdin: str = "", timeout: float = 60) -> str:
        """Returns the output of a command that must succeed."""
        return run(*self.command(*command), stdin=stdin, timeout=timeout)

    def attempt(self, *command: str, timeout: float = 60) -> subprocess.CompletedProcess[str]:
        """Runs a command that may fail."""
        return subprocess.run(
            self.command(*command), input="", capture_output=True, text=True, timeout=timeout, check=False
        )

    @contextmanager
    def spawn(self, *command: str, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
        """Keeps a command running during the block. The options are those of Popen."""
        options.setdefault("stdin", subprocess.DEVNULL)
        with subprocess.Popen(self.command(*command), **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def resolve(self, name: str, family: int = socket.AF_INET) -> str:
        """Asks this host's resolver. Python's own look-ups would ask the machine's."""
        database = "ahostsv6" if family == socket.AF_INET6 else "ahostsv4"
        return self.run("getent", database, name).split()[0]

    def udp(
        self, port: int = 0, family: int = socket.AF_INET, timeout: float = 10, address: str = ""
    ) -> socket.socket:
        endpoint = self.namespace.socket(family, socket.SOCK_DGRAM)
        endpoint.settimeout(timeout)
        endpoint.bind((address, port))
        return endpoint

    def listen(self, port: int) -> socket.socket:
        """A TCP listener for both IP versions."""
        with self.namespace.entered():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)

    def connect(self, address: str, port: int, timeout: float = 30) -> socket.socket:
        """A TCP connection to a numeric address."""
        with self.namespace.entered():
            connection = socket.create_connection((address, port), timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def reaches(self, target: str) -> bool:
        return self.attempt("ping", "-n", "-c1", "-W3", target).returncode == 0

    @property
    def pid(self) -> int | None:
        """The daemon's process id, while it runs."""
        pid: int | None = self._record()["pid"]
        return pid if pid and self.namespace.holds(pid) else None

    def start(self, *wrapper: str) -> None:
        """Starts the daemon, under a command such as `env`, and does not wait for it to join the network."""
        with self._state.editing() as content:
            if self.pid:
                raise LabError(f"{self.name} is already running. Kill it first.")
            command = self.command(*wrapper, *self._daemon_command(Path(content["programs"])))
            pid = start_detached(command, self.log)
            content["hosts"][self.name]["pid"] = pid
            wait_until(f"{self.name} to start", lambda: self.namespace.holds(pid) or _exited(pid), 10, 0.002)

    def _daemon_command(self, programs: Path) -> list[str]:
        if self.role == "web":
            return ["dnsmasq", "--keep-in-foreground", f"--conf-file={self.config}"]
        name = "spindriftd" if self.role == "client" else "spindrift-relay"
        return [program(programs, name), "--config", str(self.config)]

    def kill(self, how: signal.Signals = signal.SIGKILL) -> None:
        """Ends the daemon, if it runs, and waits until it is gone."""
        with self._state.editing() as content:
            if pid := self.pid:
                end_processes([pid], how)
            content["hosts"][self.name]["pid"] = None

    def restart(self) -> None:
        self.kill(signal.SIGTERM)
        self.start()

    @contextmanager
    def edit_config(self) -> Iterator[Json]:
        """Yields the config as a dictionary, and saves it for the daemon's next start."""
        config: Json = yaml.safe_load(self.config.read_text())
        yield config
        self.config.write_text(yaml.safe_dump(config, sort_keys=False))

    def ask(self, command: str, **arguments: object) -> Json:
        """The result of a control request. Raises OSError while the daemon does not listen."""
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as replies:
            connection.settimeout(10)
            connection.connect(str(self.control_socket))
            connection.sendall(json.dumps({"version": 1, "command": command, **arguments}).encode() + b"\n")
            line = replies.readline()
        if not line:
            raise ConnectionResetError(f"{self.name} closed its control socket")
        reply: dict[str, Json] = json.loads(line)
        if "result" not in reply:
            raise LabError(f"{self.name} refused '{command}': {line}")
        return reply["result"]

    def status(self) -> Json:
        return self.ask("status")

    def paths(self) -> Json:
        return self.ask("paths")

    def wait_for(self, timeout: float = 90, **expected: object) -> None:
        """Waits until the status has the given values, as in wait_for(state="connected")."""
        status: Json = {}

        def matches() -> bool:
            if not self.pid:
                raise LabError(f"{self.name}'s daemon has exited")
            try:
                status.update(self.status())
            except OSError:
                return False
            return all(status.get(key) == value for key, value in expected.items())

        try:
            wait_until(f"{self.name} to report {expected}", matches, timeout)
        except LabError as error:
            last = f"Its last status was {json.dumps(status)}. " if status else ""
            raise LabError(f"{error}. {last}Its log ends:\n{tail(self.log)}") from None


def _exited(pid: int) -> bool:
    return not Path(f"/proc/{pid}/ns/net").exists()
