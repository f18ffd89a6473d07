"""Changes to what holds for all runs. The scheduler then derives the open steps again."""

from app.definitions.mends import suggestion
from app.definitions.model import Definitions
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.publishing import make_current
from app.engine.refusals import NotFound
from app.policy.audit import Audited
from app.policy.trail import SYSTEM
from app.storage import accounts, audit, conditions, queue
from app.storage.store import Company


def publish(engine: Engine, definitions: Definitions, by: str = SYSTEM) -> None:
    """Makes these the current definitions, for every process that shares the store."""
    with engine.changing(Company.NONE) as desk:
        make_current(desk, definitions, by)


def pause(engine: Engine, kind: str, name: str, by: str, reason: str | None = None) -> None:
    with engine.changing(Company.NONE) as desk:
        _review(desk, kind, name)
        if conditions.add_pause(desk.link, conditions.Pause(kind, name, by, desk.now, reason)):
            audit.add(desk.link, desk.now, Audited.PAUSED, by, name, of=kind, reason=reason)


def resume(engine: Engine, kind: str, name: str, by: str = SYSTEM) -> None:
    with engine.changing(Company.NONE) as desk:
        _review(desk, kind, name)
        if conditions.remove_pause(desk.link, kind, name):
            audit.add(desk.link, desk.now, Audited.RESUMED, by, name, of=kind)


def set_disabled(engine: Engine, account: str, disabled: bool, by: str = SYSTEM) -> None:
    with engine.changing(Company.NONE) as desk:
        if not accounts.set_disabled(desk.link, account, desk.now if disabled else None):
            raise NotFound(f"There is no account {account}.")
        kind = Audited.ACCOUNT_DISABLED if disabled else Audited.ACCOUNT_ENABLED
        audit.add(desk.link, desk.now, kind, by, account)
        queue.review_soon(desk.link, desk.now, initiator=account)


def _review(desk: Desk, kind: str, name: str) -> None:
    defined = desk.definitions.adapters if kind == "adapter" else desk.definitions.workflows
    known = [*defined, *(each.name for each in desk.conditions.pauses if each.kind == kind)]
    if name not in known:
        raise NotFound(f"There is no {kind} `{name}`. {suggestion(name, known)}")
    queue.review_soon(desk.link, desk.now, **{kind: name})
