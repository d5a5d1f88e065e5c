"""What an exit, a destination and a service can see of a client's machine."""

import ipaddress
import socket
from contextlib import ExitStack

import pytest

from lab import SERVICE, wait_until
from lab.configs import CLIENT_PROXY
from lab.servers import serve_page
from lab.traffic import PATIENCE, deliver, dig, fetch

HOPS, DSCP, ECT, IP_ID = 111, 0x2B, 2, 0x5A17
# Values that no other machine of the lab uses.
MARKING = f"""
table inet marks {{
  chain leaving {{
    type filter hook postrouting priority mangle;
    ip ttl set {HOPS} ip dscp set {DSCP} ip ecn set {ECT} ip id set {IP_ID}
    ip6 hoplimit set {HOPS} ip6 dscp set {DSCP} ip6 ecn set {ECT}
  }}
}}
"""
EVERY_KIND = {(version, protocol) for version in (4, 6) for protocol in ("tcp", "udp", "icmp")}
EVERY_TRAIT = {
    "address",
    "TTL",
    "TOS",
    "ECN",
    "IP id",
    "flow label",
    "timestamp",
    "sequence number",
    "ECN offer",
}
SYN, ECN_OFFER, TIMESTAMPS = 0x02, 0xC2, 8


def version(packet):
    return packet.raw[0] >> 4


def tcp_header(packet):
    return packet.raw[20 if version(packet) == 4 else 40 : len(packet.raw) - len(packet.payload)]


def chosen_values(packet):
    """What its sender's kernel drew from a secret or a clock. A SYN's sequence number holds both."""
    if version(packet) == 6 and (label := int.from_bytes(packet.raw[:4], "big") & 0xFFFFF):
        yield "flow label", label
    if packet.protocol != "tcp":
        return
    header = tcp_header(packet)
    if header[13] & SYN:
        yield "sequence number", header[4:8]
    options = header[20:]
    while options and options[0]:
        if options[0] == TIMESTAMPS:
            yield "timestamp", options[2:6]
        options = options[1 if options[0] == 1 else options[1] :]


def traits(packet, addresses, values):
    raw = packet.raw
    hops, tos = (
        (raw[8], raw[1]) if version(packet) == 4 else (raw[7], int.from_bytes(raw[:2], "big") >> 4 & 0xFF)
    )
    shown = {
        "address": any(address in raw for address in addresses),
        "TTL": HOPS - 10 < hops <= HOPS,
        "TOS": tos >> 2 == DSCP,
        "ECN": tos & 3 != 0,
        "IP id": version(packet) == 4 and int.from_bytes(raw[4:6], "big") == IP_ID,
        "ECN offer": packet.protocol == "tcp" and tcp_header(packet)[13] == ECN_OFFER,
    }
    return {name for name in shown if shown[name]} | {name for name, _ in values & {*chosen_values(packet)}}


def watch(lab, interface, places, traffic):
    """Returns, for each place, alice's traits that show there. All kinds of packet must pass each."""
    alice = lab["alice"]
    with ExitStack() as stack:
        own = stack.enter_context(lab.capture(alice.name, interface))
        captures = [stack.enter_context(lab.capture(*place)) for place in places]
        traffic()
    sent = [packet for packet in own.packets if packet.outgoing]
    addresses = [ipaddress.ip_address(each).packed for each in (alice.address, alice.address6)]
    values = {value for packet in sent for value in chosen_values(packet)}

    def traits_in(packets):
        assert {(version(packet), packet.protocol) for packet in packets} >= EVERY_KIND
        return {trait for packet in packets for trait in traits(packet, addresses, values)}

    assert traits_in(sent) | {"address"} == EVERY_TRAIT
    return [traits_in(capture.packets) for capture in captures]


def visit(client, server, name):
    """Uses TCP, ICMP and UDP in both IP versions. Returns where the server saw the datagrams come from."""
    origins = set()
    for family, flag in ((socket.AF_INET, "-4"), (socket.AF_INET6, "-6")):
        fetch(client, server, name=name, ipv6=flag == "-6")
        client.run("ping", flag, "-n", "-c1", "-w30", name)
        with client.udp(family=family) as near, server.udp(7000, family) as far:
            origin = deliver(near, (client.resolve(name, family), 7000), far, b"there", 30)
            assert origin
            assert deliver(far, origin, near, b"and back", 30)
        origins.add(origin[0])
    return origins


def visit_web(lab, seen_as, label):
    alice, web = lab["alice"], lab["web"]
    assert visit(alice, web, "web.example") == {seen_as.address, seen_as.address6}
    for index, server in enumerate(([], [f"@{web.address}"], [f"@{web.address6}", "+tcp"])):
        assert dig(alice, "web.example", "AAAA", *server).records == [web.address6]
        name = f"{label}{index}.example"
        assert dig(alice, name, "A", *server).status == "NXDOMAIN"
        lines = [f"{name} from {address}" for address in (seen_as.address, seen_as.address6)]
        wait_until(f"web to log {lines}", lambda lines=lines: any(map(web.log.read_text().count, lines)))


def fetch_by_proxy_without_privileges(client, web):
    nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
    with serve_page(web, b"by proxy"):
        for scheme in ("socks5h", "http"):
            proxy = "{}://{}:{}".format(scheme, *CLIENT_PROXY)
            curl = ("curl", "-q", "-fsS", "-m", str(PATIENCE), "--proxytunnel", "--proxy", proxy)
            assert client.run(*nobody, *curl, "http://web.example") == "by proxy"


@pytest.mark.concurrent(seconds=20)
def test_nothing_of_alices_machine_shows_at_an_exit_a_destination_or_a_service(make_lab):
    lab = make_lab(relays=4, exits=1)
    alice, bob, web, exit1 = (lab[name] for name in ("alice", "bob", "web", "exit1"))
    alice.namespace.run("nft", "-f", "-", stdin=MARKING)
    alice.namespace.sysctl({"ipv4/tcp_ecn": 1, "ipv4/tcp_timestamps": 1})
    at_web, in_exit, at_bob = ("web", "eth0"), ("exit1", "spindrift-exit"), ("bob", "spindrift0")

    assert watch(lab, "eth0", [at_web], lambda: visit_web(lab, alice, "plain")) == [EVERY_TRAIT]
    assert watch(lab, "spindrift0", [at_bob], lambda: visit(alice, bob, SERVICE)) == [set()]

    def through_the_exit():
        visit_web(lab, exit1, "hidden")
        fetch_by_proxy_without_privileges(alice, web)

    alice.run("spindrift", "exit", "set", "exit1")
    assert watch(lab, "spindrift0", [at_web, in_exit], through_the_exit) == [set(), set()]
