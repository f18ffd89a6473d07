"""Turning a run's change into notices, which are stored with that change."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from app import values
from app.policy import alerts, copies, order
from app.policy.alerts import News, Signs
from app.policy.facts import Event
from app.policy.run import Run
from app.policy.step import Step
from app.policy.vocabulary import Category, State
from app.storage import notices
from app.storage.batch import Listing, Notice

if TYPE_CHECKING:
    from app.engine.desk import Desk
    from app.engine.journal import Journal

# The topics beside the causes of alerts.
CALLBACKS, BACKLOG = "callbacks", "backlog"


def of_change(
    journal: "Journal", before: Mapping[str, tuple[Step, Listing, float]], added: Sequence[Event]
) -> Iterator[Notice]:
    """`before` is what `journal.saved` was."""
    run, now, watch = journal.run, journal.desk.now, journal.desk.definitions.watch
    assert watch is not None
    if copies.is_inherited(run, journal.desk.world):
        return
    calls_back = watch.callbacks_for(run.initiator, run.workflow)
    for name, (step, listing, _) in journal.saved.items():
        if listing.category is None:
            continue
        old, new = _signs(before[name][1]) if name in before else None, _signs(listing)
        if watch.alerts_on(run.initiator, run.test):
            yield from _of_step(name, step.adapter, old, new, now)
        if calls_back and alerts.needs_correction(journal.case(name), old, new):
            yield _news(run, News.NEEDS_CORRECTION, now, name)
    if calls_back and (news := alerts.news_of_run(run.state, (each.fact for each in added))):
        yield _news(run, news, now)


def set_aside(desk: "Desk", number: int) -> None:
    """Before its rows are marked, which happens without a journal."""
    watch = desk.definitions.watch
    for each in notices.steps_of(desk.link, [number]) if watch else ():
        if copies.has_inherited_seed(each.run, notices.key_seed(desk.link, number), desk.world):
            return
        is_open = each.signs.state != State.RESOLVED
        if watch and is_open and watch.alerts_on(each.initiator, each.test):
            marked = each.signs._replace(category=Category.REVIEW_REQUIRED, dead=True)
            found = _of_step(each.step, each.adapter, each.signs, marked, desk.now)
            notices.add(desk.link, number, [*found])


def _signs(listing: Listing) -> Signs:
    return Signs._make(getattr(listing, name) for name in Signs._fields)


def _of_step(name: str, adapter: str, old: Signs | None, new: Signs, now: float) -> list[Notice]:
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
        "fulfilled": order.is_fulfilled(run),
        "in_doubt": any(each.evidence.in_doubt for each in run.forward),
        "step": step,
    }
    return Notice(CALLBACKS, values.text([news, int(now), data]), now, now)
