"""Bringing a database to this release's format."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from app.errors import CounterfoilError

Transaction = Callable[[], AbstractContextManager[Connection]]
_FOLDER = Path(__file__).with_name("migrations")
# A migration's file name starts with its revision, so that the usual start need not load Alembic.
FORMATS = sorted(file.name[:4] for file in _FOLDER.glob("versions/[0-9]*.py"))


def migrate(read: Transaction, write: Transaction) -> None:
    with read() as link:
        if _format_of(link) == FORMATS[-1]:
            return

    from alembic import command
    from alembic.config import Config

    # Under the write lock, so that processes which start together migrate once between them.
    with write() as link:
        config = Config(attributes={"connection": link})
        config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
        command.upgrade(config, "head")


def _format_of(link: Connection) -> str | None:
    tables = inspect(link).get_table_names()
    if not tables:
        return None
    if "counterfoil_format" not in tables:
        raise CounterfoilError("That database belongs to another program. Name an empty one.")
    found: str = link.execute(text("SELECT version_num FROM counterfoil_format")).scalar_one()
    if found not in FORMATS:
        raise CounterfoilError(
            f"The database has format {found}, from a newer release than this one, which reads "
            f"up to {FORMATS[-1]}. Upgrade Counterfoil."
        )
    return found
