import tempfile
from pathlib import Path

import pytest

from gui.app import DRIVER, at_home, driving
from gui.fake_daemon import FakeDaemon
from lab.system import program, programs_folder


@pytest.fixture
def home():
    # Short enough for a socket's path.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def daemon(home):
    fake = FakeDaemon(home / "control.sock")
    yield fake
    fake.become({})


@pytest.fixture
def app(home, daemon):
    with driving([*at_home(home), program(programs_folder(), DRIVER), str(daemon.path)]) as driven:
        yield driven
