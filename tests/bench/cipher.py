"""The cost of the cell's cryptography, from the Google Benchmark program."""

import json

from bench.report import Report, progress
from lab import system

_NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


def run(report: Report) -> None:
    progress("cipher")
    with report.section("cipher") as result:
        program = system.program(system.programs_folder(), "bench_cipher")
        for row in json.loads(system.run(program, "--benchmark_format=json", timeout=900))["benchmarks"]:
            # A back end that this processor lacks reports an error.
            if row.get("error_occurred") or "cpu_time" not in row:
                continue
            name = "/".join(filter(None, (row["name"], row.get("label"))))
            result[name] = {"ns": row["cpu_time"] * _NANOSECONDS[row["time_unit"]]}
            if "bytes_per_second" in row:
                result[name]["gb_s"] = row["bytes_per_second"] / 1e9
