"""One TCP stream over links with no delay, as both ends reuse fewer and fewer slot keys."""

from bench import onion
from bench.overlay import Spindrift, scratch_lab
from bench.report import Report, progress
from bench.traffic import Download
from lab import Options

CHANCES = (1, 0.99, 0.95, 0.9, 0.75, 0.5, 0.25, 0)


def run(report: Report) -> None:
    with report.section("key_reuse") as result, scratch_lab(Options()) as lab:
        overlay = Spindrift(lab)
        for chance in CHANCES:
            progress(f"key_reuse {chance}")
            for name in ("bob", "alice"):
                with lab[name].edit_config() as config:
                    config["key_reuse"] = chance
                lab[name].restart()
            lab.wait_for_service()
            with Download(overlay.dial()) as download:
                result[str(chance)] = onion.rate_and_cost(overlay, download)
