"""A host with a Debian root of its own, in which real programs manage resolv.conf."""

import shlex
from pathlib import Path

from lab.host import Host
from lab.lab import Lab
from lab.system import ROOT, end_processes, programs_folder, run, start_detached, wait_until

_ROOTS = ROOT / "build-root"
_HERE = Path(__file__).parent


class Machine:
    """Moves a host's commands and its daemon into that root, until the lab goes down."""

    def __init__(self, lab: Lab, host: Host, *layers: str) -> None:
        run("sh", str(_HERE / "make_root.sh"), str(_ROOTS), timeout=900)
        self.host = host
        self._resolved: int | None = None
        self._log = host.folder / "machine.log"
        stack = ":".join(str(_ROOTS / layer) for layer in (*layers, "base"))
        shared = map(str, (lab.folder, lab.sockets, programs_folder()))
        script = host.namespace.command(
            "sh", str(_HERE / "machine.sh"), str(host.folder / "root"), stack, *shared
        )
        holder = start_detached(script, self._log)
        wait_until(
            f"a root; see {self._log}", lambda: Path(f"/proc/{holder}/comm").read_text() == "sleep\n", 30
        )
        settings = {
            "PATH": f"{programs_folder()}:/usr/sbin:/usr/bin",
            "LD_LIBRARY_PATH": "/usr/local/lib",
            "SPINDRIFT_SOCKET": host.control_socket,
        }
        command = ["nsenter", f"--target={holder}", "--mount", "--net", "--root", "--wd", "env", "-i"]
        command += [f"{name}={value}" for name, value in settings.items()]
        (host.folder / "enter").write_text(f'exec {shlex.join(command)} "$@"\n')

    def shell(self, script: str) -> str:
        return self.host.run("sh", "-ec", script)

    def resolv_conf(self) -> str:
        """All that must be restored."""
        return self.shell("stat -c '%F %a %u %g %N' /etc/resolv.conf; cat /etc/resolv.conf; ls -A /etc")

    def start_bus(self) -> None:
        self.shell(
            "systemd-sysusers; dbus-uuidgen > /etc/machine-id; mkdir -p /run/dbus; dbus-daemon --system"
        )

    def start_resolved(self) -> None:
        self.shell("install -d -o systemd-resolve -g systemd-resolve /run/systemd/resolve")
        self._resolved = start_detached(self.host.command("/usr/lib/systemd/systemd-resolved"), self._log)
        wait_until("resolved to answer", lambda: self.host.attempt("resolvectl", "dns").returncode == 0)

    def kill_resolved(self) -> None:
        end_processes([self._resolved] if self._resolved else [])
        self._resolved = None
