"""The picture in docs/performance.md, drawn by gnuplot from a file of results."""

import json
from collections.abc import Iterable
from pathlib import Path

from lab import LabError, system
from lab.state import Json

_SCRIPT = """
set terminal svg size 900,340 font "sans,13" background "white"
set multiplot layout 1,2
set border 3
set tics nomirror
set grid ytics linecolor "#cccccc"
set style line 1 linecolor "#1565c0" linewidth 2 pointtype 7 pointsize 0.6
set style line 2 linecolor "#b45309" linewidth 2 dashtype 2

set title "One TCP stream over 3 + 3 relays"
set xlabel "key\\\\_reuse"
set ylabel "Mbit/s"
set logscale y
set key top left
plot $reuse with linespoints linestyle 1 title "Spindrift", {tor} linestyle 2 title "Tor"

set title "A relay's time for one cell"
set xlabel "Cells that share a next hop"
set ylabel "Microseconds"
unset logscale y
set logscale x 2
set yrange [0:]
set key top right
plot $sockets with linespoints linestyle 1 title "Sockets", {dpdk} linestyle 2 title "DPDK, ring device"
unset multiplot
"""


def _table(name: str, points: Iterable[tuple[float, float]]) -> str:
    return f"${name} << END\n" + "".join(f"{x} {y}\n" for x, y in sorted(points)) + "END\n"


def draw(results_file: Path, picture: Path) -> None:
    results: Json = json.loads(results_file.read_text())
    try:
        hop, sockets = results["relay"]["hop_ns"], results["relay"]["socket_ns"]
        reuse = results["key_reuse"]
        script = (
            _table(
                "reuse", ((float(chance), float(each["goodput_mbit_s"])) for chance, each in reuse.items())
            )
            + _table("sockets", ((int(run), (hop + cost) / 1000) for run, cost in sockets.items()))
            + _SCRIPT.format(
                tor=float(results["onion"]["tor"]["goodput_mbit_s"]), dpdk=results["dpdk"]["dpdk_ns"] / 1000
            )
        )
    except (KeyError, TypeError, ValueError):
        raise LabError(
            f"the plot needs relay, dpdk, onion and key_reuse in {results_file}; run them"
        ) from None
    picture.write_text(system.run("gnuplot", stdin=script))
