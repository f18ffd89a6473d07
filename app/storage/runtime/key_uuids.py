"""Finds the key that a `key_uuid` was made from."""

from uuid import UUID

from sqlalchemy import Connection, select

from app.storage.tables import key_uuids


def key_for(conn: Connection, given: str) -> str:
    """Return the key behind a `key_uuid`, in any case and with or without dashes.

    Any other text is returned as it is, since it may be a key itself.
    """
    try:
        uuid = str(UUID(given))
    except ValueError:
        return given
    found: str | None = conn.scalar(select(key_uuids.c.key).filter_by(uuid=uuid))
    return found or given
