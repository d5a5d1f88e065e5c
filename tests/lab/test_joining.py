"""A daemon in no network, and what a front end asks of it from then on."""

import json

import pytest

from lab import LabError, wait_until
from lab.traffic import MEGABYTE, fetch


def footprint(host):
    return host.run("sh", "-c", "ip -br link; ip rule; nft list ruleset; cat /etc/resolv.conf")


def refusal(host, command, **arguments):
    with pytest.raises(LabError, match="bad_request") as raised:
        host.ask(command, **arguments)
    return str(raised.value)


def kill_and_start(host, **expected):
    host.kill()
    host.start()
    host.wait_for(**expected)


def check_bad_input_changes_nothing(alice, invitation, network):
    before = footprint(alice)
    assert "spindrift" not in before
    assert "cut short" in refusal(alice, "join", invitation=invitation[:-9])
    assert "not an invitation" in refusal(alice, "join", invitation=str(network))
    assert "the network file:1" in refusal(alice, "join", network_file="name: x")
    assert "either" in refusal(alice, "join")
    assert "spindrift join" in refusal(alice, "up")
    pasted = f"\ufeff Join us:\r\n> {invitation[:40]}\r\n> {invitation[40:]} \r\n"
    saved = "\ufeff" + network.read_text().replace("\n", "\r\n")
    for text in ({"invitation": pasted}, {"network_file": saved}, {"invitation": saved}):
        assert alice.ask("join", check_only=True, **text) == {"network": "lab", "authorities": 1}
    for command in (["status"], ["doctor"], ["config", "check", str(alice.config)]):
        assert "spindrift join" in alice.run("spindrift", *command)
    assert footprint(alice) == before


def check_figures(lab):
    alice = lab["alice"]
    status = alice.status()
    assert (status["step"], status["traffic"]) == (None, {"bytes_sent": 0, "bytes_received": 0})
    (standby,) = alice.paths()["trees"]
    assert standby["purpose"] == "standby"
    assert standby["rtt_ms"] > 0
    lab.wait_for_service()
    fetch(alice, lab["bob"], MEGABYTE // 4)
    # The server's own TCP may send a segment or two again.
    traffic = alice.status()["traffic"]
    assert 0 < traffic["bytes_sent"] < 2000
    assert MEGABYTE // 4 < traffic["bytes_received"] < MEGABYTE // 2
    (session,) = alice.paths()["trees"]
    guards = {branch["hops"][0]["relay"]: branch["hops"][0] for branch in session["branches"]}
    assert sum(guard["share"] for guard in guards.values()) == pytest.approx(1, abs=0.001)
    assert any(branch["rtt_ms"] and branch["loss"] is not None for branch in session["branches"])
    assert "delay" in alice.run("spindrift", "paths")


def check_relay_switch(alice):
    def relay_is(*states):
        wait_until(f"the relay to be {states}", lambda: alice.ask("relay_status")["state"] in states)

    assert "0.1" in refusal(alice, "relay_switch", on=True, bandwidth=-1)
    alice.run("spindrift", "relay", "on", "--bandwidth", "2.5", "--quota", "10")
    alice.ask("relay_switch", on=False)
    relay_is("withdrawn")
    assert not alice.ask("relay_switch", on=True, bandwidth=4)["warnings"]
    relay_is("listed")
    relay = alice.ask("relay_status")
    assert (relay["cap_mbit_s"], relay["quota"]["limit_bytes"]) == (4, 10**10)
    alice.ask("relay_switch", on=False)
    assert alice.ask("relay_switch", on=True)["on"]
    relay_is("listed")
    alice.ask("relay_switch", on=False)


@pytest.mark.concurrent(seconds=20)
def test_joining_and_leaving_by_command(make_lab):
    lab = make_lab(relays=3, unjoined=["alice"])
    alice, network = lab["alice"], lab.folder / "network.yaml"
    invitation = (lab.folder / "invitation").read_text().strip()
    untouched = footprint(alice)
    check_bad_input_changes_nothing(alice, invitation, network)

    joined = json.loads(alice.run("spindrift", "join", str(lab.folder / "invitation"), "--json"))
    assert joined["name"] == "lab"
    alice.wait_for(state="connected", verified=True, network_source="join")
    check_figures(lab)
    check_relay_switch(alice)
    other = network.read_text().replace("name: lab", "name: other")
    assert "spindrift leave" in refusal(alice, "join", network_file=other)
    assert "names" in refusal(lab["bob"], "leave")

    instance = alice.status()["instance"]
    limits = {"on": False, "bandwidth": 4, "quota": 10, "port": 7337}
    kill_and_start(alice, network="lab", relay_settings=limits)
    assert alice.status()["instance"] != instance
    alice.run("spindrift", "leave")
    assert footprint(alice) == untouched
    kill_and_start(alice, state="unjoined", verified=False, protection="off")


@pytest.mark.concurrent(seconds=5)
def test_no_way_in_or_out_of_a_network_lifts_the_kill_switch(make_lab):
    lab = make_lab(relays=1, daemons=False, unjoined=["alice"])
    alice, web = lab["alice"], lab["web"]
    lab.found_network(lab["dir1"])
    invitation = (lab.folder / "invitation").read_text()

    def leaks():
        return alice.attempt("ping", "-n", "-c1", "-W0.3", web.address).returncode == 0

    with alice.edit_config() as config:
        config["exit"] = "auto"
    assert alice.reaches(web.address)
    kill_and_start(alice, state="unjoined", protection="blocked")
    for command in ("join", "leave"):
        alice.ask(command, invitation=invitation)
        assert not leaks()

    # As if the config that raised it had been lost.
    with alice.edit_config() as config:
        del config["exit"]
    kill_and_start(alice, state="unjoined", protection="blocked")
    assert "kill switch" in refusal(alice, "join", invitation=invitation)
    alice.ask("set", key="log_level", value="info")
    alice.restart()
    alice.wait_for(protection="blocked")
    assert not leaks()
    alice.run("spindrift", "down")
    assert alice.reaches(web.address)

    # A join that cannot be carried out is not remembered.
    with alice.udp(53, address="127.0.83.1"):
        assert "127.0.83.1" in refusal(alice, "join", invitation=invitation)
    assert "spindrift" not in footprint(alice)
    kill_and_start(alice, state="unjoined")
    alice.ask("join", invitation=invitation)
    assert alice.status()["step"] == "directory"
