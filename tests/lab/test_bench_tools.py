"""The instruments behind `./dev bench`."""

import json
import socket

import pytest

from bench import traffic
from bench.capacity import max_flow
from bench.report import Report, medians
from lab import LabError, wait_until


def tree(prefix):
    return [[f"{prefix}guard{i // 4}", f"{prefix}middle{i // 2}", f"{prefix}outer{i}"] for i in range(8)]


@pytest.mark.parametrize(
    ("one", "other", "flow"),
    [
        (tree("a"), tree("b"), 2),
        (tree("a"), tree("a"), 1),
        ([["x"], ["y"]], [["y"], ["z"]], 1.5),
        ([["x", "y"], ["y", "z"], ["z", "x"]], [["a"], ["b"]], 1.5),
        ([["x", "y", "x"]], [["z"]], 0.5),
    ],
)
def test_a_relay_shares_its_rate_between_its_places(one, other, flow):
    assert max_flow(one, other) == flow


@pytest.mark.parametrize("skipped", [0, 1])
def test_a_download_notices_a_missing_byte(skipped):
    near, far = socket.socketpair()
    data = traffic._BLOCK * 2
    with far, traffic.Download(near) as download:
        far.sendall(data[:1_500_000] + data[1_500_000 + skipped :])
        wait_until("the data", lambda: download.received == len(data) - skipped)
        assert download.intact == (skipped == 0)
        far.close()
        wait_until("the end", lambda: download.broken)
        assert not download.intact


def test_an_upload_is_checked_where_it_arrives(make_bare_lab):
    lab = make_bare_lab()
    with traffic.uploading(lab["web"], lambda port: lab["alice"].connect(lab["web"].address, port)) as upload:
        wait_until("the data", lambda: upload.received > 2 * len(traffic._BLOCK))
        assert upload.intact


def test_statistics():
    assert traffic.jain_index([3, 3, 3, 3]) == 1
    assert traffic.jain_index([3, 0, 0, 0]) == 0.25
    assert traffic.percentile(range(1, 201), 99) == 198
    result = medians([{"rate": 1, "intact": True}, {"rate": 9, "intact": False}, {"rate": 2, "intact": True}])
    assert (result["rate"], result["intact"]) == (2, False)


def test_results_merge_by_name_and_failures_are_kept(tmp_path):
    file = tmp_path / "results.json"
    file.write_text(json.dumps({"wan": {"clean": {"stale": 1}, "echo": {"kept": 2}}}))
    report = Report(file)
    with report.section("wan", "clean") as result:
        result["goodput_mbit_s"] = 30.0
    with report.section("wan", "clean", "tor") as result:
        result["goodput_mbit_s"] = 10.0
    report.compare("wan", "clean")
    with report.section("soak"):
        raise LabError("no lab")
    assert report.failed
    assert json.loads(file.read_text()) == {
        "version": 1,
        "wan": {
            "clean": {"goodput_mbit_s": 30, "tor": {"goodput_mbit_s": 10}, "goodput_over_tor": 3},
            "echo": {"kept": 2},
        },
        "soak": {"error": "no lab"},
    }
    assert report.table().splitlines()[1].split() == ["wan.clean.goodput_mbit_s", "30.00", "10.00"]
