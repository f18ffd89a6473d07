"""The outbox: turn a run's change into notices, which are stored in the same transaction."""

from collections.abc import Iterator, Sequence

from app import values
from app.engine.core.transaction import Transaction
from app.policy import alerts
from app.policy.alerts import AlertState, News
from app.policy.events import Event
from app.policy.model.context import context_of
from app.policy.model.enums import State
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.rules import copies, dependencies
from app.policy.rules.doubt import is_reported_in_doubt
from app.policy.rules.quarantine import QuarantineStatus
from app.storage.runtime import notices
from app.storage.runtime.batch import Notice, StepColumns

# Every other topic is the cause of an alert.
CALLBACKS, BACKLOG = "callbacks", "backlog"
# A step whose row changed, with its columns before and after.
Change = tuple[Step, StepColumns | None, StepColumns]


def of_change(
    uow: Transaction, run: Run, changes: Sequence[Change], added: Sequence[Event]
) -> Iterator[Notice]:
    """Yield the notices for the rows and events that a transaction gave a run."""
    now, subscriptions = uow.now, uow.definitions.subscriptions
    assert subscriptions is not None
    if copies.is_inherited(run, uow.global_state):
        return
    calls_back = subscriptions.callbacks_for(run.initiator, run.workflow)
    for step, before, columns in changes:
        if columns.category is None:
            continue
        name, old, new = step.name, _alert_state(before) if before else None, _alert_state(columns)
        if subscriptions.alerts_on(run.initiator, run.test):
            yield from _of_step(name, step.adapter, old, new, now)
        if calls_back and alerts.needs_correction(
            context_of(run, name, uow.global_state), old, new
        ):
            yield _callback_notice(run, News.NEEDS_CORRECTION, now, name)
    if calls_back and (news := alerts.news_of_run(run.state, (each.data for each in added))):
        yield _callback_notice(run, news, now)


def notice_quarantine(uow: Transaction, number: int, status: QuarantineStatus) -> None:
    """Add the notices for a quarantine, which has no journal. Call it before the rows change."""
    subscriptions = uow.definitions.subscriptions
    for each in notices.steps_of(uow.conn, [number]) if subscriptions else ():
        if copies.has_inherited_seed(
            each.run, notices.key_seed(uow.conn, number), uow.global_state
        ):
            return
        is_open = each.alert_state.state != State.RESOLVED
        if subscriptions and is_open and subscriptions.alerts_on(each.initiator, each.test):
            quarantined = each.alert_state._replace(category=status.category, dead=status.dead)
            found = _of_step(each.step, each.adapter, each.alert_state, quarantined, uow.now)
            notices.add(uow.conn, number, [*found])


def _alert_state(columns: StepColumns) -> AlertState:
    return AlertState._make(getattr(columns, name) for name in AlertState._fields)


def _of_step(
    name: str, adapter: str, old: AlertState | None, new: AlertState, now: float
) -> list[Notice]:
    return [
        Notice(alerts.cause(concern, adapter, new), name, now, alerts.tell_by(concern, new, now))
        for concern in alerts.arisen(old, new)
    ]


def _callback_notice(run: Run, news: News, now: float, step: str | None = None) -> Notice:
    """Describe the run as it is now, with only what its initiator may read anyway."""
    data = {
        "id": run.id,
        "workflow": run.workflow,
        "initiator": run.initiator,
        "test": run.test,
        "state": run.state,
        "revision": run.revision,
        "fulfilled": dependencies.is_fulfilled(run),
        "in_doubt": is_reported_in_doubt(run),
        "step": step,
    }
    return Notice(CALLBACKS, values.text([news, int(now), data]), now, now)
