import itertools
import ssl

import pytest
import trustme

from app.engine.maintenance.verify import verify
from tests.support.destination import Destination, created
from tests.support.keeping import NAMES, Keeper, Ledger


@pytest.fixture
def keeper(request, bench, database_kind):
    numbers = itertools.count()

    def empty_database():
        if database_kind == "sqlite":
            return f"sqlite:///{bench.folder}/restored-{next(numbers)}.db"
        return request.getfixturevalue("postgres").database()

    yield Keeper(bench, empty_database)
    assert verify(bench.engine).differences == []


@pytest.fixture
def ledger(destination):
    made = Ledger(destination, *NAMES)
    yield made
    assert set(made.counts.values()) <= {1}


@pytest.fixture
def private(bench):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(bench.folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(bench.folder / "other.pem")
    server = Destination(tls=context)
    server.on("POST /book", created())
    bench.environment["URL"] = server.url
    yield server
    server.close()
