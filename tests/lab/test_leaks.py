"""Nothing goes round the exit, whatever becomes of the daemon."""

import itertools
import signal
import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from lab import Lab, Options
from lab.configs import RELAY_PORT, SERVICE
from lab.faults import asleep
from lab.servers import serve_echo, serve_tcp
from lab.system import wait_until
from lab.traffic import PATIENCE, accepts, deliver, dig, echoes

PROBES = [
    (socket.AF_INET, socket.SOCK_STREAM, 0, b""),
    (socket.AF_INET, socket.SOCK_DGRAM, 0, b"probe"),
    (socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP, bytes.fromhex("0800f7ff00000000")),
    (socket.AF_INET6, socket.SOCK_STREAM, 0, b""),
    (socket.AF_INET6, socket.SOCK_DGRAM, 0, b"probe"),
    (socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6, bytes.fromhex("8000000000000000")),
]
_SERIAL = itertools.count()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with (
        Lab.up(tmp_path_factory.mktemp("lab"), Options(relays=4, exits=1)) as lab,
        telling_addresses(lab["web"]),
    ):
        yield lab


@pytest.fixture
def client(lab):
    host = lab.add_client(f"client{next(_SERIAL)}")
    yield host
    host.kill()


def telling_addresses(web):
    return serve_tcp(web, 80, lambda connection: connection.sendall(connection.getpeername()[0].encode()))


def seen_as(client, address):
    with client.connect(address, 80, PATIENCE) as connection:
        return connection.recv(100).decode().removeprefix("::ffff:")


def fails_at_once(client, address, port=80):
    """An error, where a dropped packet would give a timeout."""
    try:
        client.connect(address, port, PATIENCE).close()
    except OSError as error:
        return not isinstance(error, TimeoutError)
    return False


def spindrift(client, words):
    return client.run("spindrift", *words.split())


def look_up(client):
    client.attempt("env", "RES_OPTIONS=timeout:1 attempts:1", "getent", "ahostsv4", "web.example")


def probe(client, web, *, insist=True):
    """Tries TCP, UDP and ping in both IP versions, also from the real address and over the real interface."""
    ends = {socket.AF_INET: (client.address, web.address), socket.AF_INET6: (client.address6, web.address6)}
    ways = ("plain", "address", "interface") if insist else ("plain",)
    for (family, kind, protocol, message), way in itertools.product(PROBES, ways):
        own, far = ends[family]
        with client.namespace.socket(family, kind, protocol) as sender, suppress(OSError):
            sender.setblocking(False)
            if way == "address":
                sender.bind((own, 0))
            if way == "interface":
                sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
            sender.connect((far, 9))
            sender.send(message)


@contextmanager
def escapes(lab, client):
    """Fills a list with all that the client's link carries out during the block, apart from cells."""
    found: list[object] = []
    with lab.capture(client.name) as capture:
        yield found
    found += [
        (each.protocol, each.source, each.destination, each.destination_port)
        for each in capture.packets
        if each.outgoing and (each.protocol, each.destination_port) != ("udp", RELAY_PORT)
    ]


def leaks(lab, client, **how):
    with escapes(lab, client) as found:
        probe(client, lab["web"], **how)
    return found


def assert_open(lab, client):
    seen = {(protocol, source) for protocol, source, *_ in leaks(lab, client)}
    assert seen == set(itertools.product(("tcp", "udp", "icmp"), (client.address, client.address6)))


@contextmanager
def never_leaking(lab, client):
    """Probes from before the block until after it."""
    web, done = lab["web"], threading.Event()

    def keep_probing():
        while not done.wait(0.005):
            probe(client, web)

    prober = threading.Thread(target=keep_probing)
    with escapes(lab, client) as found:
        prober.start()
        try:
            yield
            assert prober.is_alive()
            probe(client, web)
        finally:
            done.set()
            prober.join()
    assert found == []


def machine_state(client):
    commands = (
        "nft list ruleset; ip rule; ip -6 rule; ip route show table all; ip -br address; cat /etc/resolv.conf"
    )
    return client.run("sh", "-ec", commands)


def clean_up(client):
    config = client.folder / "root/etc/spindrift/client.yaml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(client.config.read_text())
    spindrift(client, f"--root {client.folder / 'root'} cleanup")


def boot(client):
    client.kill(signal.SIGTERM)
    clean_up(client)
    client.run("spindriftd", "--config", str(client.config), "--block")


def test_the_kill_switch_outlives_the_daemon_and_the_relays(lab, client):
    web, exit1 = lab["web"], lab["exit1"]
    assert_open(lab, client)
    spindrift(client, "exit set auto")
    with never_leaking(lab, client):
        for how in (signal.SIGKILL, signal.SIGTERM):
            client.kill(how)
            assert fails_at_once(client, web.address)
            assert fails_at_once(client, web.address6)
            look_up(client)
            client.start()
            client.wait_for(protection="exit")
            assert seen_as(client, web.address) == exit1.address
        for change in ("lan true", "bypass 192.0.2.0/24", "lan false", "bypass default", "exit exit1"):
            spindrift(client, f"set {change}")
        spindrift(client, "new-identity")
        with asleep(*lab.relays, exit1):
            assert not accepts(client, web.address, 80, timeout=0.3)
    spindrift(client, "exit set off")
    assert_open(lab, client)


def test_a_boot_blocks_if_the_settings_say_so(lab, client):
    boot(client)
    assert_open(lab, client)
    client.start()
    client.wait_for(state="connected")
    spindrift(client, "exit set auto")
    boot(client)
    with never_leaking(lab, client):
        assert fails_at_once(client, lab["web"].address)
        client.start()
        client.wait_for(protection="exit")
        assert seen_as(client, lab["web"].address6) == lab["exit1"].address6


def test_down_lifts_the_kill_switch_unless_in_lockdown(lab, client):
    with escapes(lab, client) as found:
        client.resolve("web.example")
    assert ("udp", client.address, lab["web"].address, 53) in found
    spindrift(client, "exit set auto")
    spindrift(client, "down")
    assert_open(lab, client)
    spindrift(client, "set lockdown true")
    with never_leaking(lab, client):
        for command in ("up", "exit set off", "down"):
            spindrift(client, command)
            assert client.status()["kill_switch"]
            look_up(client)
        client.restart()
        client.wait_for(state="off", protection="blocked")
    spindrift(client, "set lockdown false")
    assert_open(lab, client)


def test_settings_that_are_lost_or_reloaded_open_nothing(lab, client):
    spindrift(client, "exit set auto")
    with client.edit_config() as config:
        config["profile"] = "strict"
        stored = Path(config["state_dir"], "settings.yaml")
    with never_leaking(lab, client):
        stored.unlink()
        assert client.ask("reload") == {"needs_restart": ["profile"]}
        assert "auto" in stored.read_text()
        spindrift(client, "set profile strict")
        client.wait_for(profile="strict", protection="exit")
        assert dig(client, "web.example").records == [lab["web"].address]
        spindrift(client, "set lockdown true")
        spindrift(client, "set exit_for proxy")
        assert dig(client, "web.example").status == "SERVFAIL", "the exit is now only the proxy's"


def test_old_connections_end_and_strangers_get_no_answer(lab, client):
    web = lab["web"]
    with serve_echo(web, 22), serve_echo(client, 22), client.connect(web.address, 22) as old:
        assert echoes(old)
        assert accepts(web, client.address, 22)
        spindrift(client, "exit set auto")
        with never_leaking(lab, client):
            with pytest.raises(ConnectionResetError):
                echoes(old)
            for address, port in itertools.product((client.address, client.address6), (22, 23)):
                assert not accepts(web, address, port, timeout=0.05)


def test_only_the_lan_and_bypass_settings_open_a_way(lab, client):
    web, exit1, neighbour = lab["web"], lab["exit1"], f"10.{client.number}.0.2"
    # web takes a second address, on the client's LAN.
    web.namespace.ip(f"address add {neighbour}/32 dev lo")
    mac = web.run("cat", "/sys/class/net/eth0/address").strip()
    client.namespace.ip(f"neighbour add {neighbour} lladdr {mac} dev eth0")
    assert seen_as(client, neighbour) == client.address
    assert accepts(client, neighbour, 53)
    spindrift(client, "exit set auto")
    assert fails_at_once(client, neighbour)

    spindrift(client, "set lan true")
    assert seen_as(client, neighbour) == client.address
    with never_leaking(lab, client):
        assert fails_at_once(client, neighbour, 53)
        # As a hostile DHCP server would.
        client.namespace.ip(
            f"route add {web.address}/32 via {neighbour}", f"route add {web.address6}/128 dev eth0"
        )
        assert seen_as(client, web.address) == exit1.address
        assert seen_as(client, web.address6) == exit1.address6

    spindrift(client, f"set bypass {web.address}/32")
    assert seen_as(client, web.address) == client.address
    assert seen_as(client, web.address6) == exit1.address6


def test_a_connection_moves_to_another_interface_under_strict_rp_filter(lab):
    client, web = lab.add_client("roaming", nat=True), lab["web"]
    client.namespace.sysctl({"ipv4/conf/all/rp_filter": 1})
    spindrift(client, "exit set auto")
    with serve_echo(web, 22), client.connect(web.address, 22, PATIENCE) as connection:
        assert echoes(connection)
        client.edge.ip(
            "link delete lan",
            f"link add lan2 up type veth peer name wlan0 netns {client.namespace.name}",
            "address add 192.168.2.1/24 dev lan2",
        )
        client.namespace.ip(
            "link set wlan0 up", "address add 192.168.2.2/24 dev wlan0", "route add default via 192.168.2.1"
        )
        assert echoes(connection)
    assert seen_as(client, web.address) == lab["exit1"].address
    client.kill()


def test_a_flushed_firewall_is_mended(lab, client):
    spindrift(client, "exit set auto")
    whole = machine_state(client)
    with asleep(client):
        client.run("nft", "flush", "ruleset")
        assert leaks(lab, client)
        assert not leaks(lab, client, insist=False)
        client.run("sh", "-ec", "ip rule del priority 3384; ip route flush table 7338")
        assert leaks(lab, client, insist=False)
    wait_until("the rules to be back", lambda: machine_state(client) == whole)
    assert not leaks(lab, client)
    assert seen_as(client, lab["web"].address) == lab["exit1"].address


def test_cleanup_after_a_crash_leaves_the_machine_as_it_was(lab):
    client = lab.add_client("crashing", start=False)
    (client.folder / "resolv.conf").write_text(f"# Ours.\nnameserver {lab['web'].address}\n")
    client.run(
        "nft", "add table inet theirs; add chain inet theirs out { type filter hook output priority 0; }"
    )
    client.namespace.ip(
        "rule add priority 3381 from 192.0.2.0/24 lookup 9", "route add default dev eth0 table 9"
    )
    before = machine_state(client)
    client.start()
    client.wait_for(state="connected")
    spindrift(client, "exit set auto")
    client.kill()
    assert not leaks(lab, client)
    for _ in range(2):
        clean_up(client)
        assert machine_state(client) == before
    assert_open(lab, client)


def test_the_overlays_addresses_stay_off_the_lan(lab, client):
    bob, web = lab["bob"], lab["web"]
    service = client.resolve(SERVICE)
    mac = bob.run("cat", "/sys/class/net/eth0/address").strip()
    web.namespace.ip(f"neighbour add {service} lladdr {mac} dev eth0")
    with bob.udp(7000, address=service) as server, web.udp() as stranger:
        with asleep(bob):
            bob.run("nft", "flush", "ruleset")
            assert deliver(stranger, (service, 7000), server, b"unguarded")
        wait_until("the guard to be back", lambda: "inet spindrift" in bob.run("nft", "list", "tables"))
        assert not deliver(stranger, (service, 7000), server, b"guarded", tries=1)

    client.kill()
    with escapes(lab, client) as found:
        assert fails_at_once(client, service)
    assert not found
    clean_up(client)
    with escapes(lab, client) as found:
        accepts(client, service, 80, timeout=0.01)
    assert found


@pytest.mark.concurrent(seconds=10)
def test_an_exit_without_ipv6_fails_it_at_once(make_lab):
    lab = make_lab(relays=4, exits=1, daemons=False)
    alice, web, exit1 = lab["alice"], lab["web"], lab["exit1"]
    with exit1.edit_config() as config:
        config["exit"]["ipv6"] = False
    lab.start_daemons()
    with telling_addresses(web):
        assert seen_as(alice, web.address6) == alice.address6
        spindrift(alice, "exit set auto")
        with never_leaking(lab, alice):
            assert fails_at_once(alice, web.address6)
            assert seen_as(alice, web.address) == exit1.address
