"""A home router in front of one host."""

import socket
import struct
from dataclasses import dataclass

from lab.namespace import Namespace
from lab.system import LabError

# Random ports make every new mapping differ from the last, which is the hard case for a client.
_RULES = """
table inet router {
  chain input { type filter hook input priority filter; iifname "eth0" drop; }
  chain forward {
    type filter hook forward priority filter; ct status dnat accept; iifname "eth0" ct state new,invalid drop;
  }
  chain outward { type nat hook postrouting priority srcnat; oifname "eth0" masquerade fully-random; }
}
"""
_NETLINK_NETFILTER = 12
_CONNTRACK_DELETE = 0x0102
_REQUEST_WITH_ACK = 0x5


@dataclass(frozen=True)
class Nat:
    """Lab.change_address changes the router's public addresses."""

    router: Namespace

    def install(self, inside: Namespace) -> None:
        self.router.sysctl({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
        self.router.ip(
            f"link add lan type veth peer name eth0 netns {inside.name}",
            "address add 192.168.1.1/24 dev lan",
            "address add fd01::1/64 dev lan",
            # A router asks for the neighbours of forwarded packets from its link-local address.
            "address add fe80::1/64 dev lan",
            "link set lan up",
        )
        inside.ip(
            "address add 192.168.1.2/24 dev eth0",
            "address add fd01::2/64 dev eth0",
            "link set eth0 up",
            "route add default via 192.168.1.1",
            "route add default via fd01::1",
        )
        self.router.run("nft", "-f", "-", stdin=_RULES)

    def set_udp_timeout(self, seconds: int) -> None:
        """How long an idle mapping lasts, counted from its next packet."""
        name = "netfilter/nf_conntrack_udp_timeout"
        self.router.sysctl({name: seconds, f"{name}_stream": seconds})

    def flush(self) -> None:
        """Forgets every mapping, as a reboot would."""
        with self.router.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER) as kernel:
            # A netlink header and an empty nfgenmsg: a deletion that names no entry removes them all.
            kernel.send(struct.pack("=IHHII4x", 20, _CONNTRACK_DELETE, _REQUEST_WITH_ACK, 1, 0))
            (error,) = struct.unpack_from("=i", kernel.recv(256), 16)
        if error:
            raise LabError(f"the kernel refused to flush the NAT's mappings (errno {-error})")
