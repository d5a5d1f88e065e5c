"""What the app asks of the daemon and writes to disk, when it is used well and badly."""

import json
import subprocess
from contextlib import suppress

import pytest

from gui.app import at_home
from gui.fake_daemon import Refusal
from gui.states import KEY_NAME, STATES, service
from lab.system import LabError, program, programs_folder, wait_until


def enter(app, daemon, state, *clicks):
    daemon.become(STATES[state])
    app.refresh(daemon)
    for name in clicks:
        app.click(name)


def expect(daemon, command, *arguments):
    wait_until(f"{command} {arguments}", lambda: len(daemon.asked(command)) >= len(arguments), 30, 0.01)
    assert daemon.asked(command) == list(arguments)


def test_joining_explains_a_bad_invitation_and_reads_a_file(app, daemon, home):
    enter(app, daemon, "unjoined")
    daemon.answers["join"] = Refusal("this is an invitation that was cut short")
    app.fill("Invitation", "spindrift-invitation-1-abc")
    app.sees("This is an invitation that was cut short.", "spindrift-invitation-1-abc")
    (home / "network.yaml").write_bytes(b"\xef\xbb\xbfname: seaside\r\nauthorities: []\r\n")
    enter(app, daemon, "unjoined", "Open a network file…")
    app.choose_file(home / "network.yaml")
    app.sees("the network “seaside”")
    assert all(each["check_only"] for each in daemon.asked("join"))
    daemon.requests.clear()
    app.click("Connect")
    expect(daemon, "join", {"invitation": "name: seaside\nauthorities: []\n", "check_only": False})


def test_nothing_exposes_traffic_without_a_warning(app, daemon):
    enter(app, daemon, "exit", "Connection")
    app.sees("stop hiding?")
    app.press("Return")  # Cancel has the focus.
    app.click("Settings")
    app.click("Exit for all programs")
    app.sees("Let ordinary traffic out?")
    app.press("Esc")
    app.click("Local network")
    expect(daemon, "set", {"key": "lan", "value": "true"})
    assert daemon.asked("down") == []
    # The daemon has not said that it is so.
    assert app.look()["controls"]["Local network"] is False
    enter(app, daemon, "lockdown")
    app.wait("lockdown", lambda view: view["controls"]["Lockdown"])
    app.click("Lockdown")
    app.click("Let it out")
    expect(daemon, "set", {"key": "lan", "value": "true"}, {"key": "lockdown", "value": "false"})
    enter(app, daemon, "exit", "Home")
    app.sees("Connected through an exit")
    app.click("Connection")
    app.click("Disconnect")
    expect(daemon, "down", {})


def test_enter_in_the_search_picks_an_exit_and_applies_nothing(app, daemon):
    enter(app, daemon, "hostile", "Change the exit")
    app.sees("Search to find the others")
    # The chosen exit is not among those listed.
    assert "Use this exit" not in app.look()["controls"]
    app.fill("Search the exits", "xae 57")
    app.press("Return")
    assert app.look()["focus"].endswith(" 57")
    assert "Use this exit" in app.look()["controls"]
    assert daemon.asked("exit_set") == []


def test_services(app, daemon, home):
    enter(app, daemon, "services", "Services", "Copy the address of www.lighthouse.anon")
    assert app.send("clipboard") == "www.lighthouse.anon"
    app.click("Copy the address of news.anon")
    assert app.send("clipboard") == KEY_NAME

    app.click("Back up laptop.anon")
    app.choose_file(home / "key")
    app.sees("Keep it secret")
    assert (home / "key").read_text() == "spindrift-backup-1-secret\n"
    assert (home / "key").stat().st_mode & 0o777 == 0o600
    app.click("Restore a backup…")
    app.choose_file(home / "key")
    expect(daemon, "service_restore", {"backup": "spindrift-backup-1-secret\n"})

    daemon.answers["service_allow"] = Refusal("this is not a client key")
    daemon.answers["service_deny"] = {"service": service("laptop.anon", private=True)}
    app.click("Visitors of laptop.anon")
    app.fill("Visitor", "cat")
    app.fill("Their key", "oops")
    app.press("Return")
    app.sees("This is not a client key.", "oops")
    app.click("Shut out ben")
    app.sees("Nobody may visit")
    expect(daemon, "service_allow", {"service": "laptop.anon", "label": "cat", "key": "oops"})
    expect(daemon, "service_deny", {"service": "laptop.anon", "label": "ben"})


def test_relay_settings_and_report(app, daemon, home):
    enter(app, daemon, "anon_only", "Relay")
    app.fill("Bandwidth cap, in Mbit/s", "fast")
    app.click("Volunteer as a relay")
    app.sees("Give a number from 0.1")
    app.fill("Bandwidth cap, in Mbit/s", "2.5")
    app.click("Volunteer as a relay")
    expect(daemon, "relay_switch", {"on": True, "bandwidth": 2.5, "quota": 0})

    daemon.answers["set"] = Refusal("bypass: x is not an address")
    app.press("Ctrl+5")
    app.fill("Bypass list", "x")
    app.press("Return")
    app.sees("is not an address.")
    entry = home / ".config/autostart/spindrift.desktop"
    app.click("Start at login")
    assert f'"--tray" "--socket" "{daemon.path}"\n' in entry.read_text()
    app.click("Start at login")
    assert not entry.exists()

    app.click("Diagnostics")
    app.click("Make a report…")
    app.click("Save…")
    app.choose_file(home / "report.json")
    app.sees("Nothing was sent")
    report = (home / "report.json").read_text()
    assert json.loads(report)["status"]["state"] == "connected"
    assert "seaside" not in report


def test_the_paths_are_read_by_keyboard(app, daemon):
    enter(app, daemon, "anon_only", "Paths")
    app.tab_to("Which paths")
    app.press("Down")
    app.sees("To the exit harbour")
    app.tab_to("Picture of the paths")
    app.press("Right", "Down")
    app.sees("198.51.100.21:7337 carries 51% of the cells")


def test_a_daemon_that_hangs_holds_up_neither_the_window_nor_quitting(app, daemon):
    enter(app, daemon, "anon_only")
    app.sees("Connected for .anon only")
    daemon.answers |= {"status": None, "new_identity": None}
    app.click("New identity")
    app.sees("The daemon does not answer", "Assume NOT hidden")
    app.press("Ctrl+Q")
    app.sees("goes on without this window")
    with suppress(LabError):
        app.click("Quit")
    # The request for a new identity has most of its 30 s to go.
    assert app.process.wait(20) == 0


@pytest.mark.parametrize(
    ("options", "code", "text"), [(["--help"], 0, "--socket"), (["-x"], 2, "--help"), ([], 1, "no display")]
)
def test_the_command_line_needs_no_display(home, options, code, text):
    command = [*at_home(home), "QT_QPA_PLATFORM=", program(programs_folder(), "spindrift-gui"), *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == code
    assert text in done.stdout + done.stderr
