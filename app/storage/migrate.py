"""Migrates a database to this release's format, and marks backups and moved stores."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from app.errors import CounterfoilError

_FOLDER = Path(__file__).with_name("migrations")
# A migration's file name starts with its revision, so that the usual start need not load Alembic.
FORMATS = sorted(file.name[:4] for file in _FOLDER.glob("versions/[0-9]*.py"))
TABLE = "counterfoil_format"


def upgrade(conn: Connection, to: str = "head") -> None:
    """Run the migrations. Hold the write lock, so that only one starting process migrates."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, to)


def format_of(conn: Connection) -> str | None:
    """Return the database's format, or None if it is empty. Raises if it must not be used."""
    tables = inspect(conn).get_table_names()
    if not tables:
        return None
    if TABLE not in tables:
        raise CounterfoilError("That database belongs to another program. Name an empty one.")
    found: str = conn.execute(text("SELECT version_num FROM counterfoil_format")).scalar_one()
    if (marked := found[5:]).startswith("backup"):
        raise CounterfoilError(
            "This is a backup, and its unsent steps may have been sent since. Keep it apart from "
            "the store's own file, and run `counterfoil restore FILE`."
        )
    if marked:
        advice = "Use that one" if marked.startswith("moved") else "Run the same `move` again"
        raise CounterfoilError(f"This store is closed, and marked as {marked}. {advice}.")
    if found not in FORMATS:
        raise CounterfoilError(
            f"The database has format {found}, from a newer release than this one, which reads "
            f"up to {FORMATS[-1]}. Upgrade Counterfoil."
        )
    return found


def mark_of(conn: Connection) -> str:
    if not inspect(conn).has_table(TABLE):
        return ""
    return str(conn.scalar(text("SELECT substr(version_num, 6) FROM counterfoil_format")))


def mark(conn: Connection, words: str) -> None:
    """Append a marker to the format's name, because every release refuses an unknown format."""
    marking = "UPDATE counterfoil_format SET version_num = trim(substr(version_num, 1, 4) || :mark)"
    conn.execute(text(marking), {"mark": f" {words}"})
