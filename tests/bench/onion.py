"""One TCP stream over links with no delay, where the processor sets the limit."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench import tor
from bench.overlay import Overlay, Spindrift, scratch_lab
from bench.report import Report, Settings, medians, progress
from bench.traffic import Download, Echo, goodput, percentile
from bench.usage import cpu_seconds, rss_mb
from lab import LabError, Options
from lab.state import Json
from lab.system import ROOT

WARM_UP_S, MEASURE_S, SUSTAINED_S = 1, 4, 30


def _largest_relay_mb(overlay: Overlay) -> float:
    return max(rss_mb(pid) for name, pid in overlay.pids().items() if name.startswith("relay"))


def rate_and_cost(overlay: Overlay, download: Download) -> Json:
    time.sleep(WARM_UP_S)
    pids = overlay.pids().values()
    cpu_before, bytes_before = cpu_seconds(pids), download.received
    rate = goodput(download, MEASURE_S)
    cpu, gigabytes = cpu_seconds(pids) - cpu_before, (download.received - bytes_before) / 1e9
    if not gigabytes:
        raise LabError(f"the transfer made no progress for {MEASURE_S} s")
    return {"goodput_mbit_s": rate, "cpu_s_per_gb": cpu / gigabytes, "intact": download.intact}


def one_run(overlay: Overlay) -> Json:
    overlay.renew_paths()
    with overlay.dial() as connection:
        echoes = Echo(connection).round_trips(1)
    with Download(overlay.dial()) as download:
        figures = rate_and_cost(overlay, download)
    return figures | {"echo_ms": median(echoes), "echo_p99_ms": percentile(echoes, 99)}


def _measure(overlay: Overlay, settings: Settings, halfway: Callable[[], None] = lambda: None) -> Json:
    idle = _largest_relay_mb(overlay)
    runs = [one_run(overlay) for _ in range(settings.runs // 2)]
    halfway()
    result = medians(runs + [one_run(overlay) for _ in range(settings.runs - len(runs))])
    with Download(overlay.dial()) as download:
        result["sustained_mbit_s"] = goodput(download, SUSTAINED_S)
        result["intact"] &= download.intact
        return result | {"idle_relay_rss_mb": idle, "loaded_relay_rss_mb": _largest_relay_mb(overlay)}


def baseline_script() -> Path:
    return Path(os.environ.get("SPINDRIFT_PEERS", ROOT.parent / "shared/peers.py"))


def outside_baseline(script: Path, case: str, attempts: int = 2) -> Json:
    """Tor's figures from an independent script, which prints them as JSON when given the word "tor"."""
    with subprocess.Popen([sys.executable, script, "tor"], stdout=subprocess.PIPE, text=True) as baseline:
        try:
            output = baseline.communicate()[0]
        finally:
            # If this process is interrupted, the script must have time to clean up after itself.
            baseline.terminate()
            baseline.wait()
    if baseline.returncode and attempts > 1:
        progress(f"{script.name} failed, and gets another try: {output[-1000:]}")
        return outside_baseline(script, case, attempts - 1)
    if baseline.returncode:
        raise LabError(f"{script.name} failed: {output[-1000:]}")
    figures = json.loads(output)[case]
    names = {
        "goodput_mbit_s": "goodput_mbit_s",
        "cpu_s_per_gb": "cpu_s_per_gb",
        "echo_ms": "tcp_rtt_ms",
        "echo_p99_ms": "tcp_rtt_p99_ms",
        "loaded_relay_rss_mb": "middle_rss_mb",
    }
    return {ours: figures[theirs]["median"] for ours, theirs in names.items()}


def _measure_tor(settings: Settings, report: Report) -> None:
    if not settings.peers:
        return
    progress("onion: Tor")
    script = baseline_script()
    with report.section("onion", "tor") as result:
        result["version"] = tor.version()
        if script.is_file():
            result |= outside_baseline(script, "onion") | {"measured_by": script.name}
        else:
            with tor.tor_network(Options()) as network:
                result |= _measure(network, settings) | {"measured_by": "the lab"}


def run(settings: Settings, report: Report) -> None:
    progress("onion: Spindrift")
    with report.section("onion") as result, scratch_lab(Options()) as lab:
        # A shared machine's speed drifts from minute to minute, so our runs stand on both sides of Tor's.
        result |= _measure(Spindrift(lab), settings, lambda: _measure_tor(settings, report))
    if settings.peers:
        report.compare("onion")
