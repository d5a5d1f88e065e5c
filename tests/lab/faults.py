"""Things that go wrong on a host of the lab."""

import os
import signal
import socket
import struct
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from lab.capture import Packet
from lab.host import Host
from lab.system import LabError


@contextmanager
def dropping(host: Host, *, incoming: str, outgoing: str = "") -> Iterator[None]:
    """Drops the packets on eth0 that match expressions of nftables."""
    rules = {
        "input": f'iifname "eth0" {incoming} drop',
        "output": outgoing and f'oifname "eth0" {outgoing} drop',
    }
    chains = "".join(
        f"chain {hook} {{ type filter hook {hook} priority filter; {rule}\n}}\n"
        for hook, rule in rules.items()
    )
    host.namespace.run("nft", "-f", "-", stdin=f"table inet fault {{\n{chains}}}\n")
    try:
        yield
    finally:
        host.namespace.run("nft", "delete table inet fault")


def udp_blocked(host: Host) -> AbstractContextManager[None]:
    return dropping(host, incoming="meta l4proto udp", outgoing="meta l4proto udp")


@contextmanager
def asleep(*hosts: Host) -> Iterator[None]:
    """Stops the hosts' daemons during the block."""
    with ExitStack() as stack:
        for host in hosts:
            if not (pid := host.pid):
                raise LabError(f"{host.name}'s daemon has exited")
            os.kill(pid, signal.SIGSTOP)
            stack.callback(os.kill, pid, signal.SIGCONT)
        yield


def restart_with_wrong_clock(host: Host, seconds_fast: int) -> None:
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        raise LabError("libfaketime is missing. Install the Debian package of that name.")
    host.kill(signal.SIGTERM)
    host.start("env", f"LD_PRELOAD={library}", f"FAKETIME={seconds_fast:+}", "FAKETIME_DONT_FAKE_MONOTONIC=1")


def send_again(sender: Host, datagrams: Iterable[Packet]) -> None:
    """Sends UDP datagrams recorded on a host from their first port, which its daemon still holds."""
    with sender.namespace.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP) as raw:
        for each in datagrams:
            header = struct.pack("!HHHH", each.source_port, each.destination_port, 8 + len(each.payload), 0)
            raw.sendto(header + each.payload, (each.destination, 0))
