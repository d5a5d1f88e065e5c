"""What the benchmarks need from an anonymity network, and Spindrift's way of giving it."""

import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from bench import traffic
from lab import SERVICE, Host, Lab, LabError, Options
from lab.state import Json


class Overlay(Protocol):
    lab: Lab

    def dial(self, client: str = "alice") -> socket.socket:
        """A connection to the test server."""

    def renew_paths(self) -> None:
        """Makes alice's next connection draw new paths."""

    def first_byte_ms(self) -> float:
        """Fetches a page from a service that alice has not looked up."""

    def guard(self) -> Host:
        """A guard that carries alice's traffic."""

    def kill(self, relay: Host) -> None: ...

    def pids(self) -> dict[str, int]:
        """The running daemons, by host."""


@contextmanager
def scratch_lab(options: Options) -> Iterator[Lab]:
    """A lab in a temporary folder, with the test server on web if it has an exit, and else on bob."""
    with (
        tempfile.TemporaryDirectory(prefix="spindrift-bench-") as folder,
        Lab.up(Path(folder), options) as lab,
        traffic.serving(lab["web" if options.exits else "bob"]),
    ):
        yield lab


class Spindrift:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab

    def dial(self, client: str = "alice") -> socket.socket:
        return self.lab[client].connect(self.lab[client].resolve(SERVICE), traffic.PORT)

    def renew_paths(self) -> None:
        self.lab["alice"].restart()
        self.lab["alice"].wait_for(state="connected")

    def first_byte_ms(self) -> float:
        self.renew_paths()
        time.sleep(3)  # As for Tor: the client has settled before its user asks for a page.
        return traffic.first_byte_ms(self.lab["alice"], f"http://{SERVICE}/")

    def branches(self, name: str) -> list[list[str]]:
        """The relays, guard first, on each branch of the tree that joins a host to the other end."""
        trees: list[Json] = self.lab[name].paths()["trees"]
        for purpose in ("service", "session"):
            for tree in trees:
                if tree["purpose"] == purpose:
                    hops = (branch["hops"] for branch in tree["branches"])
                    return [[self.lab.host_at(hop["address"]).name for hop in branch] for branch in hops]
        raise LabError(f"{name} has no tree for a service or a session")

    def guard(self) -> Host:
        return self.lab[self.branches("alice")[0][0]]

    def kill(self, relay: Host) -> None:
        relay.kill()

    def pids(self) -> dict[str, int]:
        return {host.name: pid for host in self.lab.hosts if host.role != "web" and (pid := host.pid)}
