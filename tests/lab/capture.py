"""Packet captures, as a physical wire would show them."""

import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from lab.host import Host
from lab.system import LabError

_ETH_P_ALL = 3
_SOL_PACKET, _PACKET_STATISTICS = 263, 6
_SO_RCVBUFFORCE, _SO_TIMESTAMPNS = 33, 35
# Packets wait in the kernel until the capture ends, so recording takes no time from the daemons.
# The kernel doubles this figure, which then holds about 100,000 full packets for each host.
_BUFFER_BYTES = 128 << 20
_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmp"}


@dataclass(frozen=True, slots=True)
class Packet:
    time: float
    host: str  # On whose link it was seen.
    outgoing: bool
    source: str
    destination: str
    protocol: str  # "udp", "tcp", "icmp" or "other", which includes fragments.
    source_port: int
    destination_port: int
    payload: bytes  # What follows the UDP or TCP header, or else the IP header.
    raw: bytes  # The whole IP packet.


@dataclass
class Capture:
    """Filled, in order of time, when the capture ends."""

    packets: list[Packet] = field(default_factory=list)

    def udp(self, port: int) -> list[Packet]:
        return [
            p for p in self.packets if p.protocol == "udp" and port in (p.source_port, p.destination_port)
        ]


def _parse(time: float, host: str, outgoing: bool, raw: bytes) -> Packet:
    if raw[0] >> 4 == 4:
        fragment = int.from_bytes(raw[6:8], "big") & 0x3FFF
        family, number, payload = socket.AF_INET, 0 if fragment else raw[9], raw[(raw[0] & 15) * 4 :]
        ends = raw[12:16], raw[16:20]
    else:
        family, number, payload = socket.AF_INET6, raw[6], raw[40:]
        ends = raw[8:24], raw[24:40]
    source, destination = (socket.inet_ntop(family, end) for end in ends)
    protocol, from_port, to_port = _PROTOCOLS.get(number, "other"), 0, 0
    if protocol in ("udp", "tcp"):
        from_port, to_port = struct.unpack_from("!HH", payload)
        payload = payload[8 if protocol == "udp" else (payload[12] >> 4) * 4 :]
    return Packet(time, host, outgoing, source, destination, protocol, from_port, to_port, payload, raw)


def _open(host: Host, interface: str) -> socket.socket:
    namespace = host.edge if interface == "eth0" else host.namespace
    tap = namespace.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
    tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    tap.bind((interface, _ETH_P_ALL))
    return tap


def _count(host: Host, tap: socket.socket) -> int:
    seen, dropped = struct.unpack("II", tap.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
    if dropped:
        raise LabError(
            f"the capture on {host.name} missed {dropped} of {seen} packets. Capture less at once."
        )
    return int(seen)


def _read(host: Host, tap: socket.socket, count: int, incoming_too: bool) -> Iterator[Packet]:
    for _ in range(count):
        raw, ancillary, _, origin = tap.recvmsg(65536, 64)
        seconds, nanoseconds = struct.unpack("qq", ancillary[0][2])
        outgoing = origin[2] == socket.PACKET_OUTGOING
        if outgoing or incoming_too:
            yield _parse(seconds + nanoseconds / 1e9, host.name, outgoing, raw)


@contextmanager
def capturing(hosts: Sequence[Host], only: Host | None, interface: str) -> Iterator[Capture]:
    capture = Capture()
    with ExitStack() as stack:
        # Each sender's kernel now cuts GSO runs into datagrams before they reach any link.
        for host in hosts:
            host.edge.ip("link set eth0 gso_max_segs 1")
            stack.callback(host.edge.ip, "link set eth0 gso_max_segs 65535")
        taps = [(host, stack.enter_context(_open(host, interface))) for host in ([only] if only else hosts)]
        yield capture
        counts = [_count(host, tap) for host, tap in taps]
        for (host, tap), count in zip(taps, counts, strict=True):
            capture.packets += _read(host, tap, count, incoming_too=only is not None)
        capture.packets.sort(key=lambda packet: packet.time)
