"""PostgreSQL's advisory locks, held until the commit.

SQLite's one write lock covers them all. To avoid deadlocks, they are taken in this order: the
store's, the queue's, those of run ids, and then the row locks of runs.
"""

from collections.abc import Collection
from zlib import crc32

from sqlalchemy import Connection

from app.storage.backends.base import LockScope
from app.storage.backends.statements import listed, run_often

_OURS = 0x43464F4C
_STORE, _QUEUE, _FIRST_ID = 0, 1, 2
_ID_LOCKS = 256  # Ids share them, since the server has room for only some thousands of locks.
_TAKE = f"SELECT pg_advisory_xact_lock({_OURS}, n::int) FROM json_array_elements_text(%s) n"
_TRY = (
    "SELECT n::int FROM json_array_elements_text(%s) n "
    f"WHERE NOT pg_try_advisory_xact_lock({_OURS}, n::int)"
)


def for_scope(lock_scope: LockScope) -> list[str]:
    if lock_scope is LockScope.GLOBAL:
        return [_exclusive(_STORE)]
    shared = f"pg_advisory_xact_lock_shared({_OURS}, {_STORE})"
    return [shared] if lock_scope is LockScope.RUN else [shared, _exclusive(_QUEUE)]


def lock_store(conn: Connection) -> None:
    """Lock the whole store. If two writers ask at once, the server fails one, which retries."""
    _take(conn, [_STORE])


def reserve(conn: Connection, run_ids: Collection[str]) -> None:
    """Keep other writers from starting a run with one of these ids."""
    _take(conn, sorted({*map(_lock_of, run_ids)}))


def reserve_free(conn: Connection, run_ids: Collection[str]) -> set[str]:
    """Reserve the ids that need no wait, and return the others."""
    if not run_ids or conn.dialect.name != "postgresql":
        return set()
    held = {number for (number,) in run_often(conn, _TRY, (listed({*map(_lock_of, run_ids)}),))}
    return {each for each in run_ids if _lock_of(each) in held}


def lock_dispatcher(conn: Connection) -> None:
    """Keep other writers from turning notices into runs."""
    _take(conn, [_FIRST_ID + _ID_LOCKS])


def _lock_of(run_id: str) -> int:
    return _FIRST_ID + crc32(run_id.encode()) % _ID_LOCKS


def _take(conn: Connection, numbers: list[int]) -> None:
    if numbers and conn.dialect.name == "postgresql":
        run_often(conn, _TAKE, (listed(numbers),))


def _exclusive(number: int) -> str:
    return f"pg_advisory_xact_lock({_OURS}, {number})"
