"""The text of alerts, for Slack and for mail. It contains only names, states and codes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any, NamedTuple

from app.policy.alerts import Alerting, Concern, Subscription
from app.policy.model.enums import Category, State
from app.policy.rules.traffic.outages import BreakerStatus
from app.wording.outages import of_status
from app.wording.phrases import moment, series, span
from app.wording.states import CATEGORIES, HEADLINES, NOT_BUILT, PARTIAL_HEADLINES

Cause = tuple[str, str, str, str | None]

MOST_LISTED = 10
TRIAL = "This is a trial, and nothing is wrong"


class Item(NamedTuple):
    """One step, and one reason to alert about it."""

    concern: str
    run: str
    step: str
    workflow: str
    adapter: str
    test: bool
    state: str
    category: str
    code: str | None
    deadline: float | None

    @property
    def cause(self) -> Cause:
        return self.concern, self.adapter, self.state, self.code


@dataclass(frozen=True)
class Digest:
    type: str
    subject: str
    now: float
    console: str | None
    dead_letters: int
    items: Sequence[Item] = ()  # The most pressing first.
    breakers: Sequence[BreakerStatus] = ()

    @cached_property
    def causes(self) -> list[tuple[Cause, int]]:
        return Counter(each.cause for each in self.items).most_common()

    @cached_property
    def listed(self) -> list[Item]:
        """List one step of each cause first, so that a common cause does not hide a rare one."""
        seen: Counter[Cause] = Counter()
        ranked = []
        for each in self.items:
            seen[each.cause] += 1
            if seen[each.cause] <= MOST_LISTED:
                ranked.append((seen[each.cause], each))
        return [each for _, each in sorted(ranked, key=lambda pair: pair[0])[:MOST_LISTED]]

    def link(self, item: Item | None = None) -> str | None:
        path = f"/runs/{item.run}/steps/{item.step}" if item else "/worklist"
        return self.console and self.console + path


def subject(counts: Mapping[str, int]) -> str:
    text = {
        Concern.NEEDS_PERSON: ("needs a person", "need a person"),
        Concern.NEEDS_A_LOOK: ("needs a look", "need a look"),
        Concern.DEADLINE_NEAR: ("is nearly out of time", "are nearly out of time"),
    }
    return series(_steps(counts[name], *text[name]) for name in Concern if counts.get(name))


def backlog(size: int) -> str:
    return f"Alerts are on, and {_steps(size, 'already needs', 'already need')} a person"


def _steps(size: int, one: str, many: str) -> str:
    return f"1 step {one}" if size == 1 else f"{size:,} steps {many}"


def for_mail(digest: Digest) -> str:
    """Return the alert as plain text, with no markup."""
    lines = _lines(digest, str, lambda words, url: f"{words}\n  {url}")
    return "\n\n".join(lines) + "\n"


def for_slack(digest: Digest) -> str:
    """Put names in backticks, so that `_a_` or `a:b:` is not read as italics or an emoji."""
    lines = _lines(
        digest,
        lambda name: f"`{escape(name, quote=False)}`",
        lambda words, url: f"{words} <{escape(url, quote=False)}|Open>",
    )
    return "\n".join(lines)


def _lines(
    digest: Digest, name: Callable[[str], str], linked: Callable[[str, str], str]
) -> list[str]:
    def line(words: str, url: str | None) -> str:
        return linked(words, url) if url else words

    lines, causes = [f"Counterfoil: {digest.subject}."], digest.causes
    for status in digest.breakers[:MOST_LISTED]:
        lines.append(f"• {name(status.adapter)}: {of_status(status, digest.now)}")
    if len(digest.items) > MOST_LISTED:
        for (concern, adapter, state, code), size in causes[:MOST_LISTED]:
            near = ", nearly out of time" if concern == Concern.DEADLINE_NEAR else ""
            lines.append(f"{size:,} at {name(adapter)}{near}: {_state(state, code, name)}.")
        lines.append(f"Here are {MOST_LISTED} of them.")
    for item in digest.listed:
        about = f"{name(item.workflow)}, at {name(item.adapter)}{', a test' * item.test}"
        text = f"{_state(item.state, item.code, name)}. {_need(item, digest.now)}."
        lines.append(
            line(f"• {name(f'{item.run}/{item.step}')} ({about}): {text}", digest.link(item))
        )
    return [*lines, line(f"Dead letters on the worklist: {digest.dead_letters:,}.", digest.link())]


def _state(state: str, code: str | None, name: Callable[[str], str]) -> str:
    text = "Its effect needs a decision" if state == State.RESOLVED else HEADLINES[state]
    text = PARTIAL_HEADLINES.get(code, NOT_BUILT.get((state, code), text))
    return f"{text} ({name(code)})" if code and code != state else text


def _need(item: Item, now: float) -> str:
    if item.concern == Concern.DEADLINE_NEAR and item.deadline is not None:
        return f"Its key or its run's deadline ends at {moment(int(item.deadline), now)}"
    if item.category == Category.ACCEPTED_RISK:
        return "It will not be sent again"
    return CATEGORIES[Category(item.category)]


def of_alerting(alerting: Alerting) -> list[str]:
    return [
        "An alert goes out when a step starts to need a person, or its key or deadline is near.",
        f"It waits {span(alerting.gather)} to include other steps. The same cause is then muted "
        f"for {span(alerting.quiet)}. That time doubles while the cause continues, up to an hour.",
        f"Runs labelled test are {'included, and marked' if alerting.tests else 'left out'}.",
    ]


def of_receiver(name: str, document: Mapping[str, Any]) -> str:
    if "smtp" in document:
        how = "by mail"
    else:
        how = f"by {'a signed' if 'sign' in document['http'] else 'an unsigned'} webhook"
    doubt = "is repeated under its id" if "idempotency" in document else "waits for a person"
    return f"It goes to {name} {how}. One that may or may not have arrived {doubt}."


def of_subscription(wanted: Subscription) -> str:
    which = "a run" if wanted.workflows is None else f"a run of {series(wanted.workflows)}"
    return (
        f"A callback goes out when {which} that {wanted.initiator} started needs its confirmation "
        "or a correction, closes, expires or is reopened."
    )
