"""The directory at two sizes, and what it costs a client to stay current."""

import json
import tempfile
from pathlib import Path

from bench.report import Report, progress
from lab import system
from lab.state import Json

_SIZES = {"tenth": (1_000, 100_000), "full": (10_000, 1_000_000)}
_AUTHORITIES = 3


def _measure(*words: object) -> Json:
    program = system.program(system.programs_folder(), "bench_directory")
    result: Json = json.loads(system.run(program, *map(str, words), timeout=900))
    return result


def run(report: Report) -> None:
    for label, (relays, names) in _SIZES.items():
        progress(f"directory: {relays:,} relays and {names:,} names")
        # /tmp may be held in memory, where a commit would cost nothing.
        with (
            report.section("directory", label, "authority") as result,
            tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        ):
            file = Path(folder, "directory.sqlite")
            result |= {"names": names, **_measure("fill", names, file), **_measure("serve", relays, file)}
            result["file_mb"] = file.stat().st_size / 1e6
        with report.section("directory", label, "client") as result:
            result |= _measure("client", relays, _AUTHORITIES)
