import itertools
from contextlib import ExitStack

import pytest

from lab import Lab, Options


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """One default lab for a module. Tests that use it leave it as they found it."""
    with Lab.up(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def make_lab(tmp_path):
    """Starts labs from the fields of Options, and removes them after the test."""
    serial = itertools.count()
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            Lab.up(tmp_path / f"lab{next(serial)}", Options(**options))
        )


@pytest.fixture
def make_bare_lab(make_lab):
    """Starts small labs with hosts and links but no Spindrift."""
    return lambda **options: make_lab(**{"relays": 1, "daemons": False, **options})


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Shows the ends of the daemons' logs beside a failure."""
    report = (yield).get_result()
    if not report.failed:
        return
    for value in getattr(item, "funcargs", {}).values():
        if isinstance(value, Lab):
            report.sections.append(("lab logs", value.log_ends()))
    if tmp_path := getattr(item, "funcargs", {}).get("tmp_path"):
        for state in tmp_path.glob("*/lab.json"):
            report.sections.append(("lab logs", Lab(state.parent).log_ends()))
