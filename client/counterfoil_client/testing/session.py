"""The hooks of a pytest session that uses Counterfoil. They keep its tests off any real server."""

import gc
import os
import shlex
import shutil
import sys
import urllib.request
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path

import pytest

from counterfoil_client import Counterfoil
from counterfoil_client.testing.process import HOST, Process, ServerFailed
from counterfoil_client.testing.server import Server

_ROLES = ("initiator", "operator", "admin")
# A path that cannot exist. Unset, the variable would mean the developer's own counterfoil.db.
_NO_DATABASE = "sqlite:////dev/null/tests-reach-counterfoil-only-by-COUNTERFOIL_URL"
_TOO_EARLY = (
    "A Counterfoil client was built before the pytest plugin could redirect it, so the tests could "
    "reach a real server. Import the application from conftest.py or a test, and not from a "
    "plugin's module."
)
_OVERWRITTEN = (
    "{name} was changed after the pytest plugin set it, so the tests could reach a real server. If "
    "a .env file or a fixture sets it, let that keep the variables that are already set."
)
_NOT_INSTALLED = (
    "The command `{name}` was not found. The tests need Counterfoil's server as well as its "
    "client. Install it, or give its path in the pytest setting counterfoil_command."
)
_NEVER_LOST = "The test asked to lose a reply to {steps}, but no such write was sent."
_FAILED = pytest.StashKey[bool]()


class Session:
    def __init__(self, config: pytest.Config) -> None:
        if any(issubclass(type(each), Counterfoil) for each in gc.get_objects()):
            raise pytest.UsageError(_TOO_EARLY)
        if (role := config.getini("counterfoil_role")) not in _ROLES:
            raise pytest.UsageError(f"counterfoil_role is one of {', '.join(_ROLES)}, not {role}.")
        self._config = config
        self._folder = config.inipath.parent if config.inipath else config.rootpath
        definitions = self._folder / config.getini("counterfoil_config")
        self._process = Process(definitions, role, config.getini("counterfoil_hosts"))
        self._redirected = {
            "COUNTERFOIL_URL": self._process.url,
            "COUNTERFOIL_TOKEN": self._process.token,
            "COUNTERFOIL_DATABASE": _NO_DATABASE,
        }
        # These are never restored, since threads and exit handlers can outlive the session.
        os.environ.update(self._redirected | _around_the_proxy())
        # A test's relay would empty the real outbox into a store that is then deleted.
        os.environ.pop("COUNTERFOIL_OUTBOX_DATABASE", None)
        config.add_cleanup(self._process.close)

    def serve(
        self, request: pytest.FixtureRequest, environment: Mapping[str, str]
    ) -> Iterator[Server]:
        """Give one test its store, and start the server first if it is not running."""
        process = self._process
        if wrong := [name for name, value in environment.items() if not isinstance(value, str)]:
            pytest.fail(f"In counterfoil_env, {', '.join(wrong)} must be text.", pytrace=False)
        try:
            if not process.is_running:
                folder = request.getfixturevalue("tmp_path_factory").mktemp("counterfoil")
                process.start(self._command(), folder)
            process.skip_log()
            process.control("begin", environment=dict(environment))
        except ServerFailed as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        yield Server(process)
        try:
            unused = process.control("end")["unused"]
            problem = unused and _NEVER_LOST.format(steps=", ".join(unused))
        except ServerFailed as error:
            problem = str(error)
        if problem and not request.node.stash.get(_FAILED, False):
            pytest.fail(problem, pytrace=False)

    @pytest.fixture(autouse=True)
    def _counterfoil_first(self, request: pytest.FixtureRequest) -> None:
        """Make the store before the test's other fixtures, which may call the application."""
        if "counterfoil_server" in request.fixturenames:
            request.getfixturevalue("counterfoil_server")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        if problem := self._why_unsafe():
            raise pytest.UsageError(problem)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if problem := self._why_unsafe():
            pytest.fail(problem, pytrace=False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        """Check again, since a fixture may have loaded the application's settings."""
        self.pytest_runtest_setup()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not report.passed:
            item.stash[_FAILED] = True
        is_served = "counterfoil_server" in getattr(item, "fixturenames", ())
        if report.failed and is_served and (log := self._process.read_log()):
            report.sections.append(("Counterfoil's log", log))
        return report

    def _why_unsafe(self) -> str | None:
        changed = (name for name, ours in self._redirected.items() if os.environ.get(name) != ours)
        return next((_OVERWRITTEN.format(name=name) for name in changed), None)

    def _command(self) -> list[str]:
        name, *arguments = shlex.split(self._config.getini("counterfoil_command") or "counterfoil")
        if os.sep in name:
            found = shutil.which(self._folder / Path(name).expanduser())
        else:  # This Python's environment comes first, even if it has not been activated.
            found = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
        if found is None:
            raise ServerFailed(_NOT_INSTALLED.format(name=name))
        return [str(found), *arguments]


def _around_the_proxy() -> dict[str, str]:
    """Return the variables that keep calls to the test server away from an HTTP proxy."""
    proxies = urllib.request.getproxies_environment()
    if "http" not in proxies or proxies.get("no") == "*":
        return {}
    return dict.fromkeys(
        ("no_proxy", "NO_PROXY"), ",".join(filter(None, (proxies.get("no"), HOST)))
    )
