"""Back up and restore a store, lift the pause after a restore, and declare what a copy is."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import inspect

from app.engine.commands import bulk
from app.engine.core.engine import Engine
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.maintenance.timers import run_timers
from app.errors import CounterfoilError
from app.policy.accounts import Token
from app.policy.model.enums import Audited
from app.storage import locations
from app.storage.accounts import accounts, audit
from app.storage.backends.base import StoreUnavailable
from app.storage.maintenance import backups
from app.storage.maintenance.restore import (
    clear_sign_ins_and_workers,
    forget_passwords,
    last_known_at,
    steps_in_doubt,
)
from app.storage.runtime import global_state, notices, queue
from app.storage.store import LockScope, open_unmigrated, reporting
from app.wording.store import CHOOSE_ACCESS

Clock = Callable[[], float] | None


class Access(NamedTuple):
    accounts: list[str]
    tokens: list[Token]


@dataclass(frozen=True)
class Restored:
    since: float
    until: float
    steps_in_doubt: int
    accounts: list[str]  # Those enabled now, whatever was decided in the lost interval.
    tokens: list[Token]


def back_up(database: str | Path, file: Path, by: str, clock: Clock = None) -> tuple[float, int]:
    """Write a backup, and return its time and its number of rows.

    An older store is not migrated, so a backup can be made before an upgrade.
    """
    with open_unmigrated(database) as source:
        with reporting(source.name), source.read() as conn:
            # Read the time before the snapshot, so that everything it lacks is later.
            since = clock() if clock else source.now(conn)
            if (copied_at := locations.copied_at(conn, source.location(conn))) is not None:
                since = min(since, copied_at)  # The original may have run on since then.
            has_audit = inspect(conn).has_table("audit")
        rows = backups.write(source, file, since)
        try:
            if has_audit:
                with reporting(source.name), source.write(LockScope.RUN, notify=False) as conn:
                    audit.add(conn, since, Audited.BACKED_UP, by, str(file))
        except StoreUnavailable as error:
            raise CounterfoilError(
                f"{file} is complete, but the backup could not be added to the audit list. {error}"
            ) from None
    return since, rows


def restore(
    file: Path, database: str | Path, by: str, keep_access: bool | None = None, clock: Clock = None
) -> Restored:
    """Restore a backup. The store appears complete and already paused, or not at all."""
    with backups.restoring(file, database) as (store, since, its_clock):
        return declare(Engine(store, clock or its_clock), by, since, keep_access, file)


def declare(
    engine: Engine,
    by: str,
    since: float | None = None,
    keep_access: bool | None = None,
    file: Path | None = None,
) -> Restored:
    """Record that the store was restored, and pause it.

    Only a backup knows when it was made. Any other copy is as old as its last event, or older.
    """
    with engine.transaction(LockScope.GLOBAL) as uow:
        access = _keep_or_revoke_access(uow, keep_access, by)
        found = uow.stored_state
        if file is None:
            since = min(last_known_at(uow.conn), since or math.inf)
        assert since is not None
        definitions = found.definitions
        if found.copied_at is not None:  # It may have been served since, with other definitions.
            since, definitions = min(since, found.copied_at), found.copied_definitions
        until = max(uow.now, since)
        global_state.add_restore(uow.conn, since, until, definitions)
        source = str(file or "a copy made by other means")
        detail = {"since": _format_time(since), "until": _format_time(until), "access": access}
        audit.add(uow.conn, uow.now, Audited.RESTORED, by, None, source=source, **detail)
        clear_sign_ins_and_workers(uow.conn)
        bulk.cancel_all(uow, by)
        locations.release(uow.conn, uow.now)
    _review_all(engine, uow.now)
    with engine.read_only() as uow:
        return _restored(uow, since, until)


def declare_moved(engine: Engine, by: str) -> None:
    """End the hold on a store that was moved, and of which no other copy has run since."""
    with engine.transaction(LockScope.GLOBAL) as uow:
        if uow.stored_state.is_copy:
            audit.add(uow.conn, uow.now, Audited.STORE_MOVED, by, None)
            locations.release(uow.conn, uow.now)
    _review_all(engine, uow.now)


def declare_separate(engine: Engine, by: str, keep_access: bool | None = None) -> Access:
    """Make a copy a store of its own, which sends nothing for the runs that it has so far."""
    with engine.transaction(LockScope.GLOBAL) as uow:
        access = _keep_or_revoke_access(uow, keep_access, by)
        audit.add(uow.conn, uow.now, Audited.STORE_SEPARATED, by, None, access=access)
        clear_sign_ins_and_workers(uow.conn)
        bulk.cancel_all(uow, by)
        notices.remove_all(uow.conn)
        # Under a new identity, no new run can have been sent in a lost interval.
        global_state.lift_restores(uow.conn, _after_restores(uow))
        locations.separate(uow.conn)
        locations.release(uow.conn, uow.now)
    _review_all(engine, uow.now)
    with engine.read_only() as uow:
        return _access(uow)


def pausing(engine: Engine) -> Restored | None:
    """Return what an admin should see before lifting a restore's pause, if there is one."""
    with engine.read_only() as uow:
        held = [each for each in uow.stored_state.restores if each.lifted_at is None]
        return _restored(uow, min(each.since for each in held), held[-1].at) if held else None


def lift(engine: Engine, by: str) -> None:
    with engine.transaction(LockScope.GLOBAL) as uow:
        if global_state.lift_restores(uow.conn, _after_restores(uow)):
            audit.add(uow.conn, uow.now, Audited.RESTORE_LIFTED, by, None)
            queue.review_soon(uow.conn, uow.now)


def _after_restores(uow: UnitOfWork) -> float:
    """Return the time at which to lift a pause: now, or the latest restore if that is later.

    Otherwise a clock that is behind the lost store's would leave out that store's last runs.
    """
    return max((uow.now, *(each.at for each in uow.stored_state.restores)))


def _review_all(engine: Engine, due_at: float) -> None:
    while (at := run_timers(engine)) is not None and at <= due_at:
        pass


def _keep_or_revoke_access(uow: UnitOfWork, keep: bool | None, by: str) -> str:
    """Keep or revoke all tokens and passwords, as the admin chose.

    There is no safe default. Keeping them may let a revoked token in, and revoking them stops
    programs from submitting their lost runs again.
    """
    names = {each.account for each in accounts.list_tokens(uow.conn) if each.revoked_at is None}
    names |= {each.name for each in accounts.list_accounts(uow.conn) if each.password_hash}
    if keep is None and names:
        raise CounterfoilError(CHOOSE_ACCESS.format(names=", ".join(sorted(names))))
    if keep:
        return "kept"
    for name in sorted(names):
        accounts.revoke_tokens(uow.conn, name, uow.now, by)
    forget_passwords(uow.conn)
    return "revoked"


def _restored(uow: UnitOfWork, since: float, until: float) -> Restored:
    return Restored(since, until, steps_in_doubt(uow.conn), *_access(uow))


def _access(uow: UnitOfWork) -> Access:
    names = [each.name for each in accounts.list_accounts(uow.conn) if each.disabled_at is None]
    tokens = accounts.list_tokens(uow.conn)
    live = [each for each in tokens if each.is_live(uow.now) and each.account in names]
    return Access(names, live)


def _format_time(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"
