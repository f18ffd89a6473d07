"""Opens the application's database from its URL, or borrows a connection to it."""

import importlib
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from counterfoil_client.outbox.connections import Connection, wrap

# SQLAlchemy's URLs name a driver after the plus sign.
_URL = re.compile(r"(sqlite|postgres|postgresql)(?:\+\w+)?://(.*)", re.DOTALL)
# Without these, a server that vanishes from the network holds up the relay for many minutes.
_TIME_LIMITS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
# No message quotes the URL, since it may hold a password.
_NOT_A_URL = "The database's URL is sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME."


@contextmanager
def opened(database: Any) -> Iterator[Connection]:
    """Yield a connection that is in no transaction. Close it afterwards if this opened it."""
    with ExitStack() as stack:
        if isinstance(database, str):
            database = stack.enter_context(closing(connector(database)()))
        if (connection := wrap(database)).in_transaction():
            raise ValueError(
                "This connection is in a transaction, whose starts may yet be rolled back. "
                "Commit first, or give the database's URL."
            )
        if connection.dialect == "sqlite":
            # A deleted input would otherwise stay in the file's free pages.
            connection.execute_alone("PRAGMA secure_delete = ON")
        yield connection


def connector(url: str) -> Callable[[], Any]:
    """Check the URL, and return a function that connects to it."""
    if not (found := _URL.fullmatch(url)):
        raise ValueError(_NOT_A_URL)
    scheme, rest = found.groups()
    if scheme != "sqlite":
        return _postgresql_connector(f"postgresql://{rest}")
    path = rest.partition("?")[0]
    if not path.startswith("/") or path in ("/", "/:memory:"):
        raise ValueError(_NOT_A_URL)
    return partial(_connect_to_sqlite, Path(path[1:]).absolute())


def _connect_to_sqlite(file: Path) -> sqlite3.Connection:
    if not file.exists():
        raise FileNotFoundError(f"There is no database at {file}.")
    return sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True, isolation_level=None)


def _postgresql_connector(url: str) -> Callable[[], Any]:
    with suppress(ImportError):
        driver = importlib.import_module("psycopg")
        settings = _settings(driver, driver.conninfo.conninfo_to_dict, url)
        # A pooler such as PgBouncer may not keep prepared statements.
        return partial(driver.connect, **settings, autocommit=True, prepare_threshold=None)
    with suppress(ImportError):
        driver = importlib.import_module("psycopg2")
        return partial(driver.connect, **_settings(driver, driver.extensions.parse_dsn, url))
    raise ValueError("PostgreSQL needs a driver. Install psycopg or psycopg2.")


def _settings(driver: Any, parse: Callable[[str], dict[str, Any]], url: str) -> dict[str, Any]:
    try:
        return _TIME_LIMITS | parse(url)
    except driver.Error:
        raise ValueError(_NOT_A_URL) from None
