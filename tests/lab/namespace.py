"""Named network namespaces."""

import ctypes
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.system import LabError, run

_FOLDER = Path("/run/netns")
_CLONE_NEWNET = 0x40000000
_LIBC = ctypes.CDLL(None, use_errno=True)


def _switch_to(descriptor: int) -> None:
    if _LIBC.setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")


@dataclass(frozen=True)
class Namespace:
    name: str

    @staticmethod
    def starting_with(prefix: str) -> list["Namespace"]:
        return [Namespace(path.name) for path in _FOLDER.glob(f"{prefix}*")]

    def create(self) -> None:
        run("ip", "netns", "add", self.name)
        # Without link-local addresses or duplicate detection, interfaces are silent and usable at once.
        self.sysctl({"ipv6/conf/default/addr_gen_mode": 1, "ipv6/conf/default/accept_dad": 0})
        self.ip("link set lo up")

    def delete(self) -> None:
        run("ip", "netns", "delete", self.name)

    def command(self, *command: str) -> list[str]:
        return ["ip", "netns", "exec", self.name, *command]

    def run(self, *command: str, stdin: str = "") -> str:
        return run(*self.command(*command), stdin=stdin)

    def ip(self, *lines: str) -> str:
        """Runs `ip` commands, such as "link set eth0 mtu 1280"."""
        return run("ip", "-n", self.name, "-batch", "-", stdin="\n".join(lines) + "\n")

    def sysctl(self, settings: dict[str, int]) -> None:
        """Sets values, named by their paths under /proc/sys/net."""
        with self.entered():
            for name, value in settings.items():
                Path("/proc/sys/net", name).write_text(str(value))

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets that this thread opens within the block belong to the namespace for good."""
        if not (_FOLDER / self.name).exists():
            raise LabError(f"the namespace {self.name} is gone: the lab is not up")
        with open("/proc/thread-self/ns/net") as home, (_FOLDER / self.name).open() as there:
            _switch_to(there.fileno())
            try:
                yield
            finally:
                _switch_to(home.fileno())

    def socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        with self.entered():
            return socket.socket(family, kind, protocol)

    def holds(self, pid: int) -> bool:
        """False for a process that has exited, even if nobody has reaped it."""
        try:
            return os.path.samefile(f"/proc/{pid}/ns/net", _FOLDER / self.name)
        except OSError:
            return False

    def pids(self) -> list[int]:
        everyone = (int(entry) for entry in os.listdir("/proc") if entry.isdigit())
        return [pid for pid in everyone if pid != os.getpid() and self.holds(pid)]
