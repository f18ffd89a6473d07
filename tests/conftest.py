import pytest
import pytest_timeout

from tests.support.bench import Bench
from tests.support.databases import blank_database
from tests.support.destination import Destination
from tests.support.postgres import Postgres, binaries
from tests.support.stack import Stack

_NO_SERVER = "PostgreSQL's server (initdb, postgres) was not found, so its tests are skipped."
_MARKS = {
    "both_databases": "`bench` and `stack` are on SQLite, and then on PostgreSQL",
    "postgresql_only": "`bench` and `stack` are on PostgreSQL",
    "sqlite_only": "an exception to its module's `both_databases`",
}
# The slowest tests run first, so that the processes of a parallel run end together.
_LONGEST = (
    *("a11y/", "tests/e2e/", "tests/outside/"),
    *("tests/integration/cluster/", "tests/integration/worker/test_simulation"),
)


class _TeardownLimit:
    """Limits each teardown too, since pytest-timeout stops its timer when a test fails."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item):
        settings = pytest_timeout.get_env_settings(item.config)
        if settings.timeout:
            item.config.hook.pytest_timeout_cancel_timer(item=item)
            item.config.hook.pytest_timeout_set_timer(item=item, settings=settings)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="A test that is skipped fails.")


def pytest_configure(config):
    config.pluginmanager.register(_TeardownLimit())
    for name, meaning in _MARKS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


def pytest_generate_tests(metafunc):
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "database_kind" in metafunc.fixturenames and "sqlite_only" not in marks:
        if "postgresql_only" in marks:
            metafunc.parametrize("database_kind", ["postgresql"], indirect=True)
        elif "both_databases" in marks:
            metafunc.parametrize("database_kind", ["sqlite", "postgresql"], indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send each module's tests to one process, so that their shared fixtures are built once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))
    items.sort(key=lambda item: [not item.nodeid.startswith(each) for each in _LONGEST])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped: {report.longrepr}"
    return report


def pytest_terminal_summary(terminalreporter):
    if not binaries():
        terminalreporter.write_line(_NO_SERVER, yellow=True)


@pytest.fixture(scope="session")
def postgres():
    """A PostgreSQL server. It is shared, so a test that stops it must start it again."""
    if not binaries():
        pytest.skip(_NO_SERVER)
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def database_kind(request):
    return getattr(request, "param", "sqlite")


@pytest.fixture
def database(request, database_kind):
    """The URL of a blank store on PostgreSQL, or None for the usual file."""
    if database_kind == "sqlite":
        yield None
    else:
        with blank_database(request.getfixturevalue("postgres")) as url:
            yield url


@pytest.fixture
def destination():
    made = Destination()
    yield made
    made.close()


@pytest.fixture
def bench(tmp_path, database, destination):
    """Counterfoil in this process, on a virtual clock. `env('URL')` is the destination."""
    made = Bench(tmp_path, database, URL=destination.url)
    yield made
    made.check_projections()
    made.engine.store.close()


@pytest.fixture
def stack(tmp_path, database, destination):
    """Counterfoil in real processes. `env('URL')` is the destination."""
    made = Stack(tmp_path, database, URL=destination.url)
    yield made
    made.close()
    print(made.log())
