"""The settings of a host's eth0."""

import json
from collections.abc import Iterable

from lab.host import Host
from lab.switch import mac_address
from lab.system import run

_QUEUE_MS = 100
_FRAME_BYTES = 1514


def addresses(number: int, last: int = 1) -> dict[str, str]:
    return {"address": f"10.{number}.0.{last}", "address6": f"fd00:{number}::{last}"}


def bring_up(host: Host) -> None:
    # Neighbours are static, so that loss cannot stall them. With ARP off, a packet for an unknown address
    # still leaves the host, where a capture can see it, and dies in the switch.
    host.edge.ip(f"link set eth0 address {mac_address(host.number)} arp off up")
    assign_addresses(host)


def assign_addresses(host: Host) -> None:
    host.edge.ip("address flush dev eth0")
    host.edge.ip(
        f"address add {host.address}/16 dev eth0",
        f"address add {host.address6}/32 dev eth0",
        "route replace 0.0.0.0/0 dev eth0",
        "route replace ::/0 dev eth0",
    )


def introduce(hosts: Iterable[Host], known_to: Iterable[Host]) -> None:
    entries = [
        f"neighbour replace {address} lladdr {mac_address(host.number)} dev eth0 nud permanent"
        for host in hosts
        for address in (host.address, host.address6)
    ]
    for other in known_to:
        other.edge.ip(*entries)


def limit_rate(host: Host, mbit: float | None) -> None:
    """Limits what the host sends, Ethernet headers included. None lifts the limit."""
    queue = ["noqueue"]
    if mbit is not None:
        # The bucket holds 5 ms, so that a late timer on a busy machine does not lower the rate.
        burst = max(2 * _FRAME_BYTES, round(mbit * 1e6 / 8 * 0.005))
        queue = ["tbf", "rate", f"{round(mbit * 1e6)}bit", "burst", str(burst), "latency", f"{_QUEUE_MS}ms"]
    run("tc", "-n", host.edge.name, "qdisc", "replace", "dev", "eth0", "root", *queue)


def device_drops(host: Host) -> int:
    """Frames that the host sent and the switch had no room to take."""
    (link,) = json.loads(run("ip", "-n", host.edge.name, "-json", "-statistics", "link", "show", "eth0"))
    return int(link["stats64"]["tx"]["dropped"])
