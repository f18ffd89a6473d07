"""Turn the outbox's notices into internal runs, which workers send like any other run."""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from app import values
from app.definitions.alerts import ALERT, callback_name
from app.engine.alerts import outages, summary
from app.engine.alerts.outbox import BACKLOG, CALLBACKS
from app.engine.commands.start import Intent, begin_run
from app.engine.core.copied_store import StoreHeld
from app.engine.core.engine import Engine
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import NotFound
from app.policy import alerts
from app.policy.alerts import Alerting, Subscriptions, Throttle
from app.policy.rules import copies
from app.policy.rules.traffic.outages import OutageNews
from app.storage.backends import locks
from app.storage.runtime import notices, runs
from app.storage.runtime.batch import Batch
from app.storage.runtime.notices import Head
from app.storage.store import LockScope

_MOST_AT_ONCE = 200
_Message = tuple[str, Any]  # An internal workflow and its input.


class _Draft(NamedTuple):
    """An alert and the notices that it covers. Its input is None if all are out of date."""

    heads: list[Head]
    numbers: list[int]
    throttles: dict[str, Throttle]
    input: values.Json | None


def next_dispatch_at(uow: UnitOfWork) -> float | None:
    if (subscriptions := _subscriptions(uow)) is None:
        return None
    return min((_due_at(subscriptions, head) for head in notices.heads(uow.conn)), default=None)


def dispatch(engine: Engine) -> float | None:
    """Start the alerts and callbacks that are due. Return when the next one is due."""
    # Draft before taking any lock, because an outage can leave very many notices to read.
    with engine.read_only_unmasked() as uow:
        draft = _draft(uow)
    with engine.transaction(LockScope.RUN) as uow:
        if (subscriptions := _subscriptions(uow)) is None:
            return None
        locks.lock_dispatcher(uow.conn)
        heads = {head.topic: head for head in notices.heads(uow.conn)}
        messages = [*_callbacks(uow, subscriptions)] if heads.pop(CALLBACKS, None) else []
        if subscriptions.alerting is None:
            for topic in heads:
                notices.take(uow.conn, topic)
        else:
            messages += _backlog(uow) if BACKLOG in heads else ()
            for news in OutageNews:
                about = [head for head in heads.values() if outages.news_of(head.topic) is news]
                messages += _outage_alert(uow, subscriptions.alerting, news, about)
            # If a head has changed, another scheduler may have sent these notices meanwhile.
            if draft and all(heads.get(head.topic) == head for head in draft.heads):
                messages += _drafted_alert(uow, draft)
        _start(uow, messages)
        return next_dispatch_at(uow)


def send_trial(engine: Engine) -> str:
    """Start a trial alert, and return the id of its run."""
    with engine.transaction(LockScope.RUN) as uow:
        if copies.sends_nothing(uow.global_state):
            raise StoreHeld
        if ALERT not in uow.definitions.own_workflows:
            raise NotFound(
                "The definitions in use have no `alerts`. "
                "A change to them takes effect with `counterfoil apply`."
            )
        return _start(uow, [(ALERT, summary.of_trial(uow))])[0]


def set_console(engine: Engine, url: str | None) -> None:
    """Store the console's URL, since a worker on any machine may have to link to it."""
    with engine.read_only() as uow:
        if notices.console_url(uow.conn) == url:
            return
    with engine.store.write(LockScope.RUN) as conn:
        locks.lock_dispatcher(conn)
        notices.set_console_url(conn, url)


def _subscriptions(uow: UnitOfWork) -> Subscriptions | None:
    """Return None in a held copy. Its notices wait, since they may be the original store's."""
    return None if copies.sends_nothing(uow.global_state) else uow.definitions.subscriptions


def _due_at(subscriptions: Subscriptions, head: Head) -> float:
    if subscriptions.alerting is None:
        return head.arose_at
    return alerts.due_at(subscriptions.alerting, head.throttle, head.arose_at, head.tell_by)


def _for_one_alert(alerting: Alerting, heads: Sequence[Head], now: float) -> list[Head]:
    """Return the topics that are due. If any is, include those that are still being batched."""
    due = [
        head
        for head in heads
        if alerts.due_at(alerting, head.throttle, head.arose_at, head.tell_by) <= now
    ]
    return due and [
        head
        for head in heads
        if head in due or max(head.arose_at, alerts.quiet_until(head.throttle)) <= now
    ]


def _draft(uow: UnitOfWork) -> _Draft | None:
    subscriptions = uow.definitions.subscriptions
    if subscriptions is None or (alerting := subscriptions.alerting) is None:
        return None
    causes = [
        head
        for head in notices.heads(uow.conn)
        if head.topic not in (BACKLOG, CALLBACKS) and not outages.news_of(head.topic)
    ]
    if not (included := _for_one_alert(alerting, causes, uow.now)):
        return None
    waiting = {head.topic: notices.waiting(uow.conn, head.topic) for head in included}
    found = summary.still_true(uow, waiting)
    items = [item for of_cause in found.values() for item in of_cause]
    return _Draft(
        included,
        [each.number for of_cause in waiting.values() for each in of_cause],
        {
            head.topic: alerts.throttle_after(alerting, head.throttle, head.arose_at, uow.now)
            for head in included
            if head.topic in found
        },
        summary.of_steps(uow, items) if items else None,
    )


def _drafted_alert(uow: UnitOfWork, draft: _Draft) -> Iterator[_Message]:
    notices.remove(uow.conn, draft.numbers)
    for topic, throttle in draft.throttles.items():
        notices.set_throttle(uow.conn, topic, throttle)
    if draft.input:
        yield ALERT, draft.input


def _outage_alert(
    uow: UnitOfWork, alerting: Alerting, news: OutageNews, heads: Sequence[Head]
) -> Iterator[_Message]:
    statuses = []
    for head in _for_one_alert(alerting, heads, uow.now):
        if status := outages.take_if_true(uow, head.topic):
            statuses.append(status)
            # The other two can only follow an opening, so they need no quiet period of their own.
            if news is OutageNews.BREAKER_OPEN:
                throttle = alerts.throttle_after(alerting, head.throttle, head.arose_at, uow.now)
                notices.set_throttle(uow.conn, head.topic, throttle)
    if statuses:
        yield ALERT, summary.of_outages(uow, news, statuses)


def _backlog(uow: UnitOfWork) -> Iterator[_Message]:
    if notices.take(uow.conn, BACKLOG) and (given := summary.of_backlog(uow)):
        yield ALERT, given


def _callbacks(uow: UnitOfWork, subscriptions: Subscriptions) -> Iterator[_Message]:
    console = notices.console_url(uow.conn)
    for notice in notices.take(uow.conn, CALLBACKS, _MOST_AT_ONCE):
        news, at, data = values.decode(notice.about)
        data["url"] = console and f"{console}/requests/{data['id']}"
        body = {"type": f"run.{news}", "timestamp": summary.timestamp(at), "data": data}
        for name in subscriptions.callbacks_for(data["initiator"], data["workflow"]):
            yield callback_name(name), {"webhook": body}


def _start(uow: UnitOfWork, messages: Sequence[_Message]) -> list[str]:
    """Start a run for each message. The ids are random, so nobody can have taken one first."""
    ids, rows = [], Batch()
    numbers = runs.new_numbers(uow.conn, len(messages))
    for number, (workflow, given) in zip(numbers, messages, strict=True):
        ids.append(f"{'alert' if workflow == ALERT else 'callback'}:{secrets.token_hex(12)}")
        plan = uow.definitions.own_workflows[workflow].plan
        intent = Intent(ids[-1], workflow, given)
        rows.extend(begin_run(uow, number, plan, intent, alerts.INITIATOR).rows())
    rows.write(uow.conn)
    return ids
