"""How soon the desktop app opens, and what it costs while nothing happens."""

import subprocess
import tempfile
import time
from pathlib import Path

from bench.report import Report, Settings, medians, progress
from bench.usage import cpu_seconds, rss_mb
from gui.app import at_home
from gui.display import shows_window, virtual_display
from lab import Lab, Options
from lab.state import Json
from lab.system import program, programs_folder, wait_until

_SETTLING_S = 3
_IDLE_S = 20


def _measure(command: list[str], display: str) -> Json:
    start = time.monotonic()
    with subprocess.Popen(command) as app:
        try:
            wait_until("the window", lambda: shows_window(display, "Spindrift"), 30, 0.005)
            opened = time.monotonic() - start
            time.sleep(_SETTLING_S)
            before = cpu_seconds([app.pid])
            time.sleep(_IDLE_S)
            return {
                "open_ms": 1000 * opened,
                "start_cpu_ms": 1000 * before,
                "idle_cpu_percent": 100 * (cpu_seconds([app.pid]) - before) / _IDLE_S,
                "rss_mb": rss_mb(app.pid),
            }
        finally:
            app.kill()


def run(settings: Settings, report: Report) -> None:
    with (
        report.section("app") as result,
        tempfile.TemporaryDirectory() as folder,
        Lab.up(Path(folder) / "lab", Options(relays=5)) as lab,
        virtual_display() as display,
    ):
        progress("the app, on the home screen of a connected client")
        app = [program(programs_folder(), "spindrift-gui"), "--socket", str(lab["alice"].control_socket)]
        result |= medians(
            [_measure([*at_home(Path(folder), display), *app], display) for _ in range(settings.runs)]
        )
