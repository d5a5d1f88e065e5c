"""What a service lets in, and what it learns."""

import json
import os
import signal
import socket
from ipaddress import ip_address, ip_network

import pytest

from lab import SERVICE, wait_until
from lab.reports import services, settled_log, warns
from lab.servers import serve_echo, serve_page
from lab.traffic import MEGABYTE, PATIENCE, accepts, deliver, dig, downloading, echoes, fetch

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


@pytest.fixture(scope="module")
def server_host(shared_lab):
    return shared_lab.add_client("server")


@pytest.fixture
def server(server_host):
    """A connected client with no services."""
    config = server_host.config.read_text()
    yield server_host
    server_host.config.write_text(config)
    server_host.run("spindrift", "reload")
    for name in listed(server_host):
        server_host.run("spindrift", "service", "remove", name)


def listed(host):
    result = json.loads(host.run("spindrift", "service", "list", "--json"))
    return {service["id"]: service for service in result["services"]}


def publish(host, *words):
    added = json.loads(host.run("spindrift", "service", *words, "--json"))["service"]
    host.run("spindrift", "status", "--wait", timeout=90)
    return listed(host)[added["id"]]


def refusal(host, *words):
    done = host.attempt("spindrift", *words)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def test_services_change_live_while_another_carries_a_transfer(shared_lab):
    alice, bob = shared_lab["alice"], shared_lab["bob"]
    config = bob.config.read_text()

    def edit(ports):
        bob.config.write_text(config)
        with bob.edit_config() as edited:
            edited["services"].append({"name": "edited.anon", "ports": ports})

    with downloading(alice, bob):
        address = publish(bob, "add", "Live.anon", "81/tcp")["ipv4"]
        assert alice.resolve("live.anon") == address
        assert "--replace" in refusal(bob, "service", "add", "live.anon", "82")
        with serve_echo(bob, 81), serve_echo(bob, 82), alice.connect(address, 81, PATIENCE) as old:
            assert echoes(old)
            publish(bob, "add", "live.anon", "81/tcp", "82/tcp", "--replace")
            assert echoes(old)
            assert accepts(alice, address, 82, PATIENCE)
            publish(bob, "add", "live.anon", "82/tcp", "--replace")
            old.settimeout(1)
            with pytest.raises(TimeoutError):
                echoes(old)
        bob.run("spindrift", "service", "remove", "live.anon")
        assert address not in bob.run("ip", "address")

        edit([83])
        os.kill(bob.pid, signal.SIGHUP)
        wait_until("the reload", lambda: "edited.anon" in listed(bob))
        assert str(bob.config) in refusal(bob, "service", "remove", "edited.anon")
        edit([84, "eighty"])
        assert f"{bob.config}:" in refusal(bob, "reload")
        os.kill(bob.pid, signal.SIGHUP)
        wait_until("a warning", lambda: warns(bob, "old config stays", "not a port"))
        assert listed(bob)["edited.anon"]["ports"] == ["83"]

        bob.config.write_text(config)
        bob.run("spindrift", "reload")
    assert listed(bob).keys() == {SERVICE}
    assert bob.status()["warnings"] == []
    assert "edited" not in bob.log.read_text()


@FAMILIES
def test_only_the_published_port_reaches_a_target(shared_lab, server, family):
    alice = shared_lab["alice"]
    name = f"target{int(family)}.anon"
    publish(server, "add", name, "80=127.0.0.1:8080")
    address = alice.resolve(name, family)
    page = os.urandom(3 * MEGABYTE)
    with serve_echo(server, 22), serve_page(server, b"not this one"):
        with pytest.raises(ConnectionResetError), alice.connect(address, 80, PATIENCE) as early:
            early.recv(1)
        with serve_page(server, page, 8080):
            with alice.connect(address, 80, PATIENCE) as connection, connection.makefile("rb") as reply:
                connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert reply.read().endswith(b"\r\n\r\n" + page)
            assert not any(accepts(alice, address, port, 0.5) for port in (22, 8080))
    with alice.udp(family=family) as client, server.udp(8080, address="127.0.0.1") as target, server.udp(80):
        visitor = deliver(client, (address, 80), target, b"request")
        assert deliver(target, visitor, client, b"reply") == (address, 80)

    listeners = [each for each in server.run("ss", "-Htln").splitlines() if "%spindrift0" in each]
    assert len(listeners) == 2, "the port's proxy and the stream catcher"
    for line in listeners:
        assert not accepts(alice, real_address(server, family), int(line.split()[3].rpartition(":")[2]))


def test_a_backup_moves_a_service_to_another_host(shared_lab, server, tmp_path):
    backup, heir = str(tmp_path / "moving.backup"), shared_lab.add_client("heir")
    before = publish(server, "add", "moving.anon", "80/tcp=8080", "--ping")
    for _ in range(2):
        server.run("spindrift", "service", "backup", "moving.anon", backup)
    assert (tmp_path / "moving.backup").stat().st_mode & 0o077 == 0
    server.run("spindrift", "service", "remove", "moving.anon")
    assert "--private or --public" in refusal(server, "service", "add", "moving.anon", "80")
    assert publish(server, "add", "moving.anon", "80/tcp=8080", "--ping", "--public") == before
    server.run("spindrift", "service", "remove", "moving.anon", "--delete-key")
    assert not list(server.state_dir.rglob("moving*"))

    heir.run("spindrift", "service", "add", "moving.anon", "80")
    assert "another key" in refusal(heir, "service", "restore", backup)
    assert "already holds" in refusal(heir, "service", "backup", "moving.anon", backup)
    heir.run("spindrift", "service", "remove", "moving.anon", "--delete-key")
    heir.run("spindrift", "service", "restore", backup)
    heir.kill()
    heir.start()
    heir.run("spindrift", "status", "--wait", timeout=90)
    assert listed(heir) == {"moving.anon": before}
    with serve_page(heir, b"moved", 8080):
        assert shared_lab["alice"].run("curl", "-fsS", "http://moving.anon") == "moved"


def test_a_private_service_admits_only_named_keys(shared_lab, server):
    friend, stranger = shared_lab["alice"], shared_lab.add_client("stranger")
    publish(server, "add", "club.anon", "22", "--private")
    key, other_key = (each.run("spindrift", "client-key", "Club.anon").strip() for each in (friend, stranger))
    assert len({key, other_key, friend.run("spindrift", "client-key", SERVICE).strip()}) == 3
    assert "cut short" in refusal(server, "service", "allow", "club.anon", "friend", key[:-3])
    server.run("spindrift", "service", "allow", "club.anon", "friend", key)

    address = friend.resolve("club.anon")
    with serve_echo(server, 22), friend.connect(address, 22, PATIENCE) as connection:
        assert echoes(connection)
        assert not accepts(stranger, address, 22, 1)
        wait_until("the reason", lambda: warns(stranger, "club.anon", "only named keys", other_key))
        assert server.status()["sessions"] == 1

        server.run("spindrift", "service", "deny", "club.anon", "friend")
        assert server.status()["sessions"] == 0
        assert (listed(server)["club.anon"]["private"], listed(server)["club.anon"]["clients"]) == (True, [])
        assert not accepts(friend, address, 22, 1)
        assert not accepts(stranger, address, 22, 1)

        server.run("spindrift", "service", "allow", "club.anon", "newcomer", other_key)
        wait_until("the newcomer to get in", lambda: accepts(stranger, address, 22), PATIENCE)
        assert not warns(stranger, "only named keys")


def test_a_service_without_a_name_gets_a_lease(shared_lab, server):
    alice = shared_lab["alice"]
    service = publish(server, "add", "--unnamed", "80")
    assert (service["id"], service["name"]) == ("unnamed", service["key_name"])
    fetch(alice, server, name=service["ipv4"])
    assert alice.resolve(service["key_name"]) == service["ipv4"]
