"""The forwarder behind DPDK's ring device, beside the same forwarder in memory."""

import json
import tempfile

from bench.report import Report, progress
from lab import LabError, system


def run(report: Report) -> None:
    progress("dpdk")
    with report.section("dpdk") as result, tempfile.TemporaryDirectory() as folder:
        program = system.program(system.programs_folder(), "bench_dpdk")
        command = ("unshare", "--net", "env", f"RUNTIME_DIRECTORY={folder}", program)
        result.update(json.loads(system.run(*command, timeout=900)))
        if result["delivered"] < 0.9999 * result["cells"]:
            raise LabError(f"only {result['delivered']} of {result['cells']} cells came out of the port")
