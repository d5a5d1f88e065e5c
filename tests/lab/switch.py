"""What joins the hosts: a kernel bridge, or the wire program when links have delay or loss."""

import json
import socket
from pathlib import Path

from lab.namespace import Namespace
from lab.system import LabError, run, start_detached, wait_until


def mac_address(number: int) -> str:
    """The wire program finds a frame's port in the last byte."""
    return f"02:00:00:00:00:{number:02x}"


class Bridge:
    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace

    def start(self) -> None:
        self._namespace.ip("link add switch type bridge mcast_snooping 0", "link set switch up")
        with self._namespace.entered():
            for firewall_hook in Path("/proc/sys/net/bridge").glob("bridge-nf-call-*"):
                firewall_hook.write_text("0")

    def plug(self, number: int, host: Namespace) -> None:
        port = f"port{number}"
        self._namespace.ip(
            f"link add {port} type veth peer name eth0 netns {host.name}",
            f"link set {port} master switch up",
            f"link set {port} type bridge_slave learning off flood off mcast_flood off",
        )
        entry = ["fdb", "add", mac_address(number), "dev", port, "master", "static"]
        run("bridge", "-n", self._namespace.name, *entry)


class Wire:
    """Drives spindrift-lab-wire, whose commands are listed in wire/main.cpp."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace

    def start(self, program: str, seed: int, log: Path) -> int:
        pid = start_detached(self._namespace.command(program, str(seed)), log)

        def answers() -> bool:
            try:
                return bool(self.counters())
            except ConnectionRefusedError:
                return False

        wait_until("the wire program", answers, 10, 0.01)
        return pid

    def _ask(self, command: str) -> str:
        with self._namespace.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as control:
            control.settimeout(10)
            control.bind("")
            control.sendto(command.encode(), "\0spindrift-lab-wire")
            reply = control.recv(4096).decode()
        if reply.startswith("error"):
            raise LabError(f"the wire program answered '{command}' with {reply}")
        return reply

    def plug(self, number: int, host: Namespace) -> None:
        self._ask(f"port {number}")
        self._namespace.ip(f"link set port{number} netns {host.name}")
        host.ip(f"link set port{number} name eth0 txqueuelen 16384")
        # A TAP device has its own queue, so a second one would only cost time.
        host.run("tc", "qdisc", "replace", "dev", "eth0", "root", "noqueue")

    def set_delay(self, one: int, other: int, milliseconds: float) -> None:
        self._ask(f"delay {one} {other} {round(milliseconds * 1000)}")

    def set_loss(self, percent: float) -> None:
        self._ask(f"loss {percent / 100}")

    def counters(self) -> dict[str, int]:
        counters: dict[str, int] = json.loads(self._ask("counters"))
        return counters
