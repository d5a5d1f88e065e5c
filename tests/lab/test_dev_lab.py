"""The forms of `./dev lab` on which scripts rely."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from lab import Lab
from lab.system import ROOT, programs_folder


def command(*arguments):
    return [str(ROOT / "dev"), "lab", *map(str, arguments)]


def dev_lab(*arguments, programs=None, **options):
    environment = os.environ | {"SPINDRIFT_BIN": str(programs or programs_folder())}
    return subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        env=environment,
        timeout=120,
        check=False,
        **options,
    )


def running(pid):
    return Path(f"/proc/{pid}/ns/net").exists()


@pytest.fixture
def folder(tmp_path):
    """An awkward path: long, and with characters that mean something to a shell."""
    path = tmp_path / ("a lab's $folder " + "x" * 120)
    yield path
    Lab(path).down()


@pytest.fixture
def lab(folder):
    done = dev_lab("up", folder, "--relays", 1, "--no-daemons", "--delay", "1-2")
    assert done.returncode == 0, done.stderr
    return Lab(folder)


def test_exec_passes_input_status_and_signals(lab):
    done = dev_lab("exec", lab.folder, "bob", "sh", "-c", "cat; pwd; exit 7", input="a  b\n", cwd="/usr")
    assert (done.returncode, done.stdout) == (7, "a  b\n/usr\n")
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    with subprocess.Popen(
        command("exec", lab.folder, "bob", "sh", "-c", script), stdout=subprocess.PIPE
    ) as shell:
        assert shell.stdout.readline() == b"ready\n"
        shell.send_signal(signal.SIGTERM)
    assert shell.returncode == 9


def test_a_host_has_its_own_resolver_and_the_machine_keeps_its_own(lab):
    assert lab["alice"].resolve("web.example") == lab["web"].address
    assert lab["alice"].resolve("web.example", socket.AF_INET6) == lab["web"].address6
    assert f"web.example from {lab['alice'].address}" in lab["web"].log.read_text()
    assert not os.path.samefile("/etc/resolv.conf", lab["alice"].folder / "resolv.conf")
    with socket.socket(socket.AF_UNIX) as control:
        control.bind(str(lab["alice"].control_socket))
    assert lab["alice"].run("sh", "-c", 'test -S "$SPINDRIFT_SOCKET" && echo yes') == "yes\n"


def test_kill_and_start_update_the_pid(lab):
    def recorded():
        return json.loads((lab.folder / "lab.json").read_text())["hosts"]["web"]["pid"]

    first = recorded()
    assert "already running" in dev_lab("start", lab.folder, "web").stderr
    assert dev_lab("kill", lab.folder, "web").returncode == 0
    assert recorded() is None
    assert not running(first)
    assert dev_lab("start", lab.folder, "web").returncode == 0
    assert recorded() != first
    assert running(recorded())


def test_down_removes_everything_and_can_be_repeated(lab):
    stray = int(lab["bob"].run("sh", "-c", "setsid sleep 600 >/dev/null 2>&1 & echo $!"))
    pids = [stray, lab["web"].pid, lab.wire_pid]
    assert "already up" in dev_lab("up", lab.folder).stderr
    assert all(map(running, pids))
    for _ in range(2):
        assert dev_lab("down", lab.folder).returncode == 0
    assert not any(map(running, pids))
    assert not lab.namespaces()
    assert not lab.sockets.exists()
    assert "no lab" in dev_lab("exec", lab.folder, "bob", "true").stderr


def test_a_failed_up_shows_the_log_and_leaves_nothing(folder, tmp_path):
    relay = tmp_path / "spindrift-relay"
    relay.write_text(
        '#!/bin/sh\n[ "$3" != --print-key ] || exec echo key\n'
        f"sleep 600 &\necho $! >'{tmp_path}/child'\necho 'the relay is broken' >&2\nexit 1\n"
    )
    relay.chmod(0o755)
    command = tmp_path / "spindrift"
    command.write_text("""#!/bin/sh\necho '{"invitation": "none"}'\n""")
    command.chmod(0o755)
    done = dev_lab("up", folder, "--relays", 1, programs=tmp_path)
    assert done.returncode == 1
    assert "the relay is broken" in done.stderr
    assert not Lab(folder).namespaces()
    assert not running(int((tmp_path / "child").read_text()))
    assert dev_lab("down", folder).returncode == 0


@pytest.mark.parametrize(
    "option",
    [
        ("--relays", 0),
        ("--exits", -1),
        ("--delay", "40-5"),
        ("--delay", "slow"),
        ("--loss", 101),
        ("--nat", "carol"),
    ],
)
def test_a_bad_option_is_named(folder, option):
    done = dev_lab("up", folder, *option)
    assert done.returncode != 0
    assert option[0] in done.stderr.splitlines()[-1]
    assert not folder.exists()
