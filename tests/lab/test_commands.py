"""The command line, used as people would.

alice runs as root. carol is nobody, with no interface and all her files in a folder of her own.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from lab import SERVICE, Lab, Options, wait_until
from lab.servers import serve_page
from lab.system import program, programs_folder

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
# A device that anyone may open, in the host's own mount namespace, whatever the mode of the machine's.
OPEN_TUN = ("sh", "-ec", 'mount -t tmpfs none /dev/net; mknod -m 666 /dev/net/tun c 10 200; exec "$@"', "-")
CURL = "curl -fsS -m 30"
TIMED_OUT, PROBLEMS, NOT_ENCLOSED = 5, 6, 125


class User:
    def __init__(self, host, *prefix):
        self.host, self.prefix, self.socket = host, prefix, str(host.control_socket)

    def attempt(self, *words):
        return self.host.attempt(*self.prefix, "spindrift", *words, timeout=120)

    def says(self, *words, code=0):
        """All that a command prints, which must end with this code."""
        done = self.attempt(*words)
        assert done.returncode == code, done.stdout + done.stderr
        assert "\x1b" not in done.stdout + done.stderr
        return done.stdout + done.stderr

    def json(self, *words):
        return json.loads(self.attempt(*words, "--json").stdout)

    def problems(self):
        return {check["id"] for check in self.json("doctor")["checks"] if check["verdict"] == "problem"}

    @contextmanager
    def following(self, *words):
        """Yields a command that goes on running. It is stopped if a test waits too long for its output."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        limit = ("timeout", "--foreground", "90")
        with self.host.spawn(*self.prefix, *limit, "spindrift", *words, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()
                process.wait()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with (
        Lab.up(tmp_path_factory.mktemp("lab"), Options(relays=4, exits=1)) as made,
        serve_page(made["web"], b"web\n"),
        serve_page(made["bob"], b"bob\n"),
    ):
        yield made


@pytest.fixture(scope="module")
def alice(lab):
    return User(lab["alice"], "env", "SSH_CONNECTION=")


@pytest.fixture(scope="module")
def carol(lab):
    host = lab.add_client("carol", start=False)
    (host.folder / "resolv.conf").write_text(f"nameserver {lab['web'].address}\n")
    with tempfile.TemporaryDirectory() as home:
        # The build and the lab's folder may be closed to other users.
        for file in (program(programs_folder(), name) for name in ("spindrift", "spindriftd")):
            shutil.copy(file, home)
        network = shutil.copy(lab.folder / "network.yaml", home)
        os.chown(home, 65534, 65534)
        as_carol = (*OPEN_TUN, *NOBODY, "env", "-C", home, "-i", f"PATH={home}:/usr/bin:/bin")
        root = Path(home) / ".spindrift"
        assert "--root ~/.spindrift" in User(host, *as_carol).says("join", str(network), code=1)
        advice = User(host, *as_carol).says("join", str(network), "--proxy-only", "--root", str(root))
        start, export = (
            line.split() for line in advice.splitlines() if line.startswith("  ") and home in line
        )
        user = User(host, *as_carol, export[1])
        user.socket = str(root / "run/spindrift/control.sock")
        with host.spawn(*as_carol, *start, stderr=subprocess.DEVNULL):
            user.says("status", "--wait")
            yield user


@pytest.fixture(params=["alice", "carol"])
def user(request):
    return request.getfixturevalue(request.param)


def test_lists_and_settings(alice):
    assert "exit1" in alice.says("exit", "list")
    assert [each["exit"] for each in alice.json("relays")["relays"]].count(True) == 1
    assert "ordinary traffic is NOT hidden" in alice.says("status")
    alice.says("set", "log-level", "warning")
    assert alice.json("get")["settings"]["log_level"] == {"value": "warning", "source": "set"}
    alice.says("set", "log_level", "default")
    assert alice.says("get", "log_level") == "info\n"
    assert "lockdown" in alice.says("get", "lockdwon", code=1)
    assert "exit list" in alice.says("exit", "set", "nowhere", code=1)
    assert "guards" in alice.says("new-identity")
    assert "wait" in alice.says("new-identity", code=1).lower()


def test_an_exit_relay_shows_its_role_and_its_log(lab):
    owner = User(lab["exit1"])
    assert "exit1, network level" in owner.says("status")
    assert "is starting" in owner.says("logs")
    assert not owner.problems()
    assert "is a relay's" in owner.says("config", "check", str(owner.host.config))


def test_doctor_and_report(lab, alice):
    assert "No problem" in alice.says("doctor")
    assert "client.key is whole" in alice.says("config", "check", str(alice.host.config))
    shown = alice.says("status") + alice.says("logs")
    report = alice.says("report")
    for secret in (lab["web"].address, alice.host.status()["guards"][0]["relay"], "127.0.83.1"):
        assert secret in shown
        assert secret not in report
    assert alice.json("report")["log"]
    elsewhere = 'mount --bind "$0" /etc/resolv.conf; exec "$@"'
    misled = User(alice.host, "sh", "-ec", elsewhere, str(lab["web"].folder / "nsswitch.conf"))
    assert "/etc/resolv.conf" in misled.says("doctor", code=PROBLEMS)


def test_an_ssh_session_is_not_cut_unasked(lab, alice):
    peer = lab["web"].address
    session = f"SSH_CONNECTION={peer} 40000 {alice.host.address} 22"
    remote = User(alice.host, "env", session)
    # As under sudo, only a parent has the variable.
    under_sudo = User(alice.host, "env", session, "sh", "-c", 'env -u SSH_CONNECTION "$@"; exit $?', "-")
    assert f"set bypass {peer}/32" in remote.says("exit", "set", "auto", code=1)
    assert "--accept-risk=lose-ssh" in under_sudo.says("set", "lockdown", "true", code=1)
    assert not alice.host.status()["kill_switch"]
    remote.says("set", "bypass", f"{peer}/32")
    remote.says("exit", "set", "auto", "--no-wait")
    remote.says("set", "bypass", "none", code=1)
    remote.says("set", "bypass", "default", "--accept-risk=lose-ssh")
    remote.says("exit", "set", "off")


def test_run_leaks_nothing(lab, user):
    web = lab["web"]
    script = (
        f"{CURL} http://web.example; {CURL} -6 http://web.example; dig +short +tcp web.example;"
        f"dig +short @{web.address} web.example"
    )
    expected = f"web\nweb\n{web.address}\n{web.address}\n"

    def seen_by_web(*enclosure):
        with lab.capture("web") as capture:
            assert user.host.run(*user.prefix, *enclosure, "sh", "-ec", script) == expected
        return {packet.source for packet in capture.packets if packet.protocol in ("tcp", "udp")}

    own = {user.host.address, user.host.address6}
    assert own <= seen_by_web()
    assert not own & seen_by_web("env", "http_proxy=127.0.0.1:9", "spindrift", "run", "--exit", "exit1", "--")


def test_run_with_no_exit_reaches_only_anon(lab, user):
    script = (
        f"{CURL} http://{SERVICE}; ping -qc1 -W30 {SERVICE} >/dev/null && echo pinged;"
        f"getent hosts web.example || echo no name; {CURL} http://{lab['web'].address}; echo $?"
    )
    with lab.capture("web") as capture:
        done = user.attempt("run", "--", "sh", "-c", script)
    assert done.stdout == "bob\npinged\nno name\n7\n", done.stderr
    assert "only .anon" in done.stderr
    assert not [packet for packet in capture.packets if packet.protocol in ("tcp", "udp")]


def test_run_gives_no_privileges_and_hides_the_ways_out(user):
    ways_out = "/run/nscd/socket /run/dbus/system_bus_socket /run/systemd/resolve/io.systemd.Resolve"
    others = "/run/systemd/journal/socket /run/user/1/wayland-0"
    # These stand in a /run of the host's own, which keeps the lab's sockets.
    make = (
        'cd "$0"; mount -t tmpfs none /run; mkdir -p "$0"; mount --no-canonicalize --bind . "$0";'
        f'for file in {ways_out} {others}; do install -D /dev/null $file; done; exec "$@"'
    )
    desktop = User(user.host, "sh", "-ec", make, str(user.host.control_socket.parent), *user.prefix)
    script = (
        "find /run -name '*-lab-*' -prune -o -type f -print | sort;"
        "spindrift --socket $0 status >/dev/null 2>&1; echo $?; id -u;"
        "grep -E '^(CapEff|CapPrm|NoNewPrivs)' /proc/self/status"
    )
    outside = user.host.run(*desktop.prefix, "sh", "-c", script, user.socket).split()
    inside = desktop.says("run", "--exit", "off", "--", "sh", "-c", script, user.socket).split()
    assert outside[:6] == [*sorted(f"{ways_out} {others}".split()), "0"]
    assert inside[:4] == [*others.split(), "3", outside[6]]
    assert [int(value, 16) for value in inside[5::2]] == [0, 0, 1]


def test_run_under_sudo_returns_to_the_user(alice, carol):
    sudo = User(alice.host, "env", "SUDO_USER=nobody")
    assert sudo.says("run", "--exit", "off", "--", "id", "-un") == "nobody\n"
    assert sudo.says("run", "--exit", "off", "--user", "root", "--", "id", "-un") == "root\n"
    assert "only root" in carol.says("run", "--user", "root", "--", "true", code=NOT_ENCLOSED)
    assert "exit list" in alice.says("run", "--exit", "nowhere", "--", "true", code=NOT_ENCLOSED)
    assert "sudo" in carol.says("cleanup", code=4)


def test_run_passes_codes_and_signals_and_ends_its_sessions(alice):
    alice.says("run", "--", "sh", "-c", "exit 42", code=42)
    alice.says("run", "--", "sh", "-c", "kill -USR1 $$", code=-signal.SIGUSR1)
    alice.says("run", "--", "no-such-program", code=127)
    script = f'trap "exit 9" TERM; {CURL} http://{SERVICE}; read line'

    def personas():
        return {tree["persona"] for tree in alice.host.paths()["trees"]} - {0}

    with alice.following("run", "--exit", "off", "--", "sh", "-c", script) as running:
        assert running.stdout.readline() == "bob\n"
        assert personas()
        running.terminate()
        assert running.wait() == 9
    wait_until("its sessions to close", lambda: not personas())


def test_up_down_and_what_follows_them(lab, alice):
    script = f"echo ready; read line; {CURL} http://{lab['web'].address} 2>/dev/null; echo $?"
    with (
        alice.following("status", "--watch", "--json") as watch,
        alice.following("logs", "--follow") as log,
        alice.following("run", "--exit", "auto", "--", "sh", "-c", script) as enclosed,
    ):
        assert json.loads(watch.stdout.readline())["state"] == "connected"
        assert enclosed.stdout.readline() == "ready\n"
        assert "NOT hidden" in alice.says("down")
        assert any(json.loads(line)["state"] == "off" for line in watch.stdout)
        assert "no network" in enclosed.stdout.readline()
        assert enclosed.communicate("go\n")[0] == "7\n"
        assert "spindrift up" in alice.says("run", "--", "true", code=NOT_ENCLOSED)
        assert "Connected" in alice.says("up")
        written = alice.says("logs").splitlines(keepends=True)
        assert [log.stdout.readline() for _ in written] == written


def test_an_exit_a_timeout_a_crash_and_cleanup(lab, alice):
    web = lab["web"].address
    assert "exit1 works" in alice.says("exit", "set", "auto")
    assert "are hidden" in alice.says("status")
    assert not alice.problems()
    assert "spindrift down" in alice.says("cleanup", code=1)
    alice.says("exit", "set", "off")
    lab["exit1"].kill()
    said = alice.says("exit", "set", "exit1", "--timeout", "1", code=TIMED_OUT)
    assert "BLOCKED" in said
    assert "spindrift exit set off" in said
    alice.host.kill()
    assert "spindrift cleanup" in alice.says("status", code=3)
    assert alice.problems() == {"daemon", "kill_switch"}
    assert alice.host.attempt(*CURL.split(), f"http://{web}").returncode != 0
    broken = alice.host.folder / "etc/spindrift/client.yaml"
    broken.parent.mkdir(parents=True)
    broken.write_text("[")
    cleanup = ("cleanup", "--root", str(alice.host.folder))
    assert alice.json(*cleanup)["kill_switch_lifted"]
    assert "Lifted" not in alice.says(*cleanup)
    assert alice.host.run(*CURL.split(), f"http://{web}") == "web\n"
    assert "cleanup" not in alice.says("status", code=3)
