"""Publish, pause, resume, disable, and ask for a breaker's trial."""

from app import values
from app.definitions.model import Definitions
from app.definitions.suggestions import suggestion
from app.engine.commands.accounts import keeping_an_admin
from app.engine.commands.publish import make_current
from app.engine.core.engine import Engine
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import NotFound, PauseChanged
from app.policy.model.enums import Audited
from app.policy.rules.traffic.breaker import with_trial_requested
from app.step_stats import SYSTEM
from app.storage.accounts import accounts, audit
from app.storage.runtime import global_state, queue
from app.storage.runtime.global_state import Pause
from app.storage.store import LockScope
from app.wording.destinations import pause_changed


def publish(engine: Engine, definitions: Definitions, by: str = SYSTEM) -> None:
    """Make these the current definitions, for every process that shares the store."""
    with engine.transaction(LockScope.GLOBAL) as uow:
        make_current(uow, definitions, by)


def pause_revision(current: Pause | None) -> str:
    """Return a text that differs for each pause of an adapter or a workflow."""
    return values.digest(current)[-12:] if current else "none"


def pause(
    engine: Engine,
    kind: str,
    name: str,
    by: str,
    reason: str | None = None,
    expected_revision: str | None = None,
) -> None:
    """Pause an adapter or a workflow. Another person or reason makes a new pause of an old one."""
    with engine.transaction(LockScope.GLOBAL) as uow:
        _schedule_review(uow, kind, name)
        current = _pause_of(uow, kind, name)
        if current and current.paused_by == by and reason in (None, current.reason):
            return  # The same request, sent again.
        _refuse_if_changed(kind, name, current, expected_revision)
        shown = reason or (current.reason if current else None)
        global_state.remove_pause(uow.conn, kind, name)
        global_state.add_pause(uow.conn, Pause(kind, name, by, uow.now, shown))
        audit.add(uow.conn, uow.now, Audited.PAUSED, by, name, of=kind, reason=reason)


def resume(
    engine: Engine, kind: str, name: str, by: str = SYSTEM, expected_revision: str | None = None
) -> None:
    with engine.transaction(LockScope.GLOBAL) as uow:
        _schedule_review(uow, kind, name)
        if current := _pause_of(uow, kind, name):
            _refuse_if_changed(kind, name, current, expected_revision)
            global_state.remove_pause(uow.conn, kind, name)
            audit.add(uow.conn, uow.now, Audited.RESUMED, by, name, of=kind)


def set_disabled(
    engine: Engine, account: str, disabled: bool, by: str = SYSTEM, keeps_an_admin: bool = False
) -> None:
    with engine.transaction(LockScope.GLOBAL) as uow, keeping_an_admin(uow, keeps_an_admin):
        if not accounts.set_disabled(uow.conn, account, uow.now if disabled else None):
            raise NotFound(f"There is no account {account}.")
        kind = Audited.ACCOUNT_DISABLED if disabled else Audited.ACCOUNT_ENABLED
        audit.add(uow.conn, uow.now, kind, by, account)
        queue.review_soon(uow.conn, uow.now, initiator=account)


def request_trial(engine: Engine, adapter: str, by: str) -> None:
    """Let an open breaker's next trial go without the usual wait. A closed one stays as it is."""
    with engine.transaction() as uow:
        known = [name for name, each in uow.definitions.contracts.items() if each.has_breaker]
        if adapter not in known:
            raise NotFound(f"No adapter `{adapter}` has a breaker. {suggestion(adapter, known)}")
        uow.traffic.lock()
        current = uow.traffic.breaker(adapter)
        if with_trial_requested(current) != current:
            uow.traffic.change(adapter, with_trial_requested)
            audit.add(uow.conn, uow.now, Audited.TRIAL_REQUESTED, by, adapter)


def _schedule_review(uow: UnitOfWork, kind: str, name: str) -> None:
    defined = uow.definitions.adapters if kind == "adapter" else uow.definitions.workflows
    known = [*defined, *(each.name for each in uow.stored_state.pauses if each.kind == kind)]
    if name not in known:
        raise NotFound(f"There is no {kind} `{name}`. {suggestion(name, known)}")
    queue.review_soon(uow.conn, uow.now, **{kind: name})


def _pause_of(uow: UnitOfWork, kind: str, name: str) -> Pause | None:
    return next((it for it in uow.stored_state.pauses if (it.kind, it.name) == (kind, name)), None)


def _refuse_if_changed(kind: str, name: str, current: Pause | None, expected: str | None) -> None:
    if expected not in (None, pause_revision(current)):
        by, reason = (current.paused_by, current.reason) if current else (None, None)
        raise PauseChanged(pause_changed(kind, name, by, reason))
