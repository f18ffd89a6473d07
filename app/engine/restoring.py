"""Backing up, restoring, lifting a restore's pause, and saying what a copied store is."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import inspect

from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.reviewing import review
from app.errors import CounterfoilError
from app.policy.audit import Audited
from app.storage import accounts, audit, backups, conditions, locations, losses, notices, queue
from app.storage.accounts import Token
from app.storage.backend import StoreUnavailable
from app.storage.opening import as_it_is, reporting
from app.storage.store import Company
from app.wording.restoring import CHOOSE_ACCESS

Clock = Callable[[], float] | None


class Access(NamedTuple):
    accounts: list[str]
    tokens: list[Token]


@dataclass(frozen=True)
class Restored:
    since: float
    until: float
    steps_in_doubt: int
    accounts: list[str]  # Those that are enabled, whatever was decided in the lost interval.
    tokens: list[Token]


def back_up(database: str | Path, file: Path, by: str, clock: Clock = None) -> tuple[float, int]:
    """Its time, and its rows. An older store is not migrated, so this can precede an upgrade."""
    with as_it_is(database) as source:
        with reporting(source.name), source.read() as link:
            # Before the snapshot, so that whatever it lacks is later than this.
            since = clock() if clock else source.now(link)
            if (copied_at := locations.copied_at(link, source.location(link))) is not None:
                since = min(since, copied_at)  # The original may have gone on from there.
            has_audit = inspect(link).has_table("audit")
        rows = backups.write(source, file, since)
        try:
            if has_audit:
                with reporting(source.name), source.write(Company.ANY, ring=False) as link:
                    audit.add(link, since, Audited.BACKED_UP, by, str(file))
        except StoreUnavailable as error:
            raise CounterfoilError(
                f"{file} is whole, but is not in the audit list. {error}"
            ) from None
    return since, rows


def restore(
    file: Path, database: str | Path, by: str, keep_access: bool | None = None, clock: Clock = None
) -> Restored:
    """The store appears whole and already paused, or not at all."""
    with backups.restoring(file, database) as (store, since, its_clock):
        return declare(Engine(store, clock or its_clock), by, since, keep_access, file)


def declare(
    engine: Engine,
    by: str,
    since: float | None = None,
    keep_access: bool | None = None,
    file: Path | None = None,
) -> Restored:
    """Only a backup knows its time. Any other copy is as old as its last event, or older."""
    with engine.changing(Company.NONE) as desk:
        access = _settle_access(desk, keep_access, by)
        found = desk.conditions
        if file is None:
            since = min(losses.last_known_at(desk.link), since or math.inf)
        assert since is not None
        definitions = found.definitions
        if found.copied_at is not None:  # It may have been served since, with other definitions.
            since, definitions = min(since, found.copied_at), found.copied_definitions
        until = max(desk.now, since)
        conditions.add_restore(desk.link, since, until, definitions)
        source = str(file or "a copy made by other means")
        detail = {"since": _written(since), "until": _written(until), "access": access}
        audit.add(desk.link, desk.now, Audited.RESTORED, by, None, source=source, **detail)
        losses.forget_who_was_here(desk.link)
        locations.release(desk.link, desk.now)
    _review_all(engine, desk.now)
    with engine.reading() as desk:
        return _restored(desk, since, until)


def declare_moved(engine: Engine, by: str) -> None:
    """End the hold on a store that was moved, and of which no other copy has run since."""
    with engine.changing(Company.NONE) as desk:
        if desk.conditions.is_copy:
            audit.add(desk.link, desk.now, Audited.STORE_MOVED, by, None)
            locations.release(desk.link, desk.now)
    _review_all(engine, desk.now)


def declare_separate(engine: Engine, by: str, keep_access: bool | None = None) -> Access:
    """Make a copy a store of its own, which sends nothing for the runs that it has so far."""
    with engine.changing(Company.NONE) as desk:
        access = _settle_access(desk, keep_access, by)
        audit.add(desk.link, desk.now, Audited.STORE_SEPARATED, by, None, access=access)
        losses.forget_who_was_here(desk.link)
        notices.remove_all(desk.link)
        # Under a new identity, no new run can have been sent in a lost interval.
        conditions.lift_restores(desk.link, _after_restores(desk))
        locations.separate(desk.link)
        locations.release(desk.link, desk.now)
    _review_all(engine, desk.now)
    with engine.reading() as desk:
        return _access(desk)


def pausing(engine: Engine) -> Restored | None:
    """What an admin should see before lifting the pause."""
    with engine.reading() as desk:
        held = [each for each in desk.conditions.restores if each.lifted_at is None]
        return _restored(desk, min(each.since for each in held), held[-1].at) if held else None


def lift(engine: Engine, by: str) -> None:
    with engine.changing(Company.NONE) as desk:
        if conditions.lift_restores(desk.link, _after_restores(desk)):
            audit.add(desk.link, desk.now, Audited.RESTORE_LIFTED, by, None)
            queue.review_soon(desk.link, desk.now)


def _after_restores(desk: Desk) -> float:
    """A clock that is behind the lost store's must not leave that store's runs out."""
    return max((desk.now, *(each.at for each in desk.conditions.restores)))


def _review_all(engine: Engine, marked_at: float) -> None:
    while (at := review(engine)) is not None and at <= marked_at:
        pass


def _settle_access(desk: Desk, keep: bool | None, by: str) -> str:
    """Neither way can be the default. One lets a revoked token in, and one keeps lost runs out."""
    names = {each.account for each in accounts.list_tokens(desk.link) if each.revoked_at is None}
    names |= {each.name for each in accounts.list_accounts(desk.link) if each.password_hash}
    if keep is None and names:
        raise CounterfoilError(CHOOSE_ACCESS.format(names=", ".join(sorted(names))))
    if keep:
        return "kept"
    for name in sorted(names):
        accounts.revoke_tokens(desk.link, name, desk.now, by)
    losses.forget_passwords(desk.link)
    return "revoked"


def _restored(desk: Desk, since: float, until: float) -> Restored:
    return Restored(since, until, losses.steps_in_doubt(desk.link), *_access(desk))


def _access(desk: Desk) -> Access:
    names = [each.name for each in accounts.list_accounts(desk.link) if each.disabled_at is None]
    tokens = accounts.list_tokens(desk.link)
    live = [each for each in tokens if each.revoked_at is None and each.account in names]
    return Access(names, live)


def _written(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"
