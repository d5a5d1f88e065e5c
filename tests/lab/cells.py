"""Cells sent to one relay by an attached sender, as tests/bench/flood_bench.cpp describes."""

import json

from lab.configs import RELAY_PORT
from lab.host import Host

# With Ethernet, IPv4 and UDP headers.
CELL_BITS = 8 * (1424 + 14 + 20 + 8)


def send_cells(sender: Host, relay: Host, seconds: int, plan: str, *wrapper: str) -> dict[str, int]:
    """Returns how many were `sent` and `returned`. A plan reads like "cached rate 1000"."""
    key = relay.run("spindrift-relay", "--config", str(relay.config), "--print-key").strip()
    target = f"{relay.address}:{RELAY_PORT}"
    counts: dict[str, int] = json.loads(
        sender.run(*wrapper, "bench_flood", key, target, str(seconds), *plan.split())
    )
    return counts
