"""Build the content of an alert, which is the input of the run that sends it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from app.engine.core.unit_of_work import UnitOfWork
from app.policy import alerts
from app.policy.model.enums import Category
from app.policy.rules.traffic.outages import BreakerStatus, OutageNews
from app.storage.queries import metrics
from app.storage.runtime import notices
from app.values import Json
from app.wording import alerts as wording
from app.wording import outages
from app.wording.alerts import Digest, Item

_RANK = {category.value: rank for rank, category in enumerate(Category)}


def still_true(
    uow: UnitOfWork, taken: Mapping[str, Sequence[notices.Waiting]]
) -> dict[str, list[Item]]:
    """Return, by cause, the steps whose notices still apply. Each is listed once per cause."""
    subscriptions = uow.definitions.subscriptions
    wanted = {topic: {(each.run, each.about) for each in found} for topic, found in taken.items()}
    items: dict[str, list[Item]] = {}
    for each in notices.steps_of(uow.conn, {run for found in wanted.values() for run, _ in found}):
        alert_state, place = each.alert_state, (each.number, each.step)
        if not (
            subscriptions
            and alert_state.category
            and subscriptions.alerts_on(each.initiator, each.test)
        ):
            continue
        for concern in alerts.concerns(alert_state):
            if place in wanted.get(cause := alerts.cause(concern, each.adapter, alert_state), ()):
                names = (each.run, each.step, each.workflow, each.adapter, bool(each.test))
                codes = (alert_state.state, alert_state.category, each.error, alert_state.deadline)
                items.setdefault(cause, []).append(Item(concern, *names, *codes))
    return items


def of_steps(uow: UnitOfWork, items: Sequence[Item]) -> Json:
    counts = Counter(item.concern for item in items)
    items = sorted(items, key=lambda item: (_RANK[item.category], item.deadline or float("inf")))
    return _input(_digest(uow, "alert.steps", wording.subject(counts), items))


def of_backlog(uow: UnitOfWork) -> Json | None:
    size = _dead_letters(uow)
    return _input(_digest(uow, "alert.backlog", wording.backlog(size))) if size else None


def of_outages(uow: UnitOfWork, news: OutageNews, statuses: Sequence[BreakerStatus]) -> Json:
    digest = _digest(uow, f"alert.{news}", outages.subject(news, statuses))
    given = _input(replace(digest, breakers=statuses))
    given["webhook"]["data"]["breakers"] = [
        {"adapter": s.adapter, "since": s.since and timestamp(s.since), "waiting": s.waiting}
        for s in statuses
    ]
    return given


def of_trial(uow: UnitOfWork) -> Json:
    return _input(_digest(uow, "alert.trial", wording.TRIAL))


def timestamp(at: float) -> str:
    return f"{datetime.fromtimestamp(int(at), UTC):%Y-%m-%dT%H:%M:%SZ}"


def _digest(uow: UnitOfWork, kind: str, subject: str, items: Sequence[Item] = ()) -> Digest:
    console = notices.console_url(uow.conn)
    return Digest(kind, subject, uow.now, console, _dead_letters(uow), items)


def _dead_letters(uow: UnitOfWork) -> int:
    """Count the dead letters, without internal runs: a failed alert must not cause another."""
    ours = sum(size for _, dead, size in notices.undelivered(uow.conn) if dead)
    return sum(group.size for group in metrics.backlog(uow.conn) if group.dead) - ours


def _input(digest: Digest) -> Json:
    counts = Counter(item.concern for item in digest.items)
    data = {
        **{concern.value: counts[concern] for concern in alerts.Concern},
        "causes": [
            {"concern": concern, "adapter": adapter, "state": state, "code": code, "count": size}
            for (concern, adapter, state, code), size in digest.causes[: wording.MOST_LISTED]
        ],
        "steps": [
            {
                **item._asdict(),
                "deadline": item.deadline and timestamp(item.deadline),
                "url": digest.link(item),
            }
            for item in digest.listed
        ],
        "dead_letters": digest.dead_letters,
        "url": digest.link(),
    }
    return {
        "subject": digest.subject,
        "text": wording.for_mail(digest),
        # Slack reads `text` and `unfurl_links`, and ignores the rest.
        "webhook": {
            "type": digest.type,
            "timestamp": timestamp(digest.now),
            "text": wording.for_slack(digest),
            "unfurl_links": False,
            "data": data,
        },
    }
