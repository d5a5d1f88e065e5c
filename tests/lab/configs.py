"""The files in a host's folder."""

import json
import shlex
from pathlib import Path

import yaml

from lab.host import Host
from lab.options import Options
from lab.state import Json

SERVICE = "www.freespeech.anon"
SERVICE_PORTS = (22, 80, 5201, 7000)
RELAY_PORT = 7337
CLIENT_PROXY = ("127.0.0.1", 7338)


def _write_yaml(path: Path, content: Json) -> None:
    path.write_text(yaml.safe_dump(content, sort_keys=False, width=1_000_000))


def _relay_addresses(host: Host) -> list[str]:
    return [f"{host.address}:{RELAY_PORT}", f"[{host.address6}]:{RELAY_PORT}"]


def _network_file(host: Host) -> Path:
    return host.folder.parent / "network.yaml"


def public_key(host: Host) -> str:
    return host.run("spindrift-relay", "--config", str(host.config), "--print-key").strip()


def write_network(*authorities: Host) -> None:
    entries = [{"key": public_key(host), "addresses": _relay_addresses(host)} for host in authorities]
    _write_yaml(_network_file(authorities[0]), {"version": 1, "name": "lab", "authorities": entries})


def write_invitation(host: Host) -> None:
    shown = json.loads(host.run("spindrift", "network", "show", "--json", str(_network_file(host))))
    (host.folder.parent / "invitation").write_text(shown["invitation"] + "\n")


def write_config(host: Host, options: Options, web: Host) -> None:
    if host.role == "web":
        _write_resolver_config(host)
        return
    config: Json = {
        "network": str(_network_file(host)),
        "state_dir": str(host.state_dir),
        "control_socket": str(host.control_socket),
    }
    if host.name in options.unjoined:
        del config["network"]
    if host.role == "client":
        config |= _client_settings(host, options)
    else:
        config["addresses"] = _relay_addresses(host)
    if host.role == "directory":
        config["directory"] = True
    if host.role == "exit":
        config["exit"] = _exit_settings(host, web)
    if host.role in ("relay", "exit") and options.relay_rate_mbit:
        rate = options.relay_rate_mbit
        config["bandwidth"] = int(rate) if rate == int(rate) else rate
    _write_yaml(host.config, config)


def _client_settings(host: Host, options: Options) -> Json:
    settings: Json = {"profile": options.profile}
    if host.name == "bob":
        settings["services"] = [{"name": SERVICE, "ports": list(SERVICE_PORTS), "ping": True}]
        if options.profile == "fast":
            settings["profile"] = "balanced"
    return settings


def _exit_settings(host: Host, web: Host) -> Json:
    # The lab's addresses are private ones, which an exit refuses unless told otherwise.
    allowed = [f"{web.address}/32", f"{web.address6}/128"]
    return {"name": host.name, "mode": "network", "allow": allowed, "resolvers": [web.address]}


def _write_resolver_config(web: Host) -> None:
    lines = ["no-resolv", "no-hosts", "pid-file=", "user=root", "log-queries", "log-facility=-"]
    # Every other name does not exist, and web.example has no other kind of record.
    lines += [f"host-record=web.example,{web.address},{web.address6}", "local=/#/"]
    web.config.write_text("\n".join(lines) + "\n")


def write_entrance(host: Host, resolver: str, programs: Path) -> None:
    """Writes the script `enter`, so that running a command on a host needs no Python."""
    (host.folder / "resolv.conf").write_text(f"nameserver {resolver}\n")
    (host.folder / "nsswitch.conf").write_text(
        "".join(f"{table}: files\n" for table in ("passwd", "group", "shadow", "protocols", "services"))
        + "hosts: files dns\n"
    )
    command = host.namespace.command("/bin/sh", str(Path(__file__).with_name("enter.sh")), str(host.folder))
    (host.folder / "enter").write_text(
        f'export PATH={shlex.quote(str(programs))}:"$PATH":/usr/sbin:/sbin\n'
        f"export SPINDRIFT_SOCKET={shlex.quote(str(host.control_socket))}\n"
        f'exec {shlex.join(command)} "$@"\n'
    )
