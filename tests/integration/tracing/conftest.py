import os

import pytest

from tests.support.tracing import Collector


@pytest.fixture(autouse=True)
def without_our_own_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OTEL_", "TRACEPARENT"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def collector():
    made = Collector()
    yield made
    made.close()
