"""One whole cached hop in memory, beside OpenSSL's AES-128-GCM."""

import json

from bench.report import Report, progress
from lab import system
from lab.state import Json


def _measure(*arguments: str) -> Json:
    progress(f"relay {' '.join(arguments)}")
    program = system.program(system.programs_folder(), "bench_relay")
    figures: Json = json.loads(
        system.run(
            "unshare",
            "--net",
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "sh",
            program,
            *arguments,
            timeout=900,
        )
    )
    return figures


def run(report: Report) -> None:
    with report.section("relay") as result:
        result.update(_measure("hop"))
        loaded = result["loaded"] = _measure("loaded")
        # Each is first set against its own run's OpenSSL, so that a change in the machine's speed cancels.
        loaded["over_light"] = loaded["hop_over_openssl_gcm"] / result["hop_over_openssl_gcm"]
        result["threads"] = _measure("threads")
        result["socket_ns"] = _measure("sockets")
        if result["backend"] == "vaes512":
            result["without_avx512"] = _measure("hop", "vaes")
