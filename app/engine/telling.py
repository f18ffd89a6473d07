"""Turning notices into runs of our own, which are then sent like any other."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from app import values
from app.definitions.alerts import ALERT, callback_name
from app.engine import digests
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.held_desk import StoreHeld
from app.engine.noticing import BACKLOG, CALLBACKS
from app.engine.refusals import NotFound
from app.engine.starting import Intent, begin_run
from app.policy import alerts, copies
from app.policy.alerts import Pace, Watch
from app.storage import locks, notices, runs
from app.storage.batch import Batch
from app.storage.notices import Head
from app.storage.store import Company

_MOST_AT_ONCE = 200
_Message = tuple[str, Any]  # A workflow of our own, and its input.


class _Draft(NamedTuple):
    """An alert, and the notices that it stands for. It has no input if all were dealt with."""

    heads: list[Head]
    numbers: list[int]
    paces: dict[str, Pace]
    input: values.Json | None


def next_telling(desk: Desk) -> float | None:
    if (watch := _watch(desk)) is None:
        return None
    return min((_due_at(watch, head) for head in notices.heads(desk.link)), default=None)


def tell(engine: Engine) -> float | None:
    """Starts the alerts and callbacks that are due. Returns when the next is."""
    # Drafted before any lock is taken: an outage can leave a great many notices to read.
    with engine.reading_unmasked() as desk:
        draft = _draft(desk)
    with engine.changing(Company.ANY) as desk:
        if (watch := _watch(desk)) is None:
            return None
        locks.be_the_teller(desk.link)
        heads = {head.topic: head for head in notices.heads(desk.link)}
        messages = [*_callbacks(desk, watch)] if heads.pop(CALLBACKS, None) else []
        if watch.alerting is None:
            for topic in heads:
                notices.take(desk.link, topic)
        else:
            messages += _backlog(desk) if BACKLOG in heads else ()
            # If a head has changed, another scheduler may have told of these meanwhile.
            if draft and all(heads.get(head.topic) == head for head in draft.heads):
                messages += _digest(desk, draft)
        _start(desk, messages)
        return next_telling(desk)


def send_trial(engine: Engine) -> str:
    """Returns the id of its run."""
    with engine.changing(Company.ANY) as desk:
        if copies.sends_nothing(desk.world):
            raise StoreHeld
        if ALERT not in desk.definitions.own_workflows:
            raise NotFound(
                "The definitions in use have no `alerts`. "
                "A change to them takes effect with `counterfoil apply`."
            )
        return _start(desk, [(ALERT, digests.of_trial(desk))])[0]


def set_console(engine: Engine, url: str | None) -> None:
    """In the store, since any worker on any machine may be the one that writes a link."""
    with engine.reading() as desk:
        if notices.console_url(desk.link) == url:
            return
    with engine.store.write(Company.ANY) as link:
        locks.be_the_teller(link)
        notices.set_console_url(link, url)


def _watch(desk: Desk) -> Watch | None:
    """Return who is told. In a held copy the notices wait, since they may be the original's."""
    return None if copies.sends_nothing(desk.world) else desk.definitions.watch


def _due_at(watch: Watch, head: Head) -> float:
    if watch.alerting is None:
        return head.arose_at
    return alerts.due_at(watch.alerting, head.pace, head.arose_at, head.tell_by)


def _draft(desk: Desk) -> _Draft | None:
    watch = desk.definitions.watch
    if watch is None or (alerting := watch.alerting) is None:
        return None
    causes = [head for head in notices.heads(desk.link) if head.topic not in (BACKLOG, CALLBACKS)]
    if not any(_due_at(watch, head) <= desk.now for head in causes):
        return None
    # A cause that is only waiting for company has found it.
    going = [
        head
        for head in causes
        if min(_due_at(watch, head), alerts.quiet_until(head.pace)) <= desk.now
    ]
    waiting = {head.topic: notices.waiting(desk.link, head.topic) for head in going}
    found = digests.still_true(desk, waiting)
    items = [item for of_cause in found.values() for item in of_cause]
    return _Draft(
        going,
        [each.number for of_cause in waiting.values() for each in of_cause],
        {
            head.topic: alerts.pace_after(alerting, head.pace, head.arose_at, desk.now)
            for head in going
            if head.topic in found
        },
        digests.of_steps(desk, items) if items else None,
    )


def _digest(desk: Desk, draft: _Draft) -> Iterator[_Message]:
    notices.remove(desk.link, draft.numbers)
    for topic, pace in draft.paces.items():
        notices.set_pace(desk.link, topic, pace)
    if draft.input:
        yield ALERT, draft.input


def _backlog(desk: Desk) -> Iterator[_Message]:
    if notices.take(desk.link, BACKLOG) and (given := digests.of_backlog(desk)):
        yield ALERT, given


def _callbacks(desk: Desk, watch: Watch) -> Iterator[_Message]:
    console = notices.console_url(desk.link)
    for notice in notices.take(desk.link, CALLBACKS, _MOST_AT_ONCE):
        news, at, data = values.decode(notice.about)
        data["url"] = console and f"{console}/requests/{data['id']}"
        body = {"type": f"run.{news}", "timestamp": digests.timestamp(at), "data": data}
        for name in watch.callbacks_for(data["initiator"], data["workflow"]):
            yield callback_name(name), {"webhook": body}


def _start(desk: Desk, messages: Sequence[_Message]) -> list[str]:
    """An id is drawn by chance as its run is stored, so nobody can have taken it first."""
    ids, rows = [], Batch()
    numbers = runs.new_numbers(desk.link, len(messages))
    for number, (workflow, given) in zip(numbers, messages, strict=True):
        ids.append(f"{'alert' if workflow == ALERT else 'callback'}:{secrets.token_hex(12)}")
        plan = desk.definitions.own_workflows[workflow].plan
        intent = Intent(ids[-1], workflow, given)
        rows.extend(begin_run(desk, number, plan, intent, alerts.INITIATOR).rows())
    rows.write(desk.link)
    return ids
