"""`./dev demo`: a hidden page and an ordinary one, fetched through a private network."""

import argparse
import grp
import os
import pwd
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from lab import SERVICE, Lab, Options
from lab.servers import serve_page
from lab.system import LabError, command_line, program, programs_folder

PAGE = b"Hello from bob. Neither of us knows where the other is.\n"
WEB_PAGE = b"Hello from the ordinary web. I see only the exit's address.\n"
COMMANDS = (
    ["curl", "-fsS", f"http://{SERVICE}"],
    ["spindrift", "paths"],
    ["spindrift", "exit", "set", "exit1"],
    ["curl", "-fsS", "http://web.example"],
)
APP_OPTIONS = Options(exits=2, delay_ms=(5, 30), loss_percent=0.1)
APP_GUIDE = """
The window is alice's. She fetches bob's page again and again, so Home and Paths have something to show. Try:
  Choosing an exit      then: {run} alice curl http://web.example
  Publishing port 8080  then: {run} bob curl http://YOUR-NAME.anon
  Killing her daemon    with: ./dev lab kill {folder} alice
  Starting it again     with: ./dev lab start {folder} alice
Your own machine's traffic is not affected. Quit the app, or press Ctrl+C, to remove the lab."""


def app_command(lab: Lab, user: pwd.struct_passwd, preferences: str) -> list[str]:
    """Runs the app as whoever ran sudo, and keeps what it saves out of their home."""
    command = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--init-groups", "env"]
    command += [f"HOME={user.pw_dir}", f"XDG_CONFIG_HOME={preferences}", f"XDG_RUNTIME_DIR={preferences}"]
    command += [program(programs_folder(), "spindrift-gui"), "--socket", str(lab["alice"].control_socket)]
    # A display that is reached over TCP, as through SSH, is out of a lab host's reach.
    return lab["alice"].command(*command) if os.environ["DISPLAY"].startswith(":") else command


def show_app() -> None:
    user = pwd.getpwuid(int(os.environ.get("SUDO_UID") or os.getuid()))
    print(f"Starting a directory, {Options.relays} relays, two exits, alice and bob...", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="spindrift-demo-") as folder,
        tempfile.TemporaryDirectory() as preferences,
        Lab.up(Path(folder), APP_OPTIONS) as lab,
        serve_page(lab["bob"], PAGE * 20_000),
        serve_page(lab["web"], WEB_PAGE),
        serve_page(lab["alice"], b"Hello from alice.\n", 8080),
    ):
        alice = lab["alice"]
        with alice.edit_config() as config:
            config["operator_group"] = grp.getgrgid(user.pw_gid).gr_name
        alice.restart()
        os.chown(preferences, user.pw_uid, user.pw_gid)
        Path(folder).chmod(0o755)
        print(APP_GUIDE.format(run=f"./dev lab exec {folder}", folder=folder), flush=True)
        with subprocess.Popen(app_command(lab, user, preferences)) as app:
            try:
                while app.poll() is None:
                    alice.attempt("curl", "-m5", f"http://{SERVICE}")
                    with suppress(subprocess.TimeoutExpired):
                        app.wait(0.2)
            finally:
                app.kill()
    if app.returncode:
        raise LabError(f"the app ended with status {app.returncode}. Check that DISPLAY is yours to use.")
    print("\nThe lab is removed.")


def show_commands() -> None:
    hosts = f"a directory, {Options.relays} relays, an exit, alice and bob"
    print(f"Starting {hosts} in network namespaces...", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="spindrift-demo-") as folder,
        Lab.up(Path(folder), Options(exits=1)) as lab,
        serve_page(lab["bob"], PAGE),
        serve_page(lab["web"], WEB_PAGE),
    ):
        for command in COMMANDS:
            print(f"\nalice$ {' '.join(command)}\n{lab['alice'].run(*command)}", end="", flush=True)
    print("\nThe lab is removed. To keep one and explore it: ./dev lab up /tmp/lab")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo")
    parser.add_argument("--gui", action="store_true", help="open the desktop app on the lab")
    show_app() if parser.parse_args().gui else show_commands()


if __name__ == "__main__":
    with command_line():
        main()
