"""The pytest plugin's entry point. It does nothing more unless `counterfoil_config` is set.

It lies outside the package, so that a suite which does not use it need not import the client.
"""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from counterfoil_client import Counterfoil
    from counterfoil_client.testing import session
    from counterfoil_client.testing.server import Server

_SESSION: pytest.StashKey["session.Session"] = pytest.StashKey()
_NOT_SET_UP = (
    "Name your definitions file in pytest's configuration, such as `counterfoil_config = "
    "counterfoil.yaml` in pytest.ini. If the plugin is not installed, load it with "
    "`-p pytest_counterfoil`. `pytest_plugins` is too late to redirect the application's client."
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("counterfoil_config", "Counterfoil's definitions file. It turns the plugin on.")
    parser.addini("counterfoil_command", "The `counterfoil` command, if it is installed elsewhere.")
    parser.addini("counterfoil_role", "The role of the application's token.", default="operator")
    parser.addini("counterfoil_hosts", "Other hosts that the test server may call.", type="args")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Redirect the environment before conftest.py or another plugin imports the application."""
    if early_config.getini("counterfoil_config"):
        from counterfoil_client.testing.session import Session

        early_config.stash[_SESSION] = hooks = Session(early_config)
        early_config.pluginmanager.register(hooks, "counterfoil-session")
    return (yield)


@pytest.fixture
def counterfoil_env() -> dict[str, str]:
    """The values of `env()` and `secret()` in the definitions. Override it to give some."""
    return {}


@pytest.fixture
def counterfoil_server(
    request: pytest.FixtureRequest, counterfoil_env: dict[str, str]
) -> Iterator["Server"]:
    """A real server with an empty store. It can lose replies, skip time and settle steps."""
    if _SESSION not in request.config.stash:
        pytest.fail(_NOT_SET_UP, pytrace=False)
    yield from request.config.stash[_SESSION].serve(request, counterfoil_env)


@pytest.fixture
def counterfoil(counterfoil_server: "Server") -> "Counterfoil":
    """A client of the test server, with the application's token."""
    return counterfoil_server.client
