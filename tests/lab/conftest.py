import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from lab import Lab, Options

pytest.register_assert_rewrite("lab.traffic")

MOST_CONCURRENT_TESTS = 12


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """One default lab for a module. Tests that use it leave it as they found it."""
    with Lab.up(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@contextmanager
def lab_maker(folder):
    serial = itertools.count()
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Lab.up(folder / f"lab{next(serial)}", Options(**options)))


@pytest.fixture
def make_lab(tmp_path):
    """Starts labs from the fields of Options, and removes them after the test."""
    with lab_maker(tmp_path) as maker:
        yield maker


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


def pytest_configure(config):
    config.addinivalue_line(
        "markers",
        "concurrent(seconds=0): mostly waits, so it runs beside others. Its only fixture is make_lab.",
    )


def pytest_collection_modifyitems(items):
    """Concurrent tests come last, so that they disturb no others, and the longest of them start first."""

    def rank(item):
        marker = item.get_closest_marker("concurrent")
        return (1, -marker.kwargs.get("seconds", 0)) if marker else (0, 0)

    items.sort(key=rank)


@pytest.fixture(scope="session")
def concurrent_outcomes(request, tmp_path_factory):
    """Starts every selected concurrent test."""

    def run(item, folder):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        with lab_maker(folder) as maker:
            item.function(make_lab=maker, **parameters)

    items = [item for item in request.session.items if item.get_closest_marker("concurrent")]
    pool = ThreadPoolExecutor(MOST_CONCURRENT_TESTS)
    yield {item: pool.submit(run, item, tmp_path_factory.mktemp("concurrent")) for item in items}
    pool.shutdown(cancel_futures=True)


@pytest.fixture(autouse=True)
def concurrent_outcome(request):
    if request.node.get_closest_marker("concurrent"):
        return request.getfixturevalue("concurrent_outcomes")[request.node]
    return None


def pytest_pyfunc_call(pyfuncitem):
    if outcome := pyfuncitem.funcargs["concurrent_outcome"]:
        outcome.result()
        return True
    return None
