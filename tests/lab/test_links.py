"""The lab's own links: delay, loss, rate, offloads, captures and NAT."""

import json
import random
import re
import socket
import struct
import time

import pytest

from lab import Options, wait_until
from lab.servers import serve_tcp

UDP_SEGMENT, UDP_GRO, SO_RCVBUFFORCE = 103, 104, 33
SIZE, RUN = 1424, 40
FAMILIES = pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6], ids=["ipv4", "ipv6"])
SWITCHES = pytest.mark.parametrize("switch", [{}, {"delay_ms": (1, 3)}], ids=["bridge", "wire"])


def address(host, family):
    return host.address if family == socket.AF_INET else host.address6


def datagram(serial):
    return struct.pack("!I", serial) * (SIZE // 4)


def send_runs(host, target, family, runs):
    with host.udp(family=family) as sender:
        sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, SIZE)
        for first in range(0, runs * RUN, RUN):
            sender.sendto(b"".join(map(datagram, range(first, first + RUN))), (address(target, family), 7000))


def roomy_receiver(host, family):
    receiver = host.udp(7000, family)
    receiver.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
    return receiver


def round_trip(client, server, target):
    """Returns the address from which the server heard the client."""
    client.sendto(b"ping", (target, 7000))
    _, origin = server.recvfrom(100)
    server.sendto(b"pong", origin)
    assert client.recv(100) == b"pong"
    return origin[:2]


def test_delays_are_seeded_symmetric_and_in_range():
    options = Options(delay_ms=(5, 40))
    delays = [options.delay_between("alice", f"relay{i}") for i in range(50)]
    assert delays == [options.delay_between(f"relay{i}", "alice") for i in range(50)]
    assert 5 <= min(delays) < 15 < 30 < max(delays) <= 40
    assert Options(delay_ms=(5, 40), seed=2).delay_between("alice", "relay0") != delays[0]


@FAMILIES
def test_each_pair_has_its_own_delay(make_bare_lab, family):
    lab = make_bare_lab(delay_ms=(5, 80))
    alice = lab["alice"]
    for peer in (lab["bob"], lab["relay1"], lab["dir1"]):
        with (
            lab.capture(peer.name) as there,
            lab.capture("alice") as here,
            alice.udp(family=family) as client,
            peer.udp(7000, family) as server,
        ):
            for _ in range(5):
                round_trip(client, server, address(peer, family))
        crossings = [abs(a.time - b.time) * 1e3 for a, b in zip(here.packets, there.packets, strict=True)]
        # Load can only lengthen a crossing, so the quickest in each direction tells the delay.
        for direction in (crossings[0::2], crossings[1::2]):
            assert -0.5 < min(direction) - lab.options.delay_between("alice", peer.name) < 5


@FAMILIES
@SWITCHES
def test_a_gso_run_arrives_whole(make_bare_lab, switch, family):
    lab = make_bare_lab(**switch)
    if switch and "tx-udp-segmentation: on" not in lab["alice"].run("ethtool", "-k", "eth0"):
        pytest.skip("TAP devices carry UDP runs from Linux 6.2")
    with lab["bob"].udp(7000, family) as receiver:
        receiver.setsockopt(socket.IPPROTO_UDP, UDP_GRO, 1)
        send_runs(lab["alice"], lab["bob"], family, 1)
        assert receiver.recv(65536) == b"".join(map(datagram, range(RUN)))


@FAMILIES
def test_loss_strikes_single_datagrams_and_keeps_order(make_bare_lab, family):
    lab, runs = make_bare_lab(delay_ms=(2, 4), loss_percent=10), 200
    with roomy_receiver(lab["bob"], family) as receiver:
        before = lab.wire_counters()

        def counted(name):
            return lab.wire_counters()[name] - before[name]

        send_runs(lab["alice"], lab["bob"], family, runs)
        wait_until("the wire to drain", lambda: counted("delivered") + counted("lost") == runs * RUN, 20)
        received = [receiver.recv(65536) for _ in range(counted("delivered"))]
    serials = [int.from_bytes(each[:4], "big") for each in received]
    assert received == [datagram(serial) for serial in sorted(set(serials))]
    lost = set(range(runs * RUN)) - set(serials)
    assert 0.08 < len(lost) / (runs * RUN) < 0.12
    assert 0.05 < sum(serial + 1 in lost for serial in lost) / len(lost) < 0.15
    assert counted("overflow") == counted("device_overflow") == 0


@FAMILIES
@pytest.mark.parametrize("nat", [(), ("alice",)], ids=["direct", "nat"])
def test_tcp_survives_loss_intact(make_bare_lab, family, nat):
    lab, data = make_bare_lab(delay_ms=(1, 1), loss_percent=0, nat=nat), random.Random(1).randbytes(3_000_000)
    lab.set_loss(2)
    with (
        serve_tcp(lab["bob"], 7000, lambda connection: connection.sendall(data)),
        lab["alice"].connect(address(lab["bob"], family), 7000) as connection,
        connection.makefile("rb") as stream,
    ):
        assert stream.read() == data
    assert lab.wire_counters()["lost"] > 10
    errors = json.loads(lab["alice"].run("nstat", "-asj"))["kernel"]
    assert not [name for name in errors if re.search("Csum|HdrErrors|Truncated", name)]


@SWITCHES
def test_a_relay_cannot_send_faster_than_its_rate(make_bare_lab, switch):
    lab = make_bare_lab(relay_rate_mbit=10, **switch)
    with lab["relay1"].edit_config() as config:
        assert config["bandwidth"] == 10
    with (
        serve_tcp(lab["relay1"], 7000, lambda connection: connection.sendall(bytes(1_000_000))),
        lab["bob"].connect(lab["relay1"].address, 7000) as connection,
        connection.makefile("rb") as stream,
    ):
        assert len(stream.read()) == 1_000_000
    (queue,) = json.loads(lab["relay1"].run("tc", "-s", "-j", "qdisc", "show", "dev", "eth0"))
    assert queue["options"]["rate"] == 10e6 / 8
    assert queue["bytes"] > 1_000_000
    assert queue["overlimits"] > 0


@FAMILIES
@SWITCHES
def test_a_capture_shows_each_datagram_once(make_bare_lab, switch, family):
    lab = make_bare_lab(**switch)
    with (
        roomy_receiver(lab["bob"], family) as receiver,
        lab.capture() as everywhere,
        lab.capture("bob") as at_bob,
    ):
        send_runs(lab["alice"], lab["bob"], family, 2)
        expected = [receiver.recv(65536) for _ in range(2 * RUN)]
    for capture, host in ((everywhere, "alice"), (at_bob, "bob")):
        assert [packet.payload for packet in capture.packets] == expected
        assert {(p.host, p.source) for p in capture.udp(7000)} == {(host, address(lab["alice"], family))}


def test_a_capture_shows_a_packet_that_has_nowhere_to_go(make_bare_lab):
    lab = make_bare_lab()
    with lab.capture() as capture, lab["alice"].udp() as sender:
        sender.sendto(b"leak", ("10.192.0.5", 7000))
    assert [(packet.destination, packet.payload) for packet in capture.packets] == [("10.192.0.5", b"leak")]


@FAMILIES
@SWITCHES
def test_nat_hides_forgets_and_moves(make_bare_lab, switch, family):
    lab = make_bare_lab(nat=("alice",), **switch)
    alice, bob = lab["alice"], lab["bob"]
    with alice.udp(family=family) as client, bob.udp(7000, family) as server:
        first = round_trip(client, server, address(bob, family))
        assert first[0] == address(alice, family)
        assert round_trip(client, server, address(bob, family)) == first

        def assert_closed(mapping):
            server.sendto(b"stale", mapping)
            client.settimeout(0.3)
            with pytest.raises(TimeoutError):
                client.recv(100)
            client.settimeout(10)

        alice.nat.flush()
        assert_closed(first)

        lab.change_address("alice", 2)
        moved = round_trip(client, server, address(bob, family))
        assert first[0] != moved[0] == address(alice, family)

        alice.nat.set_udp_timeout(1)
        mapping = round_trip(client, server, address(bob, family))
        time.sleep(1.5)
        assert_closed(mapping)


@SWITCHES
def test_a_client_can_join_and_move(make_bare_lab, switch):
    lab = make_bare_lab(**switch)
    newcomer = lab.add_client("alice2")
    assert newcomer.resolve("web.example") == lab["web"].address
    lab.change_address("alice2", 9)
    assert lab["bob"].reaches(newcomer.address)
    assert lab["bob"].reaches(newcomer.address6)
    assert lab.host_at(f"[{newcomer.address6}]:7337").name == "alice2"
