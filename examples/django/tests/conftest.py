"""Sets up Django and the stand-in providers. Counterfoil's fixtures come from its plugin."""

import os
from threading import Thread

import django
import pytest
from django.core.management import call_command
from django.test import Client, override_settings
from django.test.utils import setup_databases, setup_test_environment, teardown_databases
from providers import Providers

os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
django.setup()


@pytest.fixture(scope="session")
def database():
    setup_test_environment()
    created = setup_databases(verbosity=0, interactive=False)
    yield
    teardown_databases(created, verbosity=0)


@pytest.fixture
def client(database):
    """Django's test client, on a database with no orders. Its transactions really commit."""
    call_command("flush", interactive=False, verbosity=0)
    call_command("loaddata", "products", verbosity=0)
    return Client()


@pytest.fixture
def providers():
    with Providers() as server, override_settings(PAYMENTS_URL=server.url):
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def counterfoil_env(providers):
    return {"WAREHOUSE_URL": providers.url}
