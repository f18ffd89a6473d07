"""A Django project in one file. It is its own manage.py, and `cases` runs the tests below."""

import io
import os
import sys
import unittest
from urllib.parse import urlsplit

import django
from counterfoil_client import Counterfoil, outbox
from django.conf import settings
from django.core.management import CommandError, call_command, execute_from_command_line
from django.db import connection, models, transaction
from django.test import TestCase, TransactionTestCase

from tests.integration.manual.pages import blocks

SETTING, ENQUEUE, *_, DRAIN = blocks("docs/build/outbox.md", "python")
url = urlsplit(os.environ["COUNTERFOIL_OUTBOX_DATABASE"])
database = {"ENGINE": "django.db.backends.sqlite3", "OPTIONS": {"transaction_mode": "IMMEDIATE"}}
if url.scheme == "postgresql":
    database = {"ENGINE": "django.db.backends.postgresql", "HOST": url.hostname, "PORT": url.port}
    database |= {"USER": url.username, "PASSWORD": url.password}
INSTALLED_APPS = []
exec(SETTING)
settings.configure(
    INSTALLED_APPS=INSTALLED_APPS,
    DATABASES={"default": {**database, "NAME": url.path[1:]}},
    COUNTERFOIL_TOKEN=os.environ.pop("COUNTERFOIL_TOKEN"),
)
django.setup()
counterfoil = Counterfoil(token=settings.COUNTERFOIL_TOKEN)


class Order(models.Model):
    item = models.TextField()

    class Meta:
        app_label = "shop"


def manage(*arguments):
    call_command(*arguments, stdout=(said := io.StringIO()))
    return said.getvalue()


def setUpModule():
    manage("migrate")
    manage("makemigrations", "--check", "--dry-run")
    with connection.schema_editor() as editor:
        editor.create_model(Order)


class InATestsTransaction(TestCase):
    def test_the_manuals_examples(self):
        exec(ENQUEUE + DRAIN, {**globals()})


class WithRealCommits(TransactionTestCase):
    def test_only_committed_starts_are_submitted(self):
        with self.assertRaisesMessage(ValueError, "no transaction"):
            outbox.enqueue(connection, "order", "outside")
        with transaction.atomic():
            outbox.enqueue(connection, "order", "committed", {"item": "100% %s"})
            with transaction.atomic():
                outbox.enqueue(connection, "order", "rolled-back")
                with self.assertRaisesMessage(ValueError, "rolled back"):
                    outbox.drain(connection, counterfoil)
                transaction.set_rollback(True)
        manage("counterfoil_outbox", "relay", "--once")

    def test_refused_start_fails_the_command(self):
        with transaction.atomic():
            outbox.enqueue(connection, "missing", "refused")
        with self.assertRaisesMessage(CommandError, "needs attention") as raised:
            manage("counterfoil_outbox", "relay", "--once")
        assert raised.exception.returncode == 3
        assert manage("counterfoil_outbox", "retry", "--all") == "Pending again: 1\n"


if sys.argv[1] == "cases":
    unittest.main(argv=sys.argv[:1])
execute_from_command_line()
