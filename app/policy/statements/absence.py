"""Decides whether a statement shows that a step in doubt had no effect.

A false absence makes a second effect. So a person's word that the file is complete is not enough:
the effects of ours that it lists must bear that out.
"""

from collections.abc import Sequence

from app.policy.access import Actor
from app.policy.model.enums import Role
from app.policy.statements.model import Interval, Why
from app.policy.statements.steps import InDoubt, Sent

ROLE = Role.ADMIN


class Coverage:
    """What a statement can be trusted to cover."""

    def __init__(
        self, actor: Actor, interval: Interval | None, listed: Sequence[Sent], gap: Why | None
    ) -> None:
        """`listed` are the steps whose effects it certainly lists, in the order of their rows.

        `gap` is any sign that the file as a whole is incomplete.
        """
        self._actor, self._interval, self._gap = actor, interval, gap
        timed = [step for step in listed if step.began_at]
        self._latest = max((step.began_at for step in timed), default=0.0)
        self._earliest = min((step.ended_at for step in timed), default=0.0)
        self._is_newest_first = _is_newest_first([step.began_at for step in timed])
        self._accounts = {step.account for step in listed}

    def blocker(self, doubt: InDoubt) -> Why | None:
        """Return why the lack of a row does not show absence, or None if it does."""
        interval = self._interval
        if interval is None:
            return Why.NO_INTERVAL
        blockers = {
            Why.SENT_BEFORE: doubt.began_at < interval.start,
            Why.NOT_SETTLED: doubt.ended_at > self._settled_through(doubt),
            self._gap: self._gap is not None,
            # A file that was cut short, or exported too early, stops before the step's row.
            Why.NO_LATER_EFFECT: self._latest < doubt.later_from,
            # A later day's file lists later effects too. Only one from the interval rules it out.
            Why.OTHER_INTERVAL: self._earliest > interval.end,
            Why.NO_EARLIER_EFFECT: self._is_newest_first and self._earliest > doubt.began_at,
            Why.OTHER_ACCOUNT: not doubt.accounts <= self._accounts,
            Why.NEEDS_ADMIN: not self._actor.is_at_least(ROLE),
        }
        return doubt.blocker or next((why for why, holds in blockers.items() if holds), None)

    def through(self, doubt: InDoubt) -> float:
        """Return the latest end of a write whose effect the statement would have to list."""
        return min(self._settled_through(doubt), max(self._latest, doubt.ended_at))

    def _settled_through(self, doubt: InDoubt) -> float:
        interval = self._interval
        assert interval
        promised = doubt.absent_after if interval.is_absent_after else 0.0
        return interval.end - max(interval.settles_within, promised)


def _is_newest_first(times: Sequence[float]) -> bool:
    """Tell whether the file runs backwards in time, so that a cut would remove its oldest rows."""
    part = max(len(times) // 4, 1)
    return bool(times) and min(times[:part]) > max(times[-part:])
