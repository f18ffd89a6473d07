"""Runs the outbox's command on one of the project's databases."""

from argparse import ArgumentParser, Namespace
from typing import Any

from django.conf import settings  # type: ignore[import-untyped]
from django.core.management import BaseCommand, CommandError  # type: ignore[import-untyped]
from django.db import DEFAULT_DB_ALIAS, connections  # type: ignore[import-untyped]

from counterfoil_client.outbox import command


class Command(BaseCommand):  # type: ignore[misc]
    help = command.SUMMARY
    requires_system_checks = ()  # A check may need the database, whose outage the relay waits out.

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_arguments(parser)
        parser.add_argument(
            "--database",
            default=DEFAULT_DB_ALIAS,
            choices=tuple(connections),
            help="the database's alias in DATABASES",
        )

    def handle(self, **options: Any) -> None:
        status, error = command.run(
            Namespace(**options),
            connections[options["database"]],
            self.stdout.write,
            url=getattr(settings, "COUNTERFOIL_URL", None),
            token=getattr(settings, "COUNTERFOIL_TOKEN", None),
        )
        if status != command.OK:
            raise CommandError(error or "The outbox needs attention.", returncode=status)
