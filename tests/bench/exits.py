"""One TCP stream between alice and web through an exit, over links with no delay."""

import socket
from collections.abc import Callable
from dataclasses import replace

from bench import onion, tor, traffic
from bench.overlay import Spindrift, scratch_lab
from bench.report import Report, Settings, medians, progress
from lab import Options
from lab.configs import CLIENT_PROXY
from lab.state import Json

OPTIONS = Options(exits=1)


class ByInterface(Spindrift):
    def dial(self, client: str = "alice", port: int = traffic.PORT) -> socket.socket:
        return self.lab[client].connect(self.lab["web"].address, port)

    def renew_paths(self) -> None:
        super().renew_paths()
        self.lab["alice"].run("spindrift", "exit", "set", "exit1")


class ByProxy(ByInterface):
    def dial(self, client: str = "alice", port: int = traffic.PORT) -> socket.socket:
        proxy = self.lab[client].connect(*CLIENT_PROXY)
        return traffic.through_socks(proxy, "bench", self.lab["web"].address, port)


def _upload(overlay: ByInterface | tor.TorExit) -> Json:
    overlay.renew_paths()
    with traffic.uploading(overlay.lab["web"], lambda port: overlay.dial(port=port)) as upload:
        return onion.rate_and_cost(overlay, upload)


def _measure_tor(settings: Settings, report: Report) -> None:
    progress("exit: Tor")
    with report.section("exit", "download", "tor") as result:
        result["version"] = tor.version()
        with scratch_lab(replace(OPTIONS, daemons=False)) as lab:
            network = tor.TorExit(lab)
            download = medians([onion.one_run(network) for _ in range(settings.runs)])
            upload = medians([_upload(network) for _ in range(settings.runs)])
        result |= download
        # Tor has no other way in than its proxy.
        for case, figures in {"upload": upload, "proxy": download}.items():
            with report.section("exit", case, "tor") as other:
                other |= figures
        if (script := onion.baseline_script()).is_file():
            # An independent setup may suit Tor better, and the comparison is with its best.
            outside = onion.outside_baseline(script, "exit")
            result["lab_mbit_s"] = download["goodput_mbit_s"]
            result["outside_mbit_s"] = outside["goodput_mbit_s"]
            if outside["goodput_mbit_s"] > download["goodput_mbit_s"]:
                result |= {name: outside[name] for name in outside.keys() & download.keys()}


def run(settings: Settings, report: Report) -> None:
    progress("exit: Spindrift")
    with report.section("exit") as result, scratch_lab(OPTIONS) as lab:
        cases: dict[str, Callable[[], Json]] = {
            "download": lambda: onion.one_run(ByInterface(lab)),
            "upload": lambda: _upload(ByInterface(lab)),
            "proxy": lambda: onion.one_run(ByProxy(lab)),
        }
        rounds = []
        for index in range(settings.runs):
            # A shared machine's speed drifts, so our runs stand on both sides of Tor's.
            if settings.peers and index == settings.runs // 2:
                _measure_tor(settings, report)
            rounds.append({case: measure() for case, measure in cases.items()})
        for case in cases:
            result.setdefault(case, {}).update(medians([each[case] for each in rounds]))
            if "tor" in result[case]:
                report.compare("exit", case)
