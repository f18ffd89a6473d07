"""Changing the definitions: when a process starts, and on purpose with a preview."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy.exc import DBAPIError

from app.definitions.alerts import ALERT
from app.definitions.differences import adapters_touched, differences
from app.definitions.model import Definitions
from app.engine.catalog import Catalog
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.noticing import BACKLOG
from app.engine.settling import settle
from app.errors import CounterfoilError
from app.policy import publishing
from app.policy.audit import Audited
from app.policy.publishing import AtStart
from app.policy.worklist import standing
from app.storage import audit, conditions, notices, queue
from app.storage.batch import Notice
from app.storage.store import Company

_RUNS_AT_ONCE = 200


class ChangedMeanwhile(CounterfoilError):
    code = "stale_preview"


class Change(NamedTuple):
    """What new definitions make of a stuck step."""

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
    with engine.reading() as desk:
        verdict = _verdict(desk, definitions)
        was_replaced = desk.conditions.replaced_file == file
    if verdict is AtStart.TAKES_EFFECT:
        with engine.changing(Company.NONE) as desk:
            if (verdict := _verdict(desk, definitions)) is AtStart.TAKES_EFFECT:
                make_current(desk, definitions, by)
                return verdict
    if was_replaced != (verdict is AtStart.REPLACED):
        with engine.store.write(Company.ANY) as link:
            conditions.set_replaced_file(link, None if was_replaced else file)
    return verdict


def preview(engine: Engine, definitions: Definitions) -> Preview:
    """Work out what `apply` would do, and change nothing."""
    with engine.reading_unmasked() as desk:
        stuck = defaultdict[Change, list[str]](list)
        for change, name in _stuck_steps(desk, definitions):
            stuck[change].append(name)
        current, version = desk.definitions, desk.conditions.definitions
        changes = differences(current, definitions)
        return Preview(current, version, _verdict(desk, definitions), changes, dict(stuck))


def apply(engine: Engine, definitions: Definitions, shown: Preview, by: str) -> None:
    """Publish any definitions, if those that the preview compared them with are still in use."""
    with engine.changing(Company.NONE) as desk:
        if desk.conditions.definitions not in (shown.current_version, definitions.version):
            raise ChangedMeanwhile(
                "Nothing was changed. Other definitions took effect meanwhile. Run it again."
            )
        make_current(desk, definitions, by)


def make_current(desk: Desk, definitions: Definitions, by: str) -> None:
    """Make these the definitions of every process. No other writer may be active."""
    if desk.conditions.replaced_file is not None:
        conditions.set_replaced_file(desk.link, None)
    if desk.conditions.definitions == definitions.version:
        return
    changes = differences(desk.definitions, definitions)
    audit.add(desk.link, desk.now, Audited.DEFINITIONS_CHANGED, by, None, **changes)
    desk.catalog.keep(definitions)
    conditions.set_definitions(desk.link, definitions.version, definitions.adapters)
    queue.review_soon(desk.link, desk.now)
    gains_alerts = ALERT in definitions.own_workflows.keys() - desk.definitions.own_workflows.keys()
    # A separate copy's backlog holds the original's steps, about which it tells nobody.
    if gains_alerts and not desk.world.is_separate:
        notices.add(desk.link, 0, [Notice(BACKLOG, "", desk.now, desk.now)])


def _verdict(desk: Desk, definitions: Definitions) -> AtStart:
    was_in_use = conditions.has_version(desk.link, definitions.version)
    return publishing.at_start(definitions.version, desk.conditions.definitions, was_in_use)


def _stuck_steps(desk: Desk, definitions: Definitions) -> Iterator[tuple[Change, str]]:
    """Derive each dead letter of a changed adapter or rule in memory, under the new definitions."""
    found = conditions.dead_letters_of(desk.link, adapters_touched(desk.definitions, definitions))
    catalog = Catalog(desk.link, {**desk.catalog.compiled, definitions.version: definitions})
    proposed = replace(desk.conditions, definitions=definitions.version)
    for first in range(0, len(found), _RUNS_AT_ONCE):
        batch = found[first : first + _RUNS_AT_ONCE]
        trial = Desk(desk.link, catalog, proposed, desk.now, writes=False)
        trial.fetch([number for number, *_ in batch])
        for number, run, step, adapter, state in batch:
            try:
                settle(journal := trial.journal(number))
                after = standing(journal.case(step))
                change = Change(adapter, state, after.state.value, not after.dead)
            except DBAPIError:
                raise
            except Exception:  # One unreadable run must not stand in the way of a correction.
                change = Change(adapter, state, None, False)
            yield change, f"{run}/{step}"
