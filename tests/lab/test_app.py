"""The desktop app on an X display, as an unprivileged operator of a real daemon."""

import grp
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from gui.app import DRIVER, at_home, driving
from gui.display import shows_window, virtual_display
from lab import SERVICE
from lab.servers import serve_page
from lab.system import program, programs_folder, wait_until

NOBODY = 65534


def join(app, lab):
    app.sees("Welcome to Spindrift")
    invitation = (lab.folder / "invitation").read_text()
    app.click("Invitation")
    app.send("paste", invitation[:-20])
    app.sees("cut short")
    app.send("paste", invitation[-20:])
    app.sees("the network “lab”")
    app.click("Connect")
    app.sees("Connected for .anon only", "NOT hidden", timeout=90)
    assert lab["alice"].status()["verified"]
    assert lab["alice"].run("curl", "-fsS", f"http://{SERVICE}") == "bob"
    app.press("Ctrl+2")
    app.sees(f"With {SERVICE}", "Working branches")


def publish(app, lab):
    app.click("Services")
    app.click("Publish a service…")
    app.fill("Name", "alice.example")
    app.press("Tab")
    app.send("type", "8080")
    app.press("Return")
    app.sees("End the name with .anon")
    app.fill("Name", "alice.anon")
    app.press("Return")
    app.sees("alice.anon", "Published", timeout=90)
    assert lab["bob"].run("curl", "-fsS", "http://alice.anon") == "alice"


def publish_again(app, lab):
    app.click("Remove alice.anon")
    app.click("Remove")
    app.sees("Nothing is published")
    app.click("Publish a service…")
    app.fill("Name", "alice.anon")
    app.fill("Port on this machine", "8080")
    app.press("Return")
    app.sees("perhaps in private")
    assert not lab["alice"].status()["services"]
    app.click("Open it")
    app.sees("alice.anon", "Published", timeout=90)


def set_exit(app, lab):
    app.click("Home")
    app.click("Change the exit")
    app.click("exit1")
    app.click("Use this exit")
    app.sees("Connected through an exit", "the exit exit1", timeout=90)
    assert lab["alice"].status()["protection"] == "exit"
    assert lab["alice"].run("curl", "-fsS", "http://web.example") == "web"


def lose_the_daemon(app, lab):
    lab["alice"].kill()
    app.sees("The daemon is not running", "The kill switch was up")
    lab["alice"].start()
    app.sees("Connected through an exit", timeout=90)


def switch_by_keyboard(app, lab):
    app.tab_to("Connection")
    app.press("Space")
    app.tab_to("Disconnect")
    app.press("Space")
    app.sees("hides nothing", "NOT hidden")
    assert lab["alice"].status()["state"] == "off"
    app.tab_to("Connection")
    app.press("Space")
    app.sees("Connected through an exit", timeout=90)


@pytest.mark.concurrent(seconds=25)
def test_from_an_invitation_to_an_exit(make_lab):
    lab = make_lab(relays=5, exits=1, unjoined=["alice"])
    alice = lab["alice"]
    with alice.edit_config() as config:
        config["operator_group"] = grp.getgrgid(NOBODY).gr_name
    alice.restart()
    with (
        tempfile.TemporaryDirectory() as home,
        virtual_display() as display,
        serve_page(alice, b"alice", 8080),
        serve_page(lab["bob"], b"bob"),
        serve_page(lab["web"], b"web"),
    ):
        # The build may be closed to other users.
        driver, real = (
            shutil.copy(program(programs_folder(), name), home) for name in (DRIVER, "spindrift-gui")
        )
        os.chown(home, NOBODY, NOBODY)
        user = [
            "setpriv",
            f"--reuid={NOBODY}",
            f"--regid={NOBODY}",
            "--clear-groups",
            *at_home(Path(home), display),
        ]
        with alice.spawn(*user, real, "--socket", str(alice.control_socket)):
            wait_until("a window titled Spindrift", lambda: shows_window(display, "Spindrift"))
        with driving(alice.command(*user, driver, str(alice.control_socket))) as app:
            for step in (join, publish, publish_again, set_exit, lose_the_daemon, switch_by_keyboard):
                step(app, lab)
