"""`./dev demo`: one page, fetched through a private network."""

import tempfile
from pathlib import Path

from lab import SERVICE, Lab, Options
from lab.servers import serve_page
from lab.system import command_line

PAGE = b"Hello from bob. Neither of us knows where the other is.\n"


def main() -> None:
    print(
        f"Starting a directory, {Options.relays} relays, alice and bob in network namespaces...", flush=True
    )
    with (
        tempfile.TemporaryDirectory(prefix="spindrift-demo-") as folder,
        Lab.up(Path(folder)) as lab,
        serve_page(lab["bob"], PAGE),
    ):
        for command in (["curl", "-fsS", f"http://{SERVICE}"], ["spindrift", "paths"]):
            print(f"\nalice$ {' '.join(command)}\n{lab['alice'].run(*command)}", end="", flush=True)
    print("\nThe lab is removed. To keep one and explore it: ./dev lab up /tmp/lab")


if __name__ == "__main__":
    with command_line():
        main()
