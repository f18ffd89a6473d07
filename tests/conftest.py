import pytest

from tests.support.bench import Bench
from tests.support.destination import Destination
from tests.support.stack import Stack


@pytest.fixture
def destination():
    made = Destination()
    yield made
    made.close()


@pytest.fixture
def bench(tmp_path, destination):
    """In process, on a virtual clock. `env('URL')` is the destination."""
    made = Bench(tmp_path, URL=destination.url)
    yield made
    made.check_projections()
    made.engine.store.close()


@pytest.fixture
def stack(tmp_path, destination):
    """Real processes. `env('URL')` is the destination."""
    made = Stack(tmp_path, URL=destination.url)
    yield made
    made.close()
    print(made.log())
