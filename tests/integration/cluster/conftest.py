import pytest


@pytest.fixture(scope="module")
def database_kind():
    return "postgresql"
