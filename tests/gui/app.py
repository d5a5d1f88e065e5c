"""The app under a test's hands: clicks and keys go in, and what is on the screen comes out."""

import json
import select
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gui.fake_daemon import FakeDaemon
from lab.state import Json
from lab.system import LabError, wait_until

DRIVER = "spindrift-gui-driver"


def at_home(home: Path, display: str | None = None) -> list[str]:
    """An `env` command that keeps the app from the real desktop's files, display and session bus."""
    screen = f"DISPLAY={display}" if display else "QT_QPA_PLATFORM=offscreen"
    bus = "DBUS_SESSION_BUS_ADDRESS=disabled:"
    return ["env", "-i", f"HOME={home}", f"XDG_RUNTIME_DIR={home}", "LANG=C.UTF-8", bus, screen]


class App:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def send(self, verb: str, argument: str = "") -> Any:
        orders, answers = self.process.stdin, self.process.stdout
        assert orders
        assert answers
        print(json.dumps([verb, argument]), file=orders, flush=True)
        if not select.select([answers], [], [], 60)[0]:
            raise LabError(f"the window has blocked at {verb} {argument}")
        if not (line := answers.readline()):
            raise LabError(f"the app has ended with status {self.process.wait()}")
        return json.loads(line)[0]

    def look(self) -> Json:
        """The front window's `title`, `texts`, enabled `controls` with their values, and `focus`."""
        view: Json = self.send("look")
        return view

    def wait(self, what: str, ready: Callable[[Json], object], timeout: float = 30) -> None:
        try:
            wait_until(what, lambda: (view := self.look())["active"] and ready(view), timeout, 0.02)
        except LabError as error:
            raise LabError(f"{error}. The window shows {self.look()}") from None

    def sees(self, *texts: str, timeout: float = 30) -> None:
        """Waits until each is part of a label or of an editor's text."""

        def shows(view: Json) -> bool:
            shown = [*view["texts"], *map(str, view["controls"].values())]
            return all(any(text in each for each in shown) for text in texts)

        self.wait(f"the window to show {texts}", shows, timeout)

    def click(self, name: str) -> None:
        self.wait(f"a control named {name}", lambda _: self.send("click", name))

    def press(self, *keys: str) -> None:
        self.wait("the window to be active", lambda _: True)
        for each in keys:
            self.send("press", each)

    def refresh(self, daemon: FakeDaemon) -> None:
        """Returns once the window has taken in the daemon's present status."""
        # It asks for one status at a time, and the first of these may be from before a change.
        wanted = len(daemon.asked("status")) + (3 if daemon.answers else 0)
        self.wait("a status", lambda _: self.send("press", "F5") and len(daemon.asked("status")) >= wanted)

    def fill(self, name: str, text: str) -> None:
        self.click(name)
        self.press("Ctrl+A", "Del")
        self.send("type", text)

    def tab_to(self, name: str) -> None:
        self.wait(f"Tab to reach {name}", lambda view: view["focus"] == name or not self.send("press", "Tab"))

    def choose_file(self, path: Path) -> None:
        self.wait("a file dialog", lambda view: "File &name:" in view["texts"])
        self.press("Ctrl+A")
        self.send("paste", str(path))
        self.press("Return")


@contextmanager
def driving(command: Sequence[str]) -> Iterator[App]:
    """The command starts the driver."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield App(process)
        finally:
            process.kill()
