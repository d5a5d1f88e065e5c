"""What a service lets in, and what it learns."""

import socket
from ipaddress import ip_address, ip_network

import pytest

from lab import SERVICE, wait_until
from lab.reports import services, settled_log, warns
from lab.servers import serve_echo
from lab.traffic import PATIENCE, accepts, deliver, dig, fetch

FAMILIES = pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6], ids=["ipv4", "ipv6"])


def real_address(host, family):
    return host.address if family == socket.AF_INET else host.address6


def udp_arrives(client, server, address, port, tries):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with client.udp(family=family) as sender, server.udp(port, family) as receiver:
        return deliver(sender, (address, port), receiver, b"hello", tries)


def is_open(client, server, address, port):
    with serve_echo(server, port):
        return accepts(client, address, port, PATIENCE) and udp_arrives(client, server, address, port, 10)


def is_closed(client, server, address, port):
    with serve_echo(server, port):
        return not accepts(client, address, port, 1) and not udp_arrives(client, server, address, port, 1)


@FAMILIES
def test_only_listed_ports_answer(shared_lab, family):
    alice, bob = shared_lab["alice"], shared_lab["bob"]
    service = alice.resolve(SERVICE, family)
    assert is_open(alice, bob, real_address(bob, family), 8080)
    assert is_open(alice, bob, service, 7000)
    assert is_closed(alice, bob, service, 8080)


@FAMILIES
def test_a_udp_server_bound_to_every_address_can_reply(shared_lab, family):
    """The kernel, and not the server, picks the source of such a reply."""
    alice, bob = shared_lab["alice"], shared_lab["bob"]
    service = (alice.resolve(SERVICE, family), 7000)
    with alice.udp(family=family) as client, bob.udp(7000, family) as server:
        visitor = deliver(client, service, server, b"request")
        assert deliver(server, visitor, client, b"reply", tries=5) == service, bob.status()["drops"]


@FAMILIES
def test_a_plain_client_accepts_nothing(shared_lab, family):
    alice, bob = shared_lab["alice"], shared_lab["bob"]
    assert is_open(bob, alice, real_address(alice, family), 22)
    service = alice.resolve(SERVICE, family)
    with alice.udp(family=family) as client, bob.udp(7000, family, address=service) as server:
        visitor = deliver(client, (service, 7000), server, b"request")
        assert deliver(server, visitor, client, b"reply")
        with alice.udp(22, family) as other:
            assert not deliver(server, (visitor[0], 22), other, b"unasked", tries=1)
    assert is_closed(bob, alice, visitor[0], 22)
    assert bob.attempt("ping", "-n", "-c1", "-W1", visitor[0]).returncode == 1


@FAMILIES
def test_bob_sees_a_visitor_address(shared_lab, family):
    alice, bob = shared_lab["alice"], shared_lab["bob"]

    def ends(address):
        """The address that alice's program has, and the one that bob's sees."""
        with bob.listen(22) as listener, alice.connect(address, 22) as connection:
            accepted, origin = listener.accept()
            accepted.close()
            return connection.getsockname()[0], origin[0].removeprefix("::ffff:")

    real = real_address(alice, family)
    assert ends(real_address(bob, family)) == (real, real)
    own, seen = ends(alice.resolve(SERVICE, family))
    assert seen not in (real, own)
    assert "dev spindrift0" in bob.run("ip", "route", "get", seen)


def test_two_services_on_one_host_have_their_own_keys_and_ports(shared_lab):
    alice, host = shared_lab["alice"], shared_lab.add_client("host", start=False)
    with host.edit_config() as config:
        config["services"] = [
            {"name": "shop.anon", "ports": [80], "ping": True},
            {"name": "chat.anon", "ports": ["6667/tcp"]},
        ]
    host.start()
    shop, chat = services(host)
    assert all(shop[field] != chat[field] for field in ("key_name", "ipv4", "ipv6"))
    assert [alice.resolve(each["name"]) for each in (shop, chat)] == [shop["ipv4"], chat["ipv4"]]

    fetch(alice, host, name="shop.anon")
    with serve_echo(host, 6667):
        assert accepts(alice, chat["ipv4"], 6667, PATIENCE)
    assert not udp_arrives(alice, host, chat["ipv4"], 6667, 1)
    assert is_closed(alice, host, shop["ipv4"], 6667)
    assert is_closed(alice, host, chat["ipv4"], 80)
    assert alice.reaches("shop.anon")
    assert alice.attempt("ping", "-n", "-c1", "-W1", "chat.anon").returncode == 1


def test_a_local_route_moves_the_range(shared_lab):
    office, web = shared_lab.add_client("office", start=False), shared_lab["web"]
    taken = [ip_network("10.0.0.0/8"), ip_network("172.17.0.0/16")]
    office.namespace.ip(*(f"route add {route} dev eth0" for route in taken))
    office.start()
    office.wait_for(state="connected")
    moved = ip_network(office.status()["ipv4_range"])
    assert not any(map(moved.overlaps, taken))
    assert ip_address(office.resolve(SERVICE)) in moved
    assert "dev eth0" in office.run("ip", "route", "get", "10.200.0.1")
    assert office.reaches(web.address)
    fetch(office, shared_lab["bob"])

    assert not warns(office, "overlaps")
    clash = list(moved.subnets(4))[-1]
    office.namespace.ip(f"route add {clash} dev eth0")
    wait_until("a warning of the later clash", lambda: warns(office, "overlaps", str(clash)))


def test_logs_hold_no_client_address_or_name(shared_lab):
    alice, bob, web = (shared_lab[name] for name in ("alice", "bob", "web"))
    (service,) = services(bob)
    secrets = {alice.address, alice.address6, bob.address, bob.address6, "freespeech", "unheard-of"}
    secrets |= {service["key_name"], service["ipv4"], service["ipv6"]}

    def found(host):
        log = host.log.read_text().lower()
        return {secret for secret in secrets if secret in log}

    # An ordinary resolver logs both.
    dig(alice, SERVICE, "A", f"@{web.address}")
    wait_until("web to log the query", lambda: found(web) >= {alice.address, "freespeech"})

    fetch(alice, bob)
    fetch(alice, bob, name=service["key_name"], ipv6=True)
    assert dig(alice, "unheard-of.anon").status == "NXDOMAIN"
    assert not accepts(alice, service["ipv4"], 8080, 1)
    for host in [alice, bob, shared_lab["dir1"], *shared_lab.relays]:
        settled_log(host)
        assert not found(host), host.name
