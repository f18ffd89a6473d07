"""Finds the runs that may have been started from a file, by the prefix of their ids."""

from sqlalchemy import ColumnElement, Connection, func, select

from app.policy.rules.file_rows import Earlier, File
from app.storage.tables import runs


def find(conn: Connection, file: File) -> list[Earlier]:
    """Return the candidates, oldest first. Policy decides which of them belong to the file."""
    # A long name is cut in the ids that have a code, and whole in those that have a number.
    start = file.prefix if file.prefix == f"{file.name}-" else file.prefix[:-1]
    columns = (runs.c[name] for name in Earlier._fields)
    found = select(*columns).where((runs.c.id == file.name) | _starting(conn, start))
    return sorted(map(Earlier._make, conn.execute(found)))


def count(conn: Connection, file: File) -> int:
    """Count the runs with the file's name, or with an id of the form that a new row would get."""
    coded = _starting(conn, file.prefix) & (func.length(runs.c.id) == file.id_length)
    counting = select(func.count()).select_from(runs).where((runs.c.id == file.name) | coded)
    return conn.execute(counting).scalar_one()


def _starting(conn: Connection, start: str) -> ColumnElement[bool]:
    # A range can use the index on SQLite, whose LIKE ignores case. No id holds a tilde.
    in_bytes = runs.c.id.collate("C") if conn.dialect.name == "postgresql" else runs.c.id
    return (in_bytes >= start) & (in_bytes < f"{start}~")
