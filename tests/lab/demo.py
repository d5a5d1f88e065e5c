"""`./dev demo`: a hidden page and an ordinary one, fetched through a private network."""

import tempfile
from pathlib import Path

from lab import SERVICE, Lab, Options
from lab.servers import serve_page
from lab.system import command_line

PAGE = b"Hello from bob. Neither of us knows where the other is.\n"
WEB_PAGE = b"Hello from the ordinary web. I see only the exit's address.\n"
COMMANDS = (
    ["curl", "-fsS", f"http://{SERVICE}"],
    ["spindrift", "paths"],
    ["spindrift", "exit", "set", "exit1"],
    ["curl", "-fsS", "http://web.example"],
)


def main() -> None:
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


if __name__ == "__main__":
    with command_line():
        main()
