"""A home router's port mapping, by NAT-PMP or UPnP, for the NAT in front of a host."""

import re
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from lab.host import Host

GATEWAY = "192.168.1.1"
_INSIDE = "192.168.1.2"
_SEARCH_GROUP = "239.255.255.250"
_SERVICE = "urn:schemas-upnp-org:service:WANIPConnection:1"
_DESCRIPTION = (
    f"<root><device><serviceList><service><serviceType>{_SERVICE}</serviceType>"
    "<controlURL>/control</controlURL></service></serviceList></device></root>"
)


class Router:
    """Forwards at most one UDP port, both ways. NAT-PMP grants the next port up, and only for 2 s."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.forwarded: tuple[int, int] | None = None
        self.grants = 0
        self.described_at = GATEWAY

    def _forward(self, ports: tuple[int, int] | None) -> None:
        if ports != self.forwarded:
            rules = "add table ip mapping\ndelete table ip mapping\n"
            if ports:
                outer, inner = ports
                rules += f"""table ip mapping {{
                  chain inward {{ type nat hook prerouting priority dstnat;
                    iifname "eth0" udp dport {outer} dnat to {_INSIDE}:{inner}; }}
                  chain outward {{ type nat hook postrouting priority srcnat - 1;
                    oifname "eth0" udp sport {inner} masquerade to :{outer}; }}
                }}\n"""
            self._host.edge.run("nft", "-f", "-", stdin=rules)
            self._host.nat.flush()
        self.forwarded = ports
        self.grants += bool(ports)

    def answer_natpmp(self, request: bytes) -> bytes:
        if request == b"\0\0":
            return struct.pack("!BBHI4s", 0, 128, 0, 0, socket.inet_aton(self._host.address))
        inner, _, lifetime = struct.unpack("!4xHHI", request)
        outer = inner + 1 if lifetime else 0
        self._forward((outer, inner) if lifetime else None)
        return struct.pack("!BBHIHHI", 0, 129, 0, 0, inner, outer, min(lifetime, 2))

    def answer_search(self, request: bytes) -> bytes:
        (wanted,) = re.findall(r"\nST: (\S+)", request.decode())
        location = f"http://{self.described_at}:5000/root.xml"
        return f"HTTP/1.1 200 OK\r\nST: {wanted}\r\nUSN: uuid:1\r\nLOCATION: {location}\r\n\r\n".encode()

    def answer_action(self, action: str, request: str) -> tuple[int, str]:
        """Like many old routers, it takes only permanent leases."""
        values = dict(re.findall(r"<New(\w+)>([^<]*)<", request))
        if action == "GetExternalIPAddress":
            return 200, f"<NewExternalIPAddress>{self._host.address}</NewExternalIPAddress>"
        if action == "DeletePortMapping":
            self._forward(None)
        elif values["LeaseDuration"] != "0":
            return 500, "<errorCode>725</errorCode>"
        elif (values["InternalClient"], values["Protocol"]) == (_INSIDE, "UDP"):
            self._forward((int(values["ExternalPort"]), int(values["InternalPort"])))
        return 200, "<Done></Done>"


class _Upnp(BaseHTTPRequestHandler):
    server: Any

    def do_GET(self) -> None:
        self._reply(200, _DESCRIPTION)

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self._reply(
            *self.server.answer_action(self.headers["SOAPAction"].strip('"').partition("#")[2], request)
        )

    def _reply(self, code: int, body: str) -> None:
        self.wfile.write(f"HTTP/1.1 {code} -\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


@contextmanager
def _serving(endpoint: socket.socket, serve_one: Callable[[], object]) -> Iterator[None]:
    stop = threading.Event()

    def serve() -> None:
        while not stop.is_set():
            with suppress(TimeoutError):
                serve_one()

    endpoint.settimeout(0.05)
    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        endpoint.close()


@contextmanager
def mapping_router(host: Host, protocol: str) -> Iterator[Router]:
    router, natpmp = Router(host), protocol == "nat-pmp"
    datagrams = host.edge.socket(socket.AF_INET, socket.SOCK_DGRAM)
    datagrams.bind((GATEWAY, 5351) if natpmp else (_SEARCH_GROUP, 1900))

    def answer_datagram() -> None:
        request, sender = datagrams.recvfrom(2048)
        datagrams.sendto(router.answer_natpmp(request) if natpmp else router.answer_search(request), sender)

    def answer_connection() -> None:
        connection, sender = listener.accept()
        with connection:
            _Upnp(connection, sender, router)  # type: ignore[arg-type]

    with ExitStack() as stack:
        stack.enter_context(_serving(datagrams, answer_datagram))
        if not natpmp:
            membership = socket.inet_aton(_SEARCH_GROUP) + socket.inet_aton(GATEWAY)
            datagrams.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
            with host.edge.entered():
                listener = socket.create_server(("", 5000))
            stack.enter_context(_serving(listener, answer_connection))
        yield router
