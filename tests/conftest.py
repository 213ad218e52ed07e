import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import loopback
from tests.support.engines import ENGINES, NOT_RUN, skip_or_fail
from tests.support.servers import Missing
from tests.support.stand_ins import STAND_INS, Guest

# Syntax trees are many small objects, and the collector would spend a tenth of the time on them.
gc.set_threshold(500_000, 10, 10)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


# Each worker has a core. Threads that spin while they wait would take the other's.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

# Snowflake's connector would otherwise ask each cloud's metadata service where it runs.
os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    """No driver that is written in Python may look up or reach another host."""
    with pytest.MonkeyPatch.context() as patch:
        for owner, name, guard in loopback.guards():
            patch.setattr(owner, name, guard)
        yield


_started = {}


def _group(item):
    mark = item and item.get_closest_marker("xdist_group")
    return mark and mark.args[0]


def pytest_runtest_teardown(item, nextitem):
    """An idle Trino takes a third of a core, so it stops once its worker moves on."""
    is_grouped = "PYTEST_XDIST_WORKER" in os.environ
    if is_grouped and _group(item) == "trino" and _group(nextitem) != "trino":
        for name in ("athena", "trino"):
            if not isinstance(engine := _started.pop(name, ""), str):
                engine.stack.close()


@pytest.fixture(scope="session")
def engines():
    """Starts each engine on first use. In CI one that is missing fails; elsewhere it is named."""

    def get(name):
        if name not in _started:
            engine = (ENGINES | STAND_INS)[name]()
            try:
                engine.join(get(engine.host)) if isinstance(engine, Guest) else engine.start()
                if name == "postgres":  # which would compile a long query for seconds
                    engine.execute("ALTER DATABASE postgres SET jit = off; SET jit = off")
            except Missing as error:
                engine = str(error)
            except ModuleNotFoundError as error:
                engine = f"install {error.name}: pip install -e '.[engines]'"
            _started[name] = engine
        if isinstance(_started[name], str):
            skip_or_fail(name, _started[name])
        return _started[name]

    yield get
    for engine in _started.values():
        if not isinstance(engine, str):
            engine.stack.close()


@pytest.fixture
def engine(request, engines):
    return engines(request.param)


def pytest_generate_tests(metafunc):
    """A test that takes `engine` runs on each one, or on those in its `engines` mark."""
    if "engine" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("engines")
        # Under pytest-xdist, one worker takes all of an engine's tests and starts it once.
        names = mark.args if mark else ENGINES
        groups = (getattr(STAND_INS.get(name), "host", name) for name in names)
        marks = map(pytest.mark.xdist_group, groups)
        each = [pytest.param(name, marks=own) for name, own in zip(names, marks, strict=True)]
        metafunc.parametrize("engine", each, indirect=True)


def pytest_configure(config):
    config.addinivalue_line("markers", "engines(*names): run on these engines only")
    config.addinivalue_line("markers", "many_cases: outside CI, only every other case runs")


def pytest_collection_modifyitems(config, items):
    marked = [item for item in items if item.get_closest_marker("many_cases")]
    if not os.environ.get("CI"):
        config.hook.pytest_deselected(items=(left_out := marked[1::2]))
        items[:] = [item for item in items if item not in left_out]


def pytest_terminal_summary(terminalreporter):
    reasons = {str(report.longrepr[2]) for report in terminalreporter.stats.get("skipped", [])}
    missing = sorted(reason.partition(NOT_RUN)[2] for reason in reasons if NOT_RUN in reason)
    if missing:
        terminalreporter.section("engines that could not be run", yellow=True)
        for line in missing:
            terminalreporter.line(line)
