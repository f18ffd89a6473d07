"""Log each opening and closing of a circuit breaker, and keep the notices about it."""

import logging
from collections.abc import Iterable
from functools import partial

from app.engine.core.transaction import Transaction
from app.policy import alerts
from app.policy.model.breaker import Breaker
from app.policy.rules.traffic.breaker import needs_a_person_at
from app.policy.rules.traffic.outages import RECHECK_AFTER, BreakerStatus, OutageNews
from app.storage.runtime import notices
from app.storage.runtime.batch import Notice

_OPENED = "The circuit breaker of %s is open. Its writes wait until a trial succeeds."
_CLOSED = "The circuit breaker of %s has closed after %.0f s."
log = logging.getLogger("counterfoil")


def report_changes(uow: Transaction, changed: Iterable[tuple[str, Breaker, Breaker]]) -> None:
    """Report the breakers that `Traffic.save` has opened or closed, under the lock that it took."""
    for adapter, before, after in changed:
        if after.outage and not before.outage:
            uow.once_committed.append(partial(log.warning, _OPENED, adapter))
            _add_or_cancel(uow, adapter, OutageNews.BREAKER_OPEN, OutageNews.BREAKER_CLOSED)
            _add(uow, OutageNews.BREAKER_NEEDS_PERSON, adapter, needs_a_person_at(after.outage))
        elif before.outage and not after.outage:
            lasted = uow.now - before.outage.since
            uow.once_committed.append(partial(log.info, _CLOSED, adapter, lasted))
            _add_or_cancel(uow, adapter, OutageNews.BREAKER_CLOSED, OutageNews.BREAKER_OPEN)
            notices.take(uow.conn, _topic(OutageNews.BREAKER_NEEDS_PERSON, adapter))


def news_of(topic: str) -> OutageNews | None:
    """Return what a topic says about a breaker, or None if it is about something else."""
    return next((news for news in OutageNews if topic.startswith(f"{news} ")), None)


def take_if_true(uow: Transaction, topic: str) -> BreakerStatus | None:
    """Remove a topic's notice, and return its breaker if the notice still applies."""
    uow.traffic.lock()  # Or a worker could cancel the notice while it is being sent.
    if not (taken := notices.take(uow.conn, topic)):
        return None
    news, status = news_of(topic), uow.traffic.status(taken[0].about)
    if (status.since is None) != (news is OutageNews.BREAKER_CLOSED):
        return None
    if news is OutageNews.BREAKER_NEEDS_PERSON and not status.needs_person:
        _add(uow, news, status.adapter, uow.now + RECHECK_AFTER)
        return None
    return status


def _add_or_cancel(uow: Transaction, adapter: str, news: OutageNews, opposite: OutageNews) -> None:
    """If the opposite has not been sent yet, what the team last heard is true again."""
    if not notices.take(uow.conn, _topic(opposite, adapter)):
        _add(uow, news, adapter, uow.now)


def _add(uow: Transaction, news: OutageNews, adapter: str, at: float) -> None:
    subscriptions = uow.definitions.subscriptions
    if subscriptions and subscriptions.alerting:
        notice = Notice(_topic(news, adapter), adapter, at, at + alerts.LONGEST_QUIET)
        notices.add(uow.conn, 0, [notice])


def _topic(news: OutageNews, adapter: str) -> str:
    return f"{news} {adapter}"
