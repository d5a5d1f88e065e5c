"""What a relay's operator relies on: limits, port mapping, reloads, a graceful exit and confinement."""

import calendar
import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab import Lab, LabError, Options, wait_until
from lab.cells import CELL_BITS, send_cells
from lab.configs import RELAY_PORT
from lab.faults import restart_with_wrong_clock
from lab.reports import busiest_branch, drops, wait_for_detail
from lab.router import GATEWAY, mapping_router
from lab.traffic import MEGABYTE, downloading, fetch

NOBODY = 65534


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab.up(tmp_path_factory.mktemp("lab"), Options(relays=4)) as lab:
        yield lab


@pytest.fixture
def relay(lab):
    """A listed relay, whose config is put back afterwards."""
    host = lab["relay1"]
    config = host.config.read_text()
    host.wait_for(state="listed")
    yield host
    host.config.write_text(config)
    host.ask("reload")
    (host.state_dir / "quota.yaml").unlink(missing_ok=True)


def configure(host, **settings):
    with host.edit_config() as config:
        config.update(settings)
        for key in [key for key, value in settings.items() if value is None]:
            del config[key]


def reload(host, **settings):
    configure(host, **settings)
    assert host.ask("reload") == {"needs_restart": []}


def interface_bytes(host, direction):
    (link,) = json.loads(host.run("ip", "-json", "-statistics", "link", "show", "eth0"))
    return link["stats64"][direction]["bytes"]


def used(host):
    return host.status()["quota"]["used_bytes"]


def process_status(host):
    """The fields of /proc/PID/status, for each thread."""
    files = Path(f"/proc/{host.pid}/task").glob("*/status")
    return [dict(re.findall(r"(\w+):\t(.*)", file.read_text())) for file in files]


def assert_confined(host, user):
    for thread in process_status(host):
        assert (thread["Seccomp"], thread["NoNewPrivs"]) == ("2", "1")
        assert {int(thread[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
        assert set(thread["Uid"].split()) == set(thread["Gid"].split()) == {str(user)}
    assert re.search(r"core file size +0 +0 ", Path(f"/proc/{host.pid}/limits").read_text())


def test_a_relay_capped_at_5_mbit_is_offered_20(lab, relay):
    reload(relay, bandwidth=5)
    relay.wait_for(cap_mbit_s=5)
    congested = drops(relay, "congested")
    with ThreadPoolExecutor() as pool:
        sender = pool.submit(send_cells, lab["web"], relay, 4, f"cached rate {20_000_000 // CELL_BITS}")
        wait_until("the relay's queue to fill", lambda: drops(relay, "congested") > congested)
        start, before = time.monotonic(), interface_bytes(relay, "tx")
        sender.result()
        mbit = (interface_bytes(relay, "tx") - before) * 8e-6 / (time.monotonic() - start)
    # A busy machine can only lower the rate, so the lower bound just shows that it forwarded.
    assert 2 < mbit < 5.25


def test_the_quota_survives_restarts_and_then_withdraws_the_relay(lab, relay):
    reload(relay, quota={"gigabytes": 0.1, "when_low": "withdraw"})
    before = interface_bytes(relay, "tx") + interface_bytes(relay, "rx")
    send_cells(lab["web"], relay, 1, "cached rate 2000")
    on_the_wire = interface_bytes(relay, "tx") + interface_bytes(relay, "rx") - before
    counted = used(relay)
    assert counted == pytest.approx(on_the_wire, rel=0.1)

    relay.kill()
    # A clock that is two months fast must not begin a new month.
    restart_with_wrong_clock(relay, 62 * 86_400)
    relay.wait_for(state="listed")
    assert counted <= used(relay) < counted + 10 * MEGABYTE
    assert_confined(relay, 0)

    reload(relay, quota={"gigabytes": counted / 1e9, "when_low": "withdraw"})
    relay.wait_for(state="withdrawn")
    assert "quota is used up" in relay.run("spindrift", "status")
    relay.restart()
    relay.wait_for(state="withdrawn")
    reload(relay, quota={"gigabytes": 1})
    relay.wait_for(state="listed", detail="")


def test_a_low_quota_slows_the_relay_to_what_lasts_the_month(relay):
    now = time.time()
    (relay.state_dir / "quota.yaml").write_text(f"version: 1\nbytes: {9400 * 10**9}\nat: {now:.0f}\n")
    reload(relay, quota={"gigabytes": 10_000, "reset_day": (time.gmtime(now).tm_mday + 13) % 28 + 1})
    wait_until("the cap", lambda: relay.status()["cap_mbit_s"])
    status = relay.status()
    assert (status["state"], status["quota"]["state"]) == ("listed", "slowed")
    seconds_left = calendar.timegm(time.strptime(status["quota"]["resets"], "%Y-%m-%d")) - now
    assert 400e9 < 2 * status["cap_mbit_s"] * 1e6 / 8 * seconds_left < 600e9


def test_a_reload_takes_a_good_edit_and_keeps_the_old_config_after_a_bad_one(relay):
    pid = relay.pid
    configure(relay, family="ours", bandwidth=50)
    os.kill(pid, signal.SIGHUP)
    relay.wait_for(family="ours", cap_mbit_s=50)

    configure(relay, family="theirs", bandwith=10)
    place = f"{relay.config}:{len(relay.config.read_text().splitlines())}: "
    with pytest.raises(LabError, match=re.escape(place) + ".*did you mean"):
        relay.ask("reload")
    assert place in relay.log.read_text()
    assert place in relay.run("spindrift", "status")
    relay.wait_for(family="ours", cap_mbit_s=50, state="listed")

    configure(relay, bandwith=None, operator_group="staff")
    assert relay.ask("reload") == {"needs_restart": ["operator_group"]}
    relay.wait_for(family="theirs")
    assert relay.pid == pid


@pytest.mark.parametrize("command", ["reload", "network_update"])
def test_only_operators_may_change_a_relay(relay, command):
    script = (
        "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]);"
        "s.sendall(sys.argv[2].encode() + b'\\n'); print(s.recv(4096).decode())"
    )
    nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    request = json.dumps({"version": 1, "command": command})
    reply = relay.run(*nobody, "/usr/bin/python3", "-I", "-c", script, str(relay.control_socket), request)
    assert json.loads(reply)["error"]["code"] == "permission_denied"


def test_metrics_are_off_until_asked_for_and_then_only_on_loopback(lab, relay):
    curl = ["curl", "-fsS", "-m", "30", "http://localhost:9337/metrics"]
    assert relay.run("ss", "-Htln") == ""
    reload(relay, metrics=9337)
    assert relay.run("ss", "-Htln").split()[3::5] == ["127.0.0.1:9337"]

    # More connections than it holds at once leave it working.
    for connection in [relay.connect("127.0.0.1", 9337) for _ in range(20)]:
        connection.close()
    lines = [line for line in relay.run(*curl).splitlines() if not line.startswith("#")]
    assert all(
        re.fullmatch(r'spindrift_relay_[a-z_]+(\{[a-z]+="[a-z_]+"\})? [\d.e+]+', line) for line in lines
    )
    series = {name: float(value) for name, value in map(str.split, lines)}
    assert series["spindrift_relay_listed"] == 1
    assert 0 < series['spindrift_relay_bytes_total{direction="sent"}'] <= relay.status()["bytes"]["sent"]
    assert "403" in relay.attempt(*curl, "-H", "Host: www.example.org").stderr

    with relay.listen(9338):
        configure(relay, metrics=9338, family="ours")
        with pytest.raises(LabError, match="already in use"):
            relay.ask("reload")
    assert relay.run(*curl)
    assert relay.status()["family"] == ""
    reload(relay, metrics=None)
    assert relay.run("ss", "-Htln") == ""


def test_a_download_outlasts_a_relays_graceful_exit(lab):
    with downloading(lab["alice"], lab["bob"]):
        leaver = busiest_branch(lab)[0]
        reload(leaver, exit_grace=3)
        os.kill(leaver.pid, signal.SIGTERM)
        leaver.wait_for(state="leaving")
        forwarded = leaver.status()["cells"]["forwarded"]
        wait_until("it to forward as it leaves", lambda: leaver.status()["cells"]["forwarded"] > forwarded)
        wait_until("it to exit", lambda: not leaver.pid)
    assert not leaver.control_socket.exists()
    leaver.start()
    leaver.wait_for(state="listed")


def test_a_second_signal_ends_a_busy_relay_at_once(lab):
    busy = lab["relay2"]
    reload(busy, exit_grace=3600)
    key = busy.run("spindrift-relay", "--config", str(busy.config), "--print-key").strip()
    with lab["web"].spawn("bench_flood", key, busy.address, "60", "cached", "rate", "100"):
        handed = busy.status()["cells"]["handed_over"]
        wait_until("cells", lambda: busy.status()["cells"]["handed_over"] > handed + 20)
        os.kill(busy.pid, signal.SIGTERM)
        busy.wait_for(state="leaving")
        wait_until("the list to say that it is leaving", lambda: "leaving" in busy.status()["flags"])
        busy.kill(signal.SIGTERM)
    busy.start()
    busy.wait_for(state="listed")


def test_an_authority_is_confined_and_warns_of_root(lab):
    assert_confined(lab["dir1"], 0)
    assert "set `user`" in lab["dir1"].run("spindrift", "status")


@pytest.mark.concurrent(seconds=30)
@pytest.mark.parametrize("protocol", ["nat-pmp", "upnp"])
def test_a_relay_behind_nat_says_why_it_is_not_listed_until_a_port_is_mapped(make_lab, protocol):
    lab = make_lab(relays=3)
    relay = lab.add_host("home", "relay", nat=True)
    relay.start()
    wait_for_detail(relay, "no answer", "port forwarding")
    (standing,) = relay.status()["authorities"]
    assert "no answer" in standing["detail"]
    assert (relay.status()["state"], lab["dir1"].status()["relays"]) == ("registering", 3)

    with mapping_router(relay, protocol) as router:
        if protocol == "upnp":
            # The same server, but not at the gateway's address.
            router.described_at = "192.168.1.9"
            relay.edge.ip(f"address add {router.described_at}/24 dev lan")
        reload(relay, addresses=None, port_mapping=True)
        if protocol == "upnp":
            wait_until(
                "the failure", lambda: "does not answer UPnP" in relay.status()["port_mapping"]["detail"]
            )
            router.described_at = GATEWAY
        port = RELAY_PORT + (protocol == "nat-pmp")
        relay.wait_for(state="listed", addresses=[f"{relay.address}:{port}"])
        assert relay.status()["port_mapping"]["protocol"] == protocol
        assert len(process_status(relay)) > 1
        assert_confined(relay, 0)
        if protocol == "nat-pmp":
            wait_until("renewals", lambda: router.grants >= 3)
            lab.change_address("home", 2)
            relay.wait_for(state="listed", addresses=[f"{relay.address}:{port}"])
        relay.kill(signal.SIGTERM)
        assert router.forwarded is None


@pytest.mark.concurrent(seconds=20)
def test_a_relay_becomes_its_user_and_follows_the_machines_address(make_lab):
    lab = make_lab(relays=3)
    # The folders above the lab's own are closed to other users.
    state = lab.sockets / "state"
    relay = lab.add_host("plain", "relay")
    configure(relay, addresses=None, port=443, user="nobody", state_dir=str(state), quota={"gigabytes": 1})
    relay.start()
    relay.wait_for(state="listed", addresses=[f"{relay.address}:443", f"[{relay.address6}]:443"], warnings=[])
    assert_confined(relay, NOBODY)
    assert {file.stat().st_uid for file in (state, state / "identity.key", state / "quota.yaml")} == {NOBODY}

    lab.change_address("plain", 2)
    relay.wait_for(state="listed", addresses=[f"{relay.address}:443", f"[{relay.address6}]:443"])

    configure(relay, user=None)
    relay.kill()
    relay.start()
    relay.wait_for(role="relay")
    assert_confined(relay, NOBODY)

    relay.kill()
    configure(relay, user="nobody", state_dir=str(lab.sockets))
    refused = relay.attempt("spindrift-relay", "--config", str(relay.config))
    assert "chown -R" in refused.stderr
    assert lab.sockets.stat().st_uid == 0, "a folder with other things in it keeps its owner"


@pytest.mark.concurrent(seconds=12)
def test_relays_with_two_threads_carry_a_download_and_keep_to_one_cap(make_lab):
    lab = make_lab(relays=4, daemons=False)
    relays = lab.relays
    for each in (*relays, *lab.authorities):
        configure(each, threads=2, exit_grace=0)
    lab.start_daemons()
    fetch(lab["alice"], lab["bob"], 5 * MEGABYTE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    busiest = max((each.status()["replay_filter"] for each in relays), key=lambda each: each["bytes"])
    assert 0 < busiest["bytes"] < busiest["limit_bytes"] <= memory / 4

    relay = relays[0]
    reload(relay, bandwidth=5)
    relay.wait_for(cap_mbit_s=5, threads=2)
    congested = drops(relay, "congested")
    # Each sender reaches one thread, by chance, and offers it more than the cap.
    plan = f"cached rate {6_000_000 // CELL_BITS}"
    with ThreadPoolExecutor(6) as pool:
        senders = [pool.submit(send_cells, lab["web"], relay, 3, plan) for _ in range(6)]
        wait_until("the relay's queues to fill", lambda: drops(relay, "congested") > congested)
        start, before = time.monotonic(), interface_bytes(relay, "tx")
        for sender in senders:
            sender.result()
        mbit = (interface_bytes(relay, "tx") - before) * 8e-6 / (time.monotonic() - start)
    assert 2 < mbit < 5.25

    assert_confined(relay, 0)
    others = [thread for each in relays for thread in process_status(each) if thread["Pid"] != thread["Tgid"]]
    assert len(others) >= len(relays)
    assert sum(int(thread["voluntary_ctxt_switches"]) for thread in others) > 100, "they were never woken"
    relay.kill(signal.SIGTERM)
    assert not relay.control_socket.exists()
