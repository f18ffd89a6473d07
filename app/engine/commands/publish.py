"""Change the current definitions, either when a process starts or by `apply` after a preview."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy.exc import DBAPIError

from app.definitions.alerts import ALERT
from app.definitions.differences import adapters_touched, differences
from app.definitions.model import Definitions
from app.engine.alerts.outbox import BACKLOG
from app.engine.core.advance import advance
from app.engine.core.catalog import Catalog
from app.engine.core.engine import Engine
from app.engine.core.unit_of_work import UnitOfWork
from app.errors import CounterfoilError
from app.policy.model.breaker import CLOSED
from app.policy.model.enums import Audited
from app.policy.rules import publishing
from app.policy.rules.publishing import AtStart
from app.policy.rules.traffic import outages
from app.policy.worklist import worklist_status
from app.storage.accounts import audit
from app.storage.runtime import global_state, notices, queue
from app.storage.runtime.batch import Notice
from app.storage.store import LockScope

_RUNS_AT_ONCE = 200


class ChangedMeanwhile(CounterfoilError):
    code = "stale_preview"


class Change(NamedTuple):
    """How new definitions would change a stuck step."""

    adapter: str
    state: str
    becomes: str | None  # None if the run cannot be read.
    moves_on: bool  # It no longer waits for a person.


@dataclass(frozen=True)
class Preview:
    current: Definitions
    current_version: str | None
    at_start: AtStart
    differences: dict[str, Any]
    stuck: dict[Change, list[str]]  # The steps, as RUN/STEP.


def at_start(engine: Engine, definitions: Definitions, file: str, by: str) -> AtStart:
    """Publish the definitions of a starting process, unless the store has replaced them."""
    # Most starts change nothing. They need not stop every writer, nor wait for a frozen one.
    with engine.read_only() as uow:
        verdict = _verdict(uow, definitions)
        was_replaced = uow.stored_state.replaced_file == file
    if verdict is AtStart.TAKES_EFFECT:
        with engine.transaction(LockScope.GLOBAL) as uow:
            if (verdict := _verdict(uow, definitions)) is AtStart.TAKES_EFFECT:
                make_current(uow, definitions, by)
                return verdict
    if was_replaced != (verdict is AtStart.REPLACED):
        with engine.store.write(LockScope.RUN) as conn:
            global_state.set_replaced_file(conn, None if was_replaced else file)
    return verdict


def preview(engine: Engine, definitions: Definitions) -> Preview:
    """Work out what `apply` would do, and change nothing."""
    with engine.read_only_unmasked() as uow:
        stuck = defaultdict[Change, list[str]](list)
        for change, name in _stuck_steps(uow, definitions):
            stuck[change].append(name)
        current, version = uow.definitions, uow.stored_state.definitions
        changes = differences(current, definitions)
        return Preview(current, version, _verdict(uow, definitions), changes, dict(stuck))


def apply(engine: Engine, definitions: Definitions, shown: Preview, by: str) -> None:
    """Publish the definitions, unless others have taken effect since the preview."""
    with engine.transaction(LockScope.GLOBAL) as uow:
        if uow.stored_state.definitions not in (shown.current_version, definitions.version):
            raise ChangedMeanwhile(
                "Nothing was changed. Other definitions took effect meanwhile. Run it again."
            )
        make_current(uow, definitions, by)


def make_current(uow: UnitOfWork, definitions: Definitions, by: str) -> None:
    """Make these the definitions of every process. No other writer may be active."""
    if uow.stored_state.replaced_file is not None:
        global_state.set_replaced_file(uow.conn, None)
    if uow.stored_state.definitions == definitions.version:
        return
    changes = differences(uow.definitions, definitions)
    audit.add(uow.conn, uow.now, Audited.DEFINITIONS_CHANGED, by, None, **changes)
    uow.catalog.keep(definitions)
    global_state.set_definitions(uow.conn, definitions.version, definitions.adapters)
    queue.review_soon(uow.conn, uow.now)
    for adapter in outages.turned_off(uow.definitions.contracts, definitions.contracts):
        uow.traffic.change(adapter, lambda _: CLOSED)
    gains_alerts = ALERT in definitions.own_workflows.keys() - uow.definitions.own_workflows.keys()
    # A separate copy's backlog includes the original's steps, for which it sends no alerts.
    if gains_alerts and not uow.global_state.is_separate:
        notices.add(uow.conn, 0, [Notice(BACKLOG, "", uow.now, uow.now)])


def _verdict(uow: UnitOfWork, definitions: Definitions) -> AtStart:
    was_in_use = global_state.has_version(uow.conn, definitions.version)
    return publishing.at_start(definitions.version, uow.stored_state.definitions, was_in_use)


def _stuck_steps(uow: UnitOfWork, definitions: Definitions) -> Iterator[tuple[Change, str]]:
    """Advance each dead letter of a changed adapter or rule in memory, by the new definitions."""
    found = global_state.dead_letters_of(uow.conn, adapters_touched(uow.definitions, definitions))
    catalog = Catalog(uow.conn, {**uow.catalog.compiled, definitions.version: definitions})
    proposed = replace(uow.stored_state, definitions=definitions.version)
    for first in range(0, len(found), _RUNS_AT_ONCE):
        batch = found[first : first + _RUNS_AT_ONCE]
        trial = UnitOfWork(uow.conn, catalog, proposed, uow.now, writes=False)
        trial.fetch([number for number, *_ in batch])
        for number, run, step, adapter, state in batch:
            try:
                advance(journal := trial.journal(number))
                after = worklist_status(journal.context(step))
                change = Change(adapter, state, after.state.value, not after.dead)
            except DBAPIError:
                raise
            except Exception:  # One unreadable run must not stand in the way of a correction.
                change = Change(adapter, state, None, False)
            yield change, f"{run}/{step}"
