"""Turning a run's change into notices, which are stored with that change."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from app import values
from app.policy import alerts
from app.policy.alerts import AlertState, News
from app.policy.events import Event
from app.policy.model.enums import Category, State
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.rules import copies, dependencies
from app.storage.runtime import notices
from app.storage.runtime.batch import Notice, StepColumns

if TYPE_CHECKING:
    from app.engine.core.journal import Journal
    from app.engine.core.unit_of_work import UnitOfWork

# The topics beside the causes of alerts.
CALLBACKS, BACKLOG = "callbacks", "backlog"


def of_change(
    journal: "Journal",
    before: Mapping[str, tuple[Step, StepColumns, float]],
    added: Sequence[Event],
) -> Iterator[Notice]:
    """`before` is what `journal.saved` was."""
    run, now, subscriptions = journal.run, journal.uow.now, journal.uow.definitions.subscriptions
    assert subscriptions is not None
    if copies.is_inherited(run, journal.uow.global_state):
        return
    calls_back = subscriptions.callbacks_for(run.initiator, run.workflow)
    for name, (step, columns, _) in journal.saved.items():
        if columns.category is None:
            continue
        old, new = _alert_state(before[name][1]) if name in before else None, _alert_state(columns)
        if subscriptions.alerts_on(run.initiator, run.test):
            yield from _of_step(name, step.adapter, old, new, now)
        if calls_back and alerts.needs_correction(journal.context(name), old, new):
            yield _news(run, News.NEEDS_CORRECTION, now, name)
    if calls_back and (news := alerts.news_of_run(run.state, (each.data for each in added))):
        yield _news(run, news, now)


def notice_quarantine(uow: "UnitOfWork", number: int) -> None:
    """Before its rows are marked, which happens without a journal."""
    subscriptions = uow.definitions.subscriptions
    for each in notices.steps_of(uow.conn, [number]) if subscriptions else ():
        if copies.has_inherited_seed(
            each.run, notices.key_seed(uow.conn, number), uow.global_state
        ):
            return
        is_open = each.alert_state.state != State.RESOLVED
        if subscriptions and is_open and subscriptions.alerts_on(each.initiator, each.test):
            marked = each.alert_state._replace(category=Category.REVIEW_REQUIRED, dead=True)
            found = _of_step(each.step, each.adapter, each.alert_state, marked, uow.now)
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


def _news(run: Run, news: News, now: float, step: str | None = None) -> Notice:
    """The run as it is at this moment, and only what its initiator can read of it anyway."""
    data = {
        "id": run.id,
        "workflow": run.workflow,
        "initiator": run.initiator,
        "test": run.test,
        "state": run.state,
        "revision": run.revision,
        "fulfilled": dependencies.is_fulfilled(run),
        "in_doubt": any(each.evidence.in_doubt for each in run.forward),
        "step": step,
    }
    return Notice(CALLBACKS, values.text([news, int(now), data]), now, now)
