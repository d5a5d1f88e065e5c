"""One long, checked download while the relays die and return in turn."""

import time
from dataclasses import replace
from statistics import median

from bench.overlay import Spindrift, scratch_lab
from bench.report import Report, Settings, progress
from bench.traffic import Download
from bench.usage import rss_mb
from bench.wan import LINKS
from lab import LabError
from lab.state import Json

DOWN_S, UP_S = 10, 5


def _growth(samples: list[float]) -> float:
    """From the second quarter to the last. The first is left out, as buffers and filters fill then."""
    quarter = max(1, len(samples) // 4)
    return median(samples[-quarter:]) - median(samples[quarter : 2 * quarter] or samples)


def _soak(overlay: Spindrift, seconds: float, result: Json) -> None:
    relays, start = overlay.lab.relays, time.monotonic()
    memory: dict[str, list[float]] = {name: [] for name in overlay.pids()}
    result |= {"rss_mb_over_time": memory, "sample_interval_s": DOWN_S + UP_S, "restarts": 0}
    with Download(overlay.dial()) as download:
        while time.monotonic() - start < seconds and not download.broken:
            relay = relays[result["restarts"] % len(relays)]
            relay.kill()
            time.sleep(DOWN_S)
            relay.start()
            time.sleep(UP_S)
            result["restarts"] += 1
            pids = overlay.pids()
            if crashed := memory.keys() - pids.keys():
                raise LabError(f"daemons exited by themselves: {', '.join(sorted(crashed))}")
            for name, pid in pids.items():
                memory[name].append(round(rss_mb(pid), 2))
        elapsed = time.monotonic() - start
        result |= {
            "seconds": elapsed,
            "bytes": download.received,
            "intact": download.intact,
            "goodput_mbit_s": download.received * 8e-6 / elapsed,
            "longest_stall_s": download.take_longest_stall(),
            "peak_rss_mb": {name: max(samples, default=0) for name, samples in memory.items()},
            "rss_growth_mb": {name: _growth(samples) for name, samples in memory.items() if samples},
        }


def run(settings: Settings, report: Report) -> None:
    progress(f"soak: {settings.soak_s:g} s")
    with report.section("soak") as result, scratch_lab(replace(LINKS, seed=settings.seed)) as lab:
        _soak(Spindrift(lab), settings.soak_s, result)
