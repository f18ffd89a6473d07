import pytest
from counterfoil_client import Counterfoil

from tests.integration.outbox.shop import Shop, definitions
from tests.support.proxy import in_front_of


@pytest.fixture
def database():
    """Counterfoil's own store is always on SQLite here. `both_databases` varies the shop's."""
    return


@pytest.fixture
def shop(request, tmp_path, database_kind):
    """The application's database, with the outbox's table."""
    url = f"sqlite:///{tmp_path}/shop.db"
    if database_kind == "postgresql":
        url = request.getfixturevalue("shop_on_postgresql")
    made = Shop(url)
    yield made
    made.close()


@pytest.fixture(scope="session")
def shop_on_postgresql(postgres):
    return postgres.database()


@pytest.fixture
def proxy(bench):
    """The real API on a socket, behind a proxy that can lose requests and replies."""
    with in_front_of(bench.client.application) as made:
        yield made


@pytest.fixture
def counterfoil(bench, proxy):
    """A client that sends each request once."""
    bench.define(definitions())
    made = Counterfoil(proxy.url, bench.token("initiator"), patience=0)
    yield made
    made.close()


@pytest.fixture
def environment(bench, proxy, counterfoil, shop, monkeypatch):
    """Set the variables that the command reads."""
    monkeypatch.setenv("COUNTERFOIL_URL", proxy.url)
    monkeypatch.setenv("COUNTERFOIL_TOKEN", bench.token("initiator"))
    monkeypatch.setenv("COUNTERFOIL_OUTBOX_DATABASE", shop.url)
    monkeypatch.setenv("PYTHONPATH", shop.PYTHONPATH)
