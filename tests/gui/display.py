"""An X display in memory."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from lab.system import LabError, run


@contextmanager
def virtual_display() -> Iterator[str]:
    """Yields its name. Its socket is a file, so the hosts of a lab can use it too."""
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1280x800x24"]
    with subprocess.Popen([*command, "-extension", "GLX"], stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (number := server.stdout and server.stdout.readline().strip()):
                raise LabError("Xvfb did not start")
            yield f":{number}"
        finally:
            server.terminate()


def shows_window(display: str, title: str) -> bool:
    try:
        return "IsViewable" in run("xwininfo", "-display", display, "-name", title)
    except LabError:
        return False
