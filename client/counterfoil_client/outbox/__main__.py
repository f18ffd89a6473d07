"""Runs the outbox's command on a database that is given by its URL."""

import os
import sys
from argparse import ArgumentParser

from counterfoil_client.outbox import command

_VARIABLE = "COUNTERFOIL_OUTBOX_DATABASE"


def main(arguments: list[str] | None = None) -> int:
    parser = ArgumentParser(
        prog="python -m counterfoil_client.outbox",
        description=command.SUMMARY,
        epilog="The relay reads COUNTERFOIL_URL and COUNTERFOIL_TOKEN.",
    )
    command.add_arguments(parser)
    parser.add_argument(
        "--database",
        metavar="URL",
        help=f"your application's database: sqlite:///PATH or postgresql://... (or ${_VARIABLE})",
    )
    options = parser.parse_intermixed_args(arguments)
    if not (database := options.database or os.environ.get(_VARIABLE)):
        parser.error(f"give --database, or set {_VARIABLE}")
    status, error = command.run(options, database, print)
    if error:
        print(error, file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
