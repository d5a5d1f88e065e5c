"""What a flood of cells under unknown keys costs the cached traffic of a relay that has no time to spare."""

import os
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.report import Report, Settings, medians, progress
from bench.usage import cpu_seconds
from lab import Lab, LabError, Options
from lab.cells import send_cells
from lab.state import Json

# Cells a second. The first is already more than a core has X25519s for.
FLOODS = (25_000, 50_000, 100_000)
_SECONDS = 3
_WINDOW = 2048


def _load(lab: Lab, flood: int, senders_core: int) -> Json:
    """Cached traffic as fast as the relay returns it, beside the flood and a newcomer's fresh keys."""
    relay, pinned = lab["relay1"], ("taskset", "-c", str(senders_core))
    pids = [relay.pid or 0]
    with ThreadPoolExecutor() as pool:
        flooder = flood and pool.submit(
            send_cells, lab["web"], relay, _SECONDS + 2, f"unknown rate {flood}", *pinned
        )
        time.sleep(1)
        newcomer = pool.submit(send_cells, lab["bob"], relay, _SECONDS, "fresh rate 100", *pinned)
        before, start = cpu_seconds(pids), time.monotonic()
        cached = send_cells(lab["alice"], relay, _SECONDS, f"cached window {_WINDOW}", *pinned)
        busy = (cpu_seconds(pids) - before) / (time.monotonic() - start)
    return {
        "flood_cells_s": flooder.result()["sent"] / (_SECONDS + 2) if flooder else 0,
        "cached_cells_s": cached["returned"] / _SECONDS,
        "fresh_keys_served": newcomer.result()["returned"] / newcomer.result()["sent"],
        "relay_cpu": busy,
    }


def _compare(lab: Lab, flood: int, senders_core: int) -> Json:
    alone, flooded = _load(lab, 0, senders_core), _load(lab, flood, senders_core)
    if not alone["cached_cells_s"]:
        raise LabError("the relay returned no cells")
    return flooded | {
        "unflooded_cells_s": alone["cached_cells_s"],
        "unflooded_relay_cpu": alone["relay_cpu"],
        "share_kept": flooded["cached_cells_s"] / alone["cached_cells_s"],
    }


def run(settings: Settings, report: Report) -> None:
    cores = sorted(os.sched_getaffinity(0))
    with (
        report.section("flood") as result,
        tempfile.TemporaryDirectory() as folder,
        Lab.up(Path(folder), Options(relays=3)) as lab,
    ):
        for name in ("alice", "bob"):
            lab[name].kill(signal.SIGTERM)
        os.sched_setaffinity(lab["relay1"].pid or 0, {cores[0]})
        for flood in FLOODS:
            progress(f"flood of {flood} cells a second")
            result[str(flood)] = medians([_compare(lab, flood, cores[-1]) for _ in range(settings.runs)])
