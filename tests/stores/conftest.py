"""Opens the kept stores. A test chooses a format by parametrizing `said`."""

import pytest

from app.engine.maintenance.restore import declare_moved
from app.storage.maintenance.move import move
from tests.support.bench import Bench
from tests.support.databases import old_store


@pytest.fixture
def said(request, tmp_path):
    """What the release that made the store said of it."""
    return old_store(getattr(request, "param", "0001"), tmp_path / "counterfoil.db")


@pytest.fixture
def loaded(request, tmp_path, database_kind, said):
    """The store as it first opens. On PostgreSQL, it has been moved there."""
    url = None
    if database_kind == "postgresql":
        url = request.getfixturevalue("postgres").database()
        move(tmp_path / "counterfoil.db", url, lambda *_: None)
    bench = Bench(tmp_path, url, URL=said["url"])
    bench.time, bench._tokens["admin"] = said["time"], said["token"]
    yield bench
    bench.check_projections(most=100)
    bench.engine.store.close()


@pytest.fixture
def opened(loaded):
    """The store after `resume store`, which a dump of format 0008 or later needs."""
    with loaded.engine.read_only() as uow:
        is_held = uow.global_state.is_copy
    if is_held:
        declare_moved(loaded.engine, "keeper")
    return loaded
