"""A lab's folder and its lab.json, which separate commands share."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lab.namespace import Namespace
from lab.system import LabError

Json = dict[str, Any]


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.file = self.folder / "lab.json"
        # Names come from the path alone, so that cleaning up needs no file.
        digest = hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:10]
        self.prefix = f"spindrift-{digest}-"
        # The folder's own path may be too long for a Unix socket.
        self.sockets = Path(f"/run/spindrift-lab-{digest}")

    def namespace(self, label: str) -> Namespace:
        return Namespace(self.prefix + label)

    def read(self) -> Json:
        try:
            content: Json = json.loads(self.file.read_text())
        except FileNotFoundError:
            raise LabError(f"no lab is up in {self.folder}. Start one with ./dev lab up.") from None
        return content

    def write(self, content: Json) -> None:
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps(content, indent=2) + "\n")
        draft.replace(self.file)

    @contextmanager
    def editing(self) -> Iterator[Json]:
        lock = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            content = self.read()
            yield content
            self.write(content)
        finally:
            os.close(lock)
