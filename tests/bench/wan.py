"""Both networks on links like the internet's: unequal delays, loss, slow relays and dying relays."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from statistics import median

from bench import capacity, tor
from bench.overlay import Overlay, Spindrift, scratch_lab
from bench.report import Report, Settings, medians, progress
from bench.traffic import Download, Echo, goodput, goodputs, jain_index, percentile
from bench.usage import cpu_seconds
from lab import Lab, Options
from lab.state import Json

LINKS = Options(delay_ms=(5, 40))
WARM_UP_S, MEASURE_S, IDLE_S = 10, 20, 4
RELAY_RATE_MBIT = 10


@contextmanager
def _resends(overlay: Overlay, result: Json) -> Iterator[None]:
    """Adds what Spindrift's sender counted during the block."""
    if not isinstance(overlay, Spindrift):
        yield
        return
    before = overlay.lab["bob"].status()["transport"]
    yield
    after = overlay.lab["bob"].status()["transport"]
    sent = max(1, after["packets_sent"] - before["packets_sent"])
    for name in ("needless_resends", "packets_lost"):
        result[f"{name}_percent"] = 100 * (after[name] - before[name]) / sent


def stream(overlay: Overlay) -> Json:
    result: Json = {}
    with _resends(overlay, result), Download(overlay.dial()) as download:
        result["warm_up_mbit_s"] = goodput(download, WARM_UP_S)
        result["goodput_mbit_s"] = goodput(download, MEASURE_S)
        result["intact"] = download.intact
    return result


def echo_under_load(overlay: Overlay) -> Json:
    with overlay.dial() as connection:
        echo = Echo(connection)
        idle = median(echo.round_trips(IDLE_S))
        with Download(overlay.dial()) as download:
            warm_up = goodput(download, WARM_UP_S)
            before, start = download.received, time.monotonic()
            loaded = echo.round_trips(MEASURE_S)
            return {
                "warm_up_mbit_s": warm_up,
                "goodput_mbit_s": (download.received - before) * 8e-6 / (time.monotonic() - start),
                "intact": download.intact,
                "idle_echo_ms": idle,
                "loaded_echo_ms": median(loaded),
                "loaded_echo_p99_ms": percentile(loaded, 99),
                "added_queueing_ms": median(loaded) - idle,
                "p99_over_idle": percentile(loaded, 99) / idle,
            }


def capped(overlay: Overlay) -> Json:
    result = echo_under_load(overlay)
    if isinstance(overlay, Spindrift):
        flow = capacity.max_flow(overlay.branches("bob"), overlay.branches("alice"))
        result["capacity_mbit_s"] = flow * RELAY_RATE_MBIT * capacity.PAYLOAD_SHARE
        result["percent_of_capacity"] = 100 * result["goodput_mbit_s"] / result["capacity_mbit_s"]
    return result


def first_byte(overlay: Overlay) -> Json:
    milliseconds = overlay.first_byte_ms()
    with overlay.dial() as connection:
        idle = median(Echo(connection).round_trips(IDLE_S))
    return {"first_byte_ms": milliseconds, "idle_echo_ms": idle, "round_trips": milliseconds / idle}


def _share(overlay: Overlay, label: str, clients: Sequence[str]) -> Json:
    with ExitStack() as stack:
        connections = [stack.enter_context(overlay.dial(client)) for client in clients]
        downloads = [stack.enter_context(Download(connection)) for connection in connections]
        time.sleep(WARM_UP_S)
        rates = goodputs(downloads, MEASURE_S)
        intact = all(download.intact for download in downloads)
    return {f"{label}_jain": jain_index(rates), f"{label}_mbit_s": rates, f"{label}_intact": intact}


def fairness(overlay: Overlay) -> Json:
    result = _share(overlay, "connections", ["alice"] * 4)
    if isinstance(overlay, Spindrift):
        others = [overlay.lab.add_client(f"alice{number}").name for number in (2, 3, 4)]
        result |= _share(overlay, "clients", ["alice", *others])
    return result


def failure(overlay: Overlay) -> Json:
    with Download(overlay.dial()) as download:
        time.sleep(WARM_UP_S / 2)
        before = goodput(download, WARM_UP_S / 2)
        guard, relays = overlay.guard(), overlay.lab.relays
        others = [relay for relay in relays if relay.name != guard.name]
        victims = [guard, *random.Random(overlay.lab.options.seed).sample(others, len(relays) // 4 - 1)]
        result: Json = {"killed": [relay.name for relay in victims], "before_mbit_s": before}
        if isinstance(overlay, Spindrift):
            # With no branch left at one end, the stall includes replacing a relay.
            for end in ("alice", "bob"):
                branches = overlay.branches(end)
                result[f"{end}_branches_left"] = sum(
                    set(each).isdisjoint(result["killed"]) for each in branches
                )
        download.take_longest_stall()
        for relay in victims:
            overlay.kill(relay)
        result["after_mbit_s"] = goodput(download, MEASURE_S)
        return result | {"longest_stall_s": download.take_longest_stall(), "intact": download.intact}


@dataclass(frozen=True)
class Case:
    measure: Callable[[Overlay], Json]
    loss_percent: float = 0
    relay_rate_mbit: float | None = None
    # A result depends on the paths drawn, so most are the median of runs on new paths.
    repeatable: bool = True


# Failure comes last, because Tor's network serves every case and does not get its relays back.
CASES = {
    "clean": Case(stream),
    "loss": Case(stream, loss_percent=1),
    "capped": Case(capped, relay_rate_mbit=RELAY_RATE_MBIT),
    "first_byte": Case(first_byte),
    "echo": Case(echo_under_load),
    "fairness": Case(fairness, relay_rate_mbit=RELAY_RATE_MBIT, repeatable=False),
    "failure": Case(failure, repeatable=False),
}


def _wire_health(lab: Lab) -> dict[str, float]:
    counters = lab.wire_counters()
    return {
        "packets": counters["delivered"],
        "late": counters["late"],
        "overflow": counters["overflow"] + counters["device_overflow"],
        "cpu_s": cpu_seconds([lab.wire_pid] if lab.wire_pid else []),
    }


def _measure(overlay: Overlay, case: Case, settings: Settings) -> Json:
    before, runs = _wire_health(overlay.lab), []
    for index in range(settings.runs if case.repeatable else 1):
        if index:
            overlay.renew_paths()
        runs.append(case.measure(overlay))
    wire = {name: value - before[name] for name, value in _wire_health(overlay.lab).items()}
    return medians(runs) | {"wire": wire}


def run(names: Sequence[str], settings: Settings, report: Report) -> None:
    cases, links = {name: CASES[name] for name in CASES if name in names}, replace(LINKS, seed=settings.seed)
    for name, case in cases.items():
        progress(f"wan.{name}: Spindrift")
        options = replace(links, loss_percent=case.loss_percent, relay_rate_mbit=case.relay_rate_mbit)
        with report.section("wan", name) as result, scratch_lab(options) as lab:
            result |= _measure(Spindrift(lab), case, settings)
    if not settings.peers:
        return
    progress("wan: starting Tor")
    with report.section("wan", "tor") as about:
        about["version"] = tor.version()
        with tor.tor_network(links) as network:
            for name, case in cases.items():
                progress(f"wan.{name}: Tor")
                network.lab.set_loss(case.loss_percent)
                network.lab.limit_relays(case.relay_rate_mbit)
                network.renew_paths()
                with report.section("wan", name, "tor") as result:
                    result |= _measure(network, case, settings)
                report.compare("wan", name)
