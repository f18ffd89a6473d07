"""Finds the runs that may have been started from a file, by their ids or by their inputs."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from app import values
from app.policy.rules.files.file_rows import Earlier, File
from app.storage.queries.search import id_starts_with
from app.storage.tables import runs, versions


def find(conn: Connection, file: File) -> list[Earlier]:
    """Return the candidates, oldest first. Policy decides which of them belong to the file."""
    # A long name is cut in the ids that have a code, and whole in those that have a number.
    start = file.prefix if file.prefix == f"{file.name}-" else file.prefix[:-1]
    columns = (runs.c[name] for name in Earlier._fields)
    found = select(*columns).where((runs.c.id == file.name) | id_starts_with(start))
    return sorted(map(Earlier._make, conn.execute(found)))


def count(conn: Connection, file: File) -> int:
    """Count the runs with the file's name, or with an id of the form that a new row would get."""
    coded = id_starts_with(file.prefix) & (func.length(runs.c.id) == file.id_length)
    counting = select(func.count()).select_from(runs).where((runs.c.id == file.name) | coded)
    return conn.execute(counting).scalar_one()


def had_other_ids(conn: Connection, workflow: str, template: str) -> bool:
    """Tell whether a stored version of the workflow made its ids otherwise, or made none."""
    texts = conn.scalars(select(versions.c.document).filter_by(name=workflow))
    documents = (document for document in map(values.decode, texts) if "steps" in document)
    return any(document.get("id") != template for document in documents)


def with_inputs(conn: Connection, workflow: str, digests: Collection[str]) -> set[str]:
    """Return those of these inputs that a run of the workflow has. This reads every run's row."""
    found = select(runs.c.input).filter_by(workflow=workflow)
    return {*conn.scalars(found.where(runs.c.input.in_(digests)))}
