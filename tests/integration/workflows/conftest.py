import pytest

from app.engine.maintenance.verify import verify
from tests.support.keeping import NAMES, Ledger


@pytest.fixture(autouse=True)
def verified(request):
    """Every test ends with rows that are what the events give."""
    bench = request.getfixturevalue("bench") if "bench" in request.fixturenames else None
    yield
    if bench:
        assert verify(bench.engine).differences == []


@pytest.fixture
def ledger(destination):
    made = Ledger(destination, *NAMES, keyed=["hold"])
    yield made
    assert set(made.counts.values()) <= {1}
