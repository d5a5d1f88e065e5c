"""An etcd cluster on a lab's hosts, with TLS between its members and to its clients."""

import json
import os
import shutil
from pathlib import Path

from lab.host import Host
from lab.state import Json
from lab.system import ROOT, LabError, end_processes, run, start_detached, wait_until


def _program() -> str:
    found = shutil.which("etcd", path=f"{os.environ['PATH']}:{ROOT}/build-etcd/usr/bin")
    if not found:
        raise LabError("etcd is missing. Run ./dev test, which unpacks it.")
    return found


def _client_url(host: Host) -> str:
    return f"https://{host.address}:2379"


def _peer_url(host: Host) -> str:
    return f"https://{host.address}:2380"


class Etcd:
    """One member on each host, with etcd's default timing. The members end with the lab."""

    def __init__(self, folder: Path, hosts: list[Host]) -> None:
        self.hosts = hosts
        self._folder = folder
        folder.mkdir()
        names = ",".join(f"IP:{host.address}" for host in hosts)
        run("sh", str(Path(__file__).with_name("etcd_certificates.sh")), str(folder), names)
        self._pids = {host.name: self._start(host) for host in hosts}

    def _start(self, host: Host) -> int:
        flags: dict[str, object] = {
            "name": host.name,
            "data-dir": self._folder / host.name,
            "listen-client-urls": _client_url(host),
            "advertise-client-urls": _client_url(host),
            "listen-peer-urls": _peer_url(host),
            "initial-advertise-peer-urls": _peer_url(host),
            "initial-cluster": ",".join(f"{each.name}={_peer_url(each)}" for each in self.hosts),
            "auto-compaction-retention": "5m",
            "logger": "zap",
            "log-level": "error",
        }
        for side in ("", "peer-"):
            flags |= {
                f"{side}client-cert-auth": "true",
                f"{side}trusted-ca-file": self._folder / "ca.pem",
                f"{side}cert-file": self._folder / "member.pem",
                f"{side}key-file": self._folder / "member.key",
            }
        arguments = (f"--{name}={value}" for name, value in flags.items())
        command = host.namespace.command("env", "-i", _program(), *arguments)
        return start_detached(command, self._folder / f"{host.name}.log")

    def store_config(self, first: Host) -> Json:
        """The `store` of a front end that asks the given member until it fails."""
        members = sorted(self.hosts, key=lambda host: host.name != first.name)
        files = {"ca": "ca.pem", "certificate": "client.pem", "key": "client.key"}
        paths = {key: str(self._folder / name) for key, name in files.items()}
        return {"etcd": {"endpoints": [_client_url(host) for host in members], **paths}}

    def _leads(self, host: Host) -> bool:
        files = {"--cacert": "ca.pem", "--cert": "client.pem", "--key": "client.key"}
        options = [word for flag, name in files.items() for word in (flag, str(self._folder / name))]
        url = f"{_client_url(host)}/v3/maintenance/status"
        reply = host.attempt("curl", "-sf", "--noproxy", "*", "-m", "2", *options, "-d", "{}", url).stdout
        status = json.loads(reply) if reply else None
        return bool(status and status.get("leader") == status["header"]["member_id"])

    def leader(self) -> Host:
        """Waits until there is one."""
        found: list[Host] = []

        def look() -> bool:
            found.extend(filter(self._leads, self.hosts))
            return bool(found)

        wait_until("etcd to elect a leader", look, 30, 0.2)
        return found[0]

    def kill(self, host: Host) -> None:
        end_processes([self._pids.pop(host.name)])
