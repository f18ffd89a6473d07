import re

import pytest
from playwright.sync_api import expect

from a11y import report
from a11y.visit import Visit
from tests.support.browser import chromium
from tests.support.stack import Stack, until

# The limit only ends a test that has already failed.
expect.set_options(timeout=20_000)


def pytest_addoption(parser):
    parser.addoption("--every-drill", action="store_true", help="Run every drill under Orca.")


def pytest_configure(config):
    # Under xdist the records travel with each result, and only the controller writes.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(report.Collector(config.rootpath / "build" / "a11y"))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenarios")
    stack = Stack(folder, TMPDIR=str(folder))
    try:
        stack.spawn("scenarios", "--port", "0")
        yield until(lambda: re.search(r"are at (\S+)/scenarios", stack.log()), "the server")[1]
    finally:
        stack.close()
    assert "ERROR" not in stack.log()


@pytest.fixture(scope="module")
def context():
    with chromium() as browser:
        yield browser.new_context(viewport={"width": 1280, "height": 800})


@pytest.fixture
def visit(context, server, request):
    """A tab of its own. What it records goes into the report, unless it was sabotaged."""
    made = Visit(context.new_page(), server)
    yield made
    if not made.is_sabotaged:
        request.node.user_properties.append((report.PROPERTY, made.record()))
    made.page.close()
    context.set_offline(False)
    assert made.script_errors == []
