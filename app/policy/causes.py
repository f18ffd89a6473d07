"""Groups the worklist's steps by cause, and decides which actions fit each group.

These are counts and suggestions. Each action is still decided for each step when it is taken.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import groupby
from typing import NamedTuple

from app.policy.actions.table import ON_STEP
from app.policy.model.context import GlobalState, StepContext
from app.policy.model.enums import ActionName, Category, State
from app.policy.model.frozen import frozen, replace
from app.policy.model.reasons import Reason
from app.policy.rules import contract_gaps, copies, write_permission
from app.policy.worklist import WorklistStatus

RECONCILE = "reconcile"
# A burst ends when no step gets stuck for this long.
QUIET = 3600
# A smaller burst is counted together with the small bursts beside it.
_LARGE_BURST = 10
_OF_RULES = (Reason.RULE_FAILED, Reason.DENIED, Reason.NEEDS_APPROVAL, Reason.APPROVAL_STALE)
_CALLS = (ActionName.CHECK, ActionName.RETRY)
_DECISIONS = (ActionName.APPROVE, ActionName.ADOPT)


class StepCause(NamedTuple):
    """What a step's row stores, so that causes can be counted without reading any run."""

    cause: str | None = None  # A code. For a policy rule, the names of the rules follow it.
    offers: str | None = None  # The fitting actions, with spaces between them.
    calls_from: float | None = None  # A check or a retry is refused until this time.


NO_CAUSE = StepCause()


def cause_of(ctx: StepContext, status: WorklistStatus, reason: str | None) -> StepCause:
    if reason is None or status.category is Category.ACCEPTED_RISK:
        return NO_CAUSE
    code = reason.partition(": ")[0]  # The rest may be the destination's words, and sensitive.
    if ctx.step.ending:
        return StepCause(code)
    if code in _OF_RULES:
        code += ": " + ", ".join(each.rule for each in write_permission.unapproved_matches(ctx))
    offers = [name for name in _DECISIONS if ON_STEP[name].availability(ctx)[0]]
    if not status.dead:  # Its next call is made without a person.
        return StepCause(code, " ".join(offers) or None)
    # No review is due when a wait ends, so the row holds what will be available by then.
    calls_from = max(ctx.step.writes.wait_until, ctx.step.queries.wait_until)
    after_waits = replace(ctx.global_state, now=max(ctx.now, calls_from), windows={})
    later = replace(ctx, global_state=after_waits)
    calls = [n for n in _CALLS if _fits(n, status.state) and ON_STEP[n].availability(later)[0]]
    return StepCause(code, " ".join([*calls, *offers]) or None, calls_from or None)


def _fits(name: ActionName, state: State) -> bool:
    """A rejected request would be rejected again, so a retry is not suggested for it."""
    return state in ON_STEP[name].expected_in and state is not State.REJECTED


class Kind(NamedTuple):
    """What the steps of one cause share. Each field is also the name of a filter."""

    adapter: str
    state: str
    cause: str
    dead: bool


@frozen
class Cause:
    kind: Kind
    size: int
    first_at: float
    last_at: float
    last_run: int
    reason: str | None  # The whole reason, if every step has the same one.
    need_evidence: int
    offers: Counter[str]
    # The times that part it from the other causes of its kind, if there are any.
    since: float | None = None
    before: float | None = None


def offered(offers: str | None, size: int, waiting: int) -> Counter[str]:
    """Count the actions of steps with these offers. `waiting` of them may not be called yet."""
    return Counter({name: size - waiting * (name in _CALLS) for name in (offers or "").split()})


def grouped(parts: Iterable[Cause]) -> list[Cause]:
    """Join parts into causes. The largest that need a person come first.

    Each part must lie within one multiple of `QUIET`.
    """
    found: list[Cause] = []
    in_order = sorted(parts, key=lambda part: (part.kind, part.first_at))
    for _, alike in groupby(in_order, lambda part: part.kind):
        own = [*_with_small_ones_joined(_bursts(alike))]
        edges = [None, *(each.first_at // QUIET * QUIET for each in own[1:]), None]
        found += [replace(each, since=edges[n], before=edges[n + 1]) for n, each in enumerate(own)]
    return sorted(found, key=lambda each: (not each.kind.dead, -each.size, -each.last_at))


def _bursts(parts: Iterator[Cause]) -> Iterator[Cause]:
    burst = next(parts)
    for part in parts:
        if part.first_at - burst.last_at < QUIET:
            burst = _joined(burst, part)
        else:
            yield burst
            burst = part
    yield burst


def _with_small_ones_joined(bursts: Iterable[Cause]) -> Iterator[Cause]:
    for is_large, neighbours in groupby(bursts, lambda burst: burst.size >= _LARGE_BURST):
        alike = [*neighbours]
        yield from alike if is_large else [reduce(_joined, alike)]


def _joined(earlier: Cause, later: Cause) -> Cause:
    return Cause(
        earlier.kind,
        earlier.size + later.size,
        earlier.first_at,
        max(earlier.last_at, later.last_at),
        max(earlier.last_run, later.last_run),
        earlier.reason if earlier.reason == later.reason else None,
        earlier.need_evidence + later.need_evidence,
        earlier.offers + later.offers,
    )


def fitting_actions(cause: Cause, global_state: GlobalState) -> dict[str, int]:
    """Return the actions that fit, best first, each with the number of steps that it would take."""
    if copies.keeps_runs_as_they_are(global_state):
        return {}
    adapter, state, _, dead = cause.kind
    is_rate_limited = global_state.now < global_state.windows.get(adapter, 0.0)
    names = _DECISIONS if is_rate_limited else (*_CALLS, *_DECISIONS)
    found: dict[str, int] = {name: cause.offers[name] for name in names if cause.offers[name]}
    contract = global_state.contracts.get(adapter)
    if dead and state == State.UNKNOWN and contract and contract_gaps.has_outside_effects(contract):
        found[RECONCILE] = cause.size
    return found
