"""What someone who taps every link can see. Each check must first find the leak in plain traffic."""

import os
import signal
from collections import Counter

import pytest

from lab import SERVICE, Lab, Options, wait_until
from lab.configs import RELAY_PORT
from lab.options import PROFILES
from lab.reports import client_port, services
from lab.traffic import MEGABYTE, deliver, dig, fetch

CELL_SIZE = 1424
MISSING = "nobody-lives-here.anon"


@pytest.fixture(scope="module", params=PROFILES)
def lab(request, tmp_path_factory):
    with Lab.up(tmp_path_factory.mktemp("lab"), Options(profile=request.param)) as lab:
        yield lab


@pytest.fixture(scope="module")
def names(lab):
    return [SERVICE, MISSING, services(lab["bob"])[0]["key_name"]]


@pytest.fixture(scope="module")
def plain(lab, names):
    """Traffic that goes around Spindrift, and leaks in every way."""
    alice, bob, relay = lab["alice"], lab["bob"], lab["relay1"]
    with lab.capture() as capture, alice.udp() as first, relay.udp(7000) as second, bob.udp(7000) as third:
        fetch(alice, bob, name=bob.address)
        for name in names:
            dig(alice, name.upper(), "A", f"@{lab['web'].address}")
        message = os.urandom(CELL_SIZE)
        assert deliver(first, (relay.address, 7000), second, message)
        assert deliver(second, (bob.address, 7000), third, os.urandom(301) + message[103:118])
    return capture.packets


@pytest.fixture(scope="module")
def visit(lab, names, plain):
    """Everything from the start of both daemons to the end of a download, and what web logged meanwhile."""
    alice, bob, web = lab["alice"], lab["bob"], lab["web"]
    old_ports = client_port(alice), client_port(bob)
    alice.kill(signal.SIGTERM)
    bob.kill(signal.SIGTERM)
    logged = len(web.log.read_text())
    # Late cells for the old daemons would otherwise draw ICMP errors from the kernels.
    with alice.udp(old_ports[0]), bob.udp(old_ports[1]), lab.capture() as capture:
        bob.start()
        alice.start()
        lab.wait_for_service()
        for name in names:
            for query in (["A"], ["AAAA", "+tcp"], ["HTTPS"]):
                assert dig(alice, name, *query).status == ("NXDOMAIN" if name == MISSING else "NOERROR")
        fetch(alice, bob, MEGABYTE // 2)
        fetch(alice, bob, ipv6=True)
    assert len(capture.packets) > 3000
    return capture.packets, web.log.read_text()[logged:]


def addresses(host):
    return {host.address, host.address6}


def test_every_packet_is_a_datagram_of_one_size(plain, visit):
    def shapes(packets):
        return {(packet.protocol, len(packet.payload)) for packet in packets}

    assert len(shapes(plain)) > 3
    assert shapes(visit[0]) == {("udp", CELL_SIZE)}


def test_no_packet_passes_between_alice_and_bob(lab, plain, visit):
    owners = {address: name for name in ("alice", "bob") for address in addresses(lab[name])}

    def direct(packets):
        return {
            (p.host, owners[p.destination])
            for p in packets
            if p.host in owners.values() and p.destination in owners
        }

    assert direct(plain) == {("alice", "bob"), ("bob", "alice")}
    assert not direct(visit[0])


def test_no_name_is_on_a_wire_or_in_the_upstream_log(lab, names, plain, visit):
    # Single labels look the same in DNS and in text, and these are too long to occur by chance.
    labels = {name.split(".")[-2].encode() for name in names}

    def found(data):
        lowered = data.lower()
        return {label for label in labels if label in lowered}

    packets, upstream_log = visit
    assert found(b"".join(packet.raw for packet in plain)) == labels
    assert found(lab["web"].log.read_bytes()) == labels
    assert not found(b"".join(packet.raw for packet in packets))
    assert "anon" not in upstream_log.lower()


def words(data):
    return memoryview(data)[: len(data) // 8 * 8].cast("Q")


def shares_a_run(relay, packets):
    """Finds any common run of 15 bytes, wherever it lies: it covers a whole aligned word of the input."""
    own = addresses(relay)
    came_in = {word for p in packets if p.destination in own for word in words(p.payload)}
    went_out = b"".join(p.payload for p in packets if p.host == relay.name)
    return any(not came_in.isdisjoint(words(went_out[shift:])) for shift in range(8))


def test_a_relays_input_and_output_share_no_bytes(lab, plain, visit):
    assert shares_a_run(lab["relay1"], plain)
    assert [host.name for host in [*lab.relays, lab["dir1"]] if shares_a_run(host, visit[0])] == []


def test_one_download_is_spread_over_most_relays(lab):
    """Two trees of 8 outers fit within 9 of 16 relays in fewer than one lab in 50,000."""

    def carriers(name):
        with lab.capture() as capture:
            fetch(lab["alice"], lab["bob"], 3 * MEGABYTE, name=name)
        directory = addresses(lab["dir1"])
        sent = Counter(p.host for p in capture.udp(RELAY_PORT) if p.destination not in directory)
        return [relay.name for relay in lab.relays if sent[relay.name] >= 10]

    # The relays' own chatter must not count as carrying.
    wait_until("a direct download to cross no relay", lambda: not carriers(lab["bob"].address), 30)
    assert len(carriers(SERVICE)) >= 10
