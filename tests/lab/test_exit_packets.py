"""IP packets through an exit at the network level: what passes, and what does not."""

import errno
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ipaddress import ip_network

import pytest

from lab import Lab, Options, wait_until
from lab.namespace import Namespace
from lab.servers import serve_echo
from lab.traffic import MEGABYTE, PATIENCE, deliver, echoes

FAMILIES = pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6], ids=["ipv4", "ipv6"])
INNER_RANGE = "198.19.0.0/16"
PROHIBITED = {socket.AF_INET: errno.EHOSTUNREACH, socket.AF_INET6: errno.EACCES}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The exit is on its second run, with a policy that allows what it must refuse all the same."""
    with Lab.up(tmp_path_factory.mktemp("lab"), Options(relays=4, exits=1, daemons=False)) as made:
        exit1 = made["exit1"]
        with exit1.edit_config() as config:
            config["exit"]["allow"] += [f"{exit1.address}/32", f"{exit1.address6}/128", INNER_RANGE]
        made.found_network(*made.authorities)
        exit1.start()
        exit1.wait_for(role="relay")
        exit1.kill()
        made.start_relays()
        made["alice"].start()
        made["alice"].wait_for(state="connected")
        made["alice"].run("spindrift", "exit", "set", "exit1", timeout=PATIENCE)
        yield made


def address_of(host, family):
    return host.address if family == socket.AF_INET else host.address6


def assert_echoes_much(connection, size):
    data = os.urandom(size)
    with ThreadPoolExecutor(1) as pool, connection.makefile("rb") as replies:
        sending = pool.submit(connection.sendall, data)
        intact = replies.read(size) == data
        sending.result()
    assert intact


@contextmanager
def nftables(host, chains):
    host.run("nft", "-f", "-", stdin=f"table inet test {{\n{chains}\n}}\n")
    try:
        yield
    finally:
        host.run("nft", "delete", "table", "inet", "test")


@contextmanager
def route(host, target, *words):
    host.run("ip", "route", "add", target, *words)
    try:
        yield
    finally:
        host.run("ip", "route", "delete", target)


def assert_refused(client, address, port, family):
    prohibited = os.strerror(PROHIBITED[family])
    with pytest.raises(OSError, match=prohibited):
        client.connect(address, port, PATIENCE)
    with client.udp(family=family, timeout=PATIENCE) as sender:
        sender.connect((address, port))
        sender.send(b"hello")
        with pytest.raises(OSError, match=prohibited):
            sender.recv(100)


@FAMILIES
def test_much_data_crosses_both_ways(lab, family):
    web = lab["web"]
    with serve_echo(web, 80), lab["alice"].connect(address_of(web, family), 80, PATIENCE) as connection:
        assert_echoes_much(connection, 5 * MEGABYTE)


@FAMILIES
def test_datagrams_and_pings_larger_than_the_mtu_cross_both_ways(lab, family):
    alice, web = lab["alice"], lab["web"]
    target = (address_of(web, family), 7000)
    with alice.udp(family=family) as client, web.udp(7000, family) as server:
        for size in (1, 1450, 1473, 9000, 65000):
            origin = deliver(client, target, server, os.urandom(size))
            assert origin, size
            assert origin[0] == address_of(lab["exit1"], family)
            assert deliver(server, origin, client, os.urandom(size)) == target, size
    alice.run("ping", "-n", "-c1", "-w30", "-s4000", target[0])


@FAMILIES
def test_refused_destinations_fail_at_once(lab, family):
    alice, exit1, web = lab["alice"], lab["exit1"], lab["web"]
    for host, port in ((lab["relay1"], 80), (exit1, 80), (web, 25)):
        with serve_echo(host, port):
            assert_refused(alice, address_of(host, family), port, family)
    ping = alice.attempt("ping", "-n", "-c1", "-w30", address_of(exit1, family))
    assert "+1 errors" in ping.stdout


@FAMILIES
def test_the_internets_refusals_come_back(lab, family):
    alice, web = lab["alice"], lab["web"]
    rule = "meta l4proto { tcp, udp } th dport 81 reject with icmpx type admin-prohibited"
    with nftables(web, f"chain input {{ type filter hook input priority 0; {rule}; }}"):
        assert_refused(alice, address_of(web, family), 81, family)
    with pytest.raises(ConnectionRefusedError):
        alice.connect(address_of(web, family), 81, PATIENCE)


def test_the_exits_own_port_forwarding_leads_nowhere(lab):
    alice, exit1, web, private = lab["alice"], lab["exit1"], lab["web"], lab["relay1"]
    for target in (private, exit1):
        rule = f"ip daddr {web.address} meta l4proto {{ tcp, udp }} th dport 82 dnat to {target.address}"
        chain = f"chain prerouting {{ type nat hook prerouting priority dstnat; {rule}; }}"
        with nftables(exit1, chain), serve_echo(target, 82):
            assert_refused(alice, web.address, 82, socket.AF_INET)


def test_one_client_cannot_reach_another(lab):
    assert INNER_RANGE in lab["exit1"].run("ip", "route")
    for number in range(1, 6):
        assert_refused(lab["alice"], str(ip_network(INNER_RANGE)[number]), 80, socket.AF_INET)


def test_a_false_probe_does_not_halt_the_exit(lab):
    exit1, web = lab["exit1"], lab["web"]
    with (
        serve_echo(web, 80),
        lab["alice"].connect(web.address, 80, PATIENCE) as connection,
        exit1.udp() as sender,
    ):
        for _ in range(5):
            sender.sendto(bytes(16), (str(ip_network(INNER_RANGE)[2]), 9))
            assert echoes(connection)


@FAMILIES
def test_only_the_contacted_peer_may_reply(lab, family):
    alice, web = lab["alice"], lab["web"]
    with alice.udp(family=family) as client, web.udp(7000, family) as server:
        mapped = deliver(client, (address_of(web, family), 7000), server, b"request")
        assert mapped
        with web.udp(7001, family) as other_port, lab["relay1"].udp(7000, family) as other_host:
            other_port.sendto(b"unasked", mapped)
            other_host.sendto(b"unasked", mapped)
        server.sendto(b"reply", mapped)
        client.settimeout(PATIENCE)
        assert client.recv(100) == b"reply"


@FAMILIES
def test_the_exit_forwards_for_nobody_else(lab, family):
    exit1, web, neighbour = lab["exit1"], lab["web"], lab["bob"]
    target = (address_of(web, family), 7000)
    chain = ("inet", "spindrift_exit", f"not_a_router_ipv{4 if family == socket.AF_INET else 6}")
    guard = exit1.run("nft", "list", "chain", *chain)
    with (
        route(neighbour, target[0], "via", address_of(exit1, family), "dev", "eth0", "onlink"),
        neighbour.udp(family=family) as sender,
        web.udp(7000, family) as receiver,
    ):
        assert not deliver(sender, target, receiver, b"guarded", tries=1)
        exit1.run("nft", "flush", "chain", *chain)
        try:
            assert deliver(sender, target, receiver, b"unguarded")
        finally:
            exit1.run("nft", "-f", "-", stdin=guard)
    assert exit1.run("cat", "/proc/sys/net/ipv6/conf/eth0/accept_ra").strip() == "2"


@FAMILIES
def test_a_connection_goes_on_when_its_path_narrows(lab, family):
    web = lab["web"]
    address = address_of(web, family)
    with serve_echo(web, 80), lab["alice"].connect(address, 80, PATIENCE) as connection:
        assert echoes(connection)
        with route(lab["exit1"], address, "dev", "eth0", "mtu", "lock", "1300"):
            assert_echoes_much(connection, MEGABYTE)


@contextmanager
def container_behind(host, mtu):
    container = Namespace(f"{host.namespace.name}-box")
    container.create()
    try:
        host.namespace.ip(
            f"link add box0 mtu {mtu} type veth peer name eth0 mtu {mtu} netns {container.name}",
            "address add 172.17.0.1/16 dev box0",
            "address add fd17::1/64 dev box0",
            "link set box0 up",
        )
        container.ip(
            "address add 172.17.0.2/16 dev eth0",
            "address add fd17::2/64 dev eth0",
            "link set eth0 up",
            "route add 0.0.0.0/0 via 172.17.0.1",
            "route add ::/0 via fd17::1",
        )
        host.namespace.sysctl({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
        yield container
    finally:
        host.namespace.ip("link delete box0")
        container.delete()


@FAMILIES
def test_a_container_with_a_small_mtu_downloads_from_a_server_that_ignores_icmp(lab, family):
    web = lab["web"]
    target = (address_of(web, family), 80)
    deaf = "chain input { type filter hook input priority 0; meta l4proto { icmp, ipv6-icmp } drop; }"
    with container_behind(lab["alice"], 1400) as container, nftables(web, deaf), serve_echo(web, 80):
        with container.socket(family, socket.SOCK_STREAM) as connection:
            connection.settimeout(PATIENCE)
            connection.connect(target)
            assert_echoes_much(connection, MEGABYTE)
            with route(lab["alice"], connection.getsockname()[0], "dev", "box0", "mtu", "lock", "1280"):
                assert_echoes_much(connection, MEGABYTE)
        with container.socket(family, socket.SOCK_DGRAM) as client, web.udp(80, family) as server:
            origin = deliver(client, target, server, os.urandom(5000))
            assert origin
            assert deliver(server, origin, client, os.urandom(5000))


def test_an_exit_whose_rules_are_removed_says_so_and_sends_nothing(lab):
    """It comes last, as only a restart mends that."""
    alice, exit1, web = lab["alice"], lab["exit1"], lab["web"]
    exit1.run("nft", "delete", "table", "inet", "spindrift_exit")
    wait_until("the exit to notice", lambda: "spindrift_exit was removed" in str(exit1.status()), PATIENCE)
    assert "sysctl net.ipv4.ip_forward=0" in exit1.status()["exit"]["problem"]
    with alice.udp() as client, web.udp(7000) as server:
        assert not deliver(client, (web.address, 7000), server, b"hello", tries=1)
