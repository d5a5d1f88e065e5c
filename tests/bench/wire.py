"""The lab's own links, to show that they do not limit the other benchmarks."""

import re
import socket
import subprocess
import time
from dataclasses import replace

from bench.overlay import scratch_lab
from bench.report import Report, progress
from bench.traffic import percentile
from bench.usage import cpu_seconds
from bench.wan import LINKS
from lab import Lab
from lab.state import Json

_UDP_SEGMENT, _UDP_GRO = 103, 104
_DATAGRAM, _SECONDS, _PORT = 1424, 3, 7001
# Datagrams a second, datagrams in each GSO run, and loss in percent.
_LOADS = {
    "single_50k": (50_000, 1, 0),
    "single_100k": (100_000, 1, 0),
    "single_200k": (200_000, 1, 0),
    "runs_of_4_200k": (200_000, 4, 0),
    "runs_of_8_200k_lossy": (200_000, 8, 1),
}


def _flood(lab: Lab, rate: int, run_length: int) -> int:
    """Sends datagrams between neighbouring relays at a steady rate, and returns how many."""
    relays = lab.relays
    endpoints = [relay.udp(_PORT) for relay in relays]
    for endpoint in endpoints:
        endpoint.setsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT, _DATAGRAM)
        endpoint.setsockopt(socket.IPPROTO_UDP, _UDP_GRO, 1)
        endpoint.settimeout(None)
    routes = list(zip(endpoints, [(peer.address, _PORT) for peer in relays[1:] + relays[:1]], strict=True))
    data, sent, start = bytes(_DATAGRAM * run_length), 0, time.monotonic()
    while (elapsed := time.monotonic() - start) < _SECONDS:
        if sent > elapsed * rate:
            time.sleep(0.0005)
            continue
        for endpoint, target in routes:
            endpoint.sendto(data, target)
        sent += len(routes) * run_length
    time.sleep(0.1)  # The last ones arrive.
    for endpoint in endpoints:
        endpoint.close()
    return sent


def _measure(rate: int, run_length: int, loss_percent: float) -> Json:
    with scratch_lab(replace(LINKS, daemons=False)) as lab:
        lab.set_loss(loss_percent)
        ping = ["ping", "-n", "-i", "0.01", "-w", str(_SECONDS), lab["bob"].address]
        with lab["alice"].spawn(*ping, stdout=subprocess.PIPE) as probe:
            sent = _flood(lab, rate, run_length)
            times = re.findall(rb"time=([\d.]+)", probe.communicate()[0])
            cores = cpu_seconds([lab.wire_pid] if lab.wire_pid else []) / _SECONDS
        errors = [float(each) / 2 - LINKS.delay_between("alice", "bob") for each in times]
        counters = lab.wire_counters()
        return {
            "offered_per_s": round(sent / _SECONDS),
            "delivered_per_s": round(counters["delivered"] / _SECONDS),
            "overflow": counters["overflow"] + counters["device_overflow"],
            "cores": cores,
            "delay_error_ms": percentile(errors, 50),
            "delay_error_p99_ms": percentile(errors, 99),
        }


def run(report: Report) -> None:
    for name, load in _LOADS.items():
        progress(f"wire.{name}")
        with report.section("wire", name) as result:
            result |= _measure(*load)
