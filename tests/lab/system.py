"""Commands, processes and waiting."""

import os
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class LabError(Exception):
    """A failure whose text is meant for the person who runs the lab."""


def programs_folder() -> Path:
    return Path(os.environ.get("SPINDRIFT_BIN") or ROOT / "build/bin").resolve()


def program(folder: Path, name: str) -> str:
    if not os.access(folder / name, os.X_OK):
        raise LabError(f"{folder / name} is missing. Run ./dev build, or correct SPINDRIFT_BIN.")
    return str(folder / name)


def run(*command: str, stdin: str = "", timeout: float = 60) -> str:
    """Returns the output of a command that must succeed."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=timeout, check=False)
    if done.returncode:
        output = (done.stdout + done.stderr).strip()[-2000:]
        raise LabError(f"`{shlex.join(command)}` failed with status {done.returncode}: {output}")
    return done.stdout


def start_detached(command: Sequence[str], log: Path) -> int:
    """Starts a process that outlives this one and keeps none of its files, and returns its id."""
    with log.open("ab") as output:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd="/", start_new_session=True
        ).pid


def end_processes(pids: Iterable[int], how: signal.Signals = signal.SIGKILL) -> None:
    """Signals the processes, and waits until they have released their sockets and devices."""
    handles = {}
    try:
        for pid in pids:
            with suppress(ProcessLookupError):
                handles[pid] = os.pidfd_open(pid)
                signal.pidfd_send_signal(handles[pid], how)
        for pid, handle in handles.items():
            exited = select.poll()
            exited.register(handle, select.POLLIN)
            if not exited.poll(20_000):
                raise LabError(f"process {pid} is still running 20 s after {how.name}")
    finally:
        for handle in handles.values():
            os.close(handle)


def wait_until(what: str, ready: Callable[[], object], timeout: float = 60, interval: float = 0.05) -> None:
    deadline = time.monotonic() + timeout
    while not ready():
        if time.monotonic() > deadline:
            raise LabError(f"waited {timeout:g} s in vain for {what}")
        time.sleep(interval)


def tail(log: Path, lines: int = 8) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:]) if log.exists() else ""


@contextmanager
def command_line() -> Iterator[None]:
    """Turns signals into exceptions, so that cleanup runs, and a LabError into a message."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except LabError as error:
        raise SystemExit("\n".join([*getattr(error, "__notes__", []), f"lab: {error}"])) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
