"""A private Tor network on a lab's hosts: dir1 is its authority, alice its client and bob its service."""

import re
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bench import traffic
from bench.overlay import scratch_lab
from lab import Host, Lab, LabError, Options, wait_until
from lab.system import end_processes, run, start_detached

_OR_PORT, _DIR_PORT, _SOCKS_PORT, _CONTROL_PORT = 9001, 9030, 9050, 9051
_LOOPBACK = "127.0.0.1"

_EVERY_NODE = f"""
TestingTorNetwork 1
UseDefaultFallbackDirs 0
ControlPort {_LOOPBACK}:{_CONTROL_PORT}
FetchDirInfoEarly 1
LearnCircuitBuildTimeout 0
# Statistics that a test network keeps and a real one does not.
TestingEnableConnBwEvent 0
TestingEnableCellStatsEvent 0
# The default scheduler, KIST, halves the rate of a lone circuit.
Schedulers Vanilla
"""
_RELAY = """
SocksPort 0
AssumeReachable 1
AddressDisableIPv6 1
ServerDNSDetectHijacking 0
ContactInfo lab
"""
_EXIT = """
ExitRelay 1
ExitPolicy accept *:*
ServerDNSTestAddresses
"""
_AUTHORITY = """
AuthoritativeDirectory 1
V3AuthoritativeDirectory 1
TestingDirAuthVoteGuard *
TestingDirAuthVoteHSDir *
TestingDirAuthVoteExit exit1
TestingV3AuthInitialVotingInterval 10
TestingV3AuthInitialVoteDelay 2
TestingV3AuthInitialDistDelay 2
V3AuthVotingInterval 20
V3AuthVoteDelay 2
V3AuthDistDelay 2
# Tor's own window starts small and grows slowly, which would hold a short benchmark back.
ConsensusParams cc_cwnd_init=1000 cc_cwnd_min=1000
"""


class _Controller:
    """A connection that speaks Tor's control protocol."""

    def __init__(self, host: Host) -> None:
        with host.connect(_LOOPBACK, _CONTROL_PORT, timeout=90) as connection:
            self._stream = connection.makefile("rw", newline="\r\n")
        self.events: list[str] = []
        self.ask("AUTHENTICATE")

    def __enter__(self) -> "_Controller":
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()

    def _line(self) -> str:
        while (line := self._stream.readline()).startswith("650"):
            self.events.append(line)
        if not line:
            raise ConnectionResetError("tor closed its control connection")
        return line

    def ask(self, command: str) -> str:
        self._stream.write(command + "\n")
        self._stream.flush()
        lines = [self._line()]
        while not re.match(r"\d{3} ", lines[-1]):
            lines.append(self._line())
        if not lines[-1].startswith("250"):
            raise LabError(f"tor answered '{command}' with {lines[-1]}")
        return "".join(lines)


def _ask(host: Host, command: str) -> str:
    with _Controller(host) as controller:
        return controller.ask(command)


def _home(host: Host) -> Path:
    return host.folder / "tor"


def _tor_command(host: Host, settings: str) -> list[str]:
    (_home(host) / "keys").mkdir(mode=0o700, parents=True, exist_ok=True)
    torrc = host.folder / "torrc"
    torrc.write_text(f"DataDirectory {_home(host)}\n{settings}\n")
    return host.command("tor", "--defaults-torrc", "/dev/null", "-f", str(torrc))


def _make_authority(host: Host) -> str:
    """Makes the authority's keys, and returns the line by which every node knows it."""
    run(*_tor_command(host, f"DisableNetwork 1\nORPort {host.address}:{_OR_PORT}"), "--list-fingerprint")
    keys, where = _home(host) / "keys", f"{host.address}:{_DIR_PORT}"
    files = {"-i": "authority_identity_key", "-s": "authority_signing_key", "-c": "authority_certificate"}
    paths = [word for flag, name in files.items() for word in (flag, str(keys / name))]
    host.run("tor-gencert", "--create-identity-key", "--passphrase-fd", "0", "-a", where, *paths, stdin="\n")
    voter = re.findall(r"^fingerprint (\w+)", (keys / files["-c"]).read_text(), re.MULTILINE)[0]
    relay = (_home(host) / "fingerprint").read_text().split()[1]
    return f"DirAuthority {host.name} orport={_OR_PORT} v3ident={voter} {where} {relay}"


class Tor:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._pids: dict[str, int] = {}
        self._circuit = 0
        shared = _EVERY_NODE + _make_authority(lab["dir1"]) + "\n"
        for host in lab.hosts:
            if host.role == "web":
                continue
            # Tor leaves Nagle's algorithm on, so a delayed acknowledgement would stall it.
            host.namespace.ip(
                "route replace 0.0.0.0/0 dev eth0 quickack 1",
                f"route replace table local local {_LOOPBACK} dev lo quickack 1",
            )
            self._pids[host.name] = start_detached(_tor_command(host, shared + self._role(host)), host.log)
        for end in ("alice", "bob"):
            self._wait_for_relays(lab[end])
        self._onion = "" if lab.exits else self._publish()

    def _role(self, host: Host) -> str:
        if host.role == "client":
            # The ends use different halves of the network, so that a circuit has six distinct relays.
            avoided = [relay.name for relay in self.lab.relays[host.name == "bob" :: 2]]
            excluded = ",".join(["dir1", *avoided])
            # Conflux would give a stream to an exit a second circuit, on the same processors.
            return f"SocksPort {_LOOPBACK}:{_SOCKS_PORT}\nExcludeNodes {excluded}\nConfluxEnabled 0"
        relay = f"{_RELAY}Nickname {host.name}\nAddress {host.address}\nORPort {host.address}:{_OR_PORT}\n"
        relay += _EXIT if host.role == "exit" else "ExitRelay 0\n"
        return relay + (f"DirPort {host.address}:{_DIR_PORT}{_AUTHORITY}" if host.role == "directory" else "")

    def _wait_for_relays(self, end: Host) -> None:
        count = len(self.lab.relays) + len(self.lab.exits) + 1

        def ready() -> bool:
            if dead := [name for name, pid in self._pids.items() if not self.lab[name].namespace.holds(pid)]:
                raise LabError(f"tor has exited on {', '.join(dead)}")
            try:
                return (
                    "PROGRESS=100" in _ask(end, "GETINFO status/bootstrap-phase")
                    and _ask(end, "GETINFO ns/all").count(" HSDir") == count
                    and _ask(end, "GETINFO md/all").count("ntor-onion-key") >= count
                )
            except ConnectionError:
                return False

        wait_until(f"tor on {end.name} to know every relay", ready, 300, 1)

    def _publish(self) -> str:
        """Starts a new onion service, and returns its name once its descriptors are stored."""
        with _Controller(self.lab["bob"]) as controller:
            controller.ask("SETEVENTS HS_DESC")
            reply = controller.ask(f"ADD_ONION NEW:BEST Flags=Detach,DiscardPK Port=80 Port={traffic.PORT}")
            service = re.findall(r"ServiceID=(\w+)", reply)[0]

            def stored() -> bool:
                controller.ask("GETINFO version")  # Collects the events that have come.
                actions = [event.split()[2] for event in controller.events if service in event]
                return 0 < actions.count("UPLOAD") <= actions.count("UPLOADED") + actions.count("FAILED")

            wait_until("the onion service's descriptors", stored, 120, 1)
        return f"{service}.onion"

    def dial(self, client: str = "alice") -> socket.socket:
        # SOCKS4a. Connections with the same user name share a circuit.
        connection = self.lab[client].connect(_LOOPBACK, _SOCKS_PORT, timeout=130)
        names = f"circuit{self._circuit}\0{self._onion}\0".encode()
        connection.sendall(bytes([4, 1, *divmod(traffic.PORT, 256), 0, 0, 0, 1]) + names)
        if traffic.read_exactly(connection, 8)[1] != ord("Z"):
            connection.close()
            raise ConnectionError("tor could not reach the onion service")
        return connection

    def renew_paths(self) -> None:
        self._circuit += 1

    def first_byte_ms(self) -> float:
        old, self._onion = self._onion, self._publish()
        _ask(self.lab["bob"], f"DEL_ONION {old.removesuffix('.onion')}")
        time.sleep(3)  # Both ends rebuild their spare circuits.
        proxy = ["--socks5-hostname", f"{_LOOPBACK}:{_SOCKS_PORT}"]
        return traffic.first_byte_ms(self.lab["alice"], *proxy, f"http://{self._onion}/")

    def guard(self) -> Host:
        circuits = _ask(self.lab["alice"], "GETINFO circuit-status")
        pattern = rf'BUILT \$\w+~(\w+),.*HSCR_JOINED.*SOCKS_USERNAME="circuit{self._circuit}"'
        return self.lab[re.findall(pattern, circuits)[-1]]

    def kill(self, relay: Host) -> None:
        end_processes([self._pids.pop(relay.name)])

    def pids(self) -> dict[str, int]:
        return dict(self._pids)


class TorExit(Tor):
    def dial(self, client: str = "alice", port: int = traffic.PORT) -> socket.socket:
        proxy = self.lab[client].connect(_LOOPBACK, _SOCKS_PORT, timeout=130)
        return traffic.through_socks(proxy, f"circuit{self._circuit}", self.lab["web"].address, port)


def version() -> str:
    if not shutil.which("tor"):
        raise LabError("tor is missing. Run this through ./dev bench, or set SPINDRIFT_BENCH_PEERS=0.")
    return run("tor", "--version").splitlines()[0]


@contextmanager
def tor_network(options: Options) -> Iterator[Tor]:
    """Tor on the hosts and links that a Spindrift lab with these options has."""
    with scratch_lab(replace(options, daemons=False)) as lab:
        yield Tor(lab)
