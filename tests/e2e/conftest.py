import pytest
from playwright.sync_api import expect

from app.engine.core.engine import Engine
from app.policy.model.enums import Role
from app.storage.store import Store
from app.web.sign_in import single_use_link
from tests.e2e.shop import DEFINITIONS, Shop
from tests.e2e.tab import Tab
from tests.support.browser import chromium
from tests.support.destination import Destination
from tests.support.stack import Stack

# The limit only ends a test that has already failed.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    destination = Destination()
    stack = Stack(tmp_path_factory.mktemp("shop"), URL=destination.url)
    try:
        stack.define(DEFINITIONS).serve()
        yield Shop(stack, destination)
    finally:
        stack.close()
        destination.close()
    assert "ERROR" not in stack.log()


@pytest.fixture
def own_shop(stack, destination):
    """For a test that counts everything, or stops the server."""
    stack.define(DEFINITIONS).serve()
    return Shop(stack, destination)


@pytest.fixture
def visit(browser):
    """Opens a browser of its own, signed in as a role or as "NAME:ROLE".

    A script error, a policy violation or a request to another host fails the test.
    """
    contexts, faults = [], []

    def opening(stack, who="admin", base=None, **options):
        contexts.append(browser.new_context(**options))
        tab = Tab(contexts[-1].new_page(), base or stack.url, faults)
        if who:
            name, _, role = who.partition(":")
            engine = Engine(Store(stack.database))
            link = single_use_link(engine, tab.base, name, Role(role or name))
            engine.store.close()
            assert contexts[-1].request.get(link).ok
        return tab

    yield opening
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def tab(shop, visit):
    return visit(shop.stack)
