"""How a step got where it is: counts and latest events, to search by. No decision reads them."""

import re
from collections.abc import Collection
from typing import NamedTuple, get_args

from app.policy import facts
from app.policy.case import World, case_of
from app.policy.contract import Contract
from app.policy.facts import Event
from app.policy.families import ActorFamily, EventFamily
from app.policy.run import Run
from app.policy.vocabulary import ActionName, Kind, State
from app.policy.worklist import standing

SYSTEM = "counterfoil"
UNKNOWN = "unknown"
EVENT_KINDS = {kind.TYPE.stored_name: kind.TYPE.api_name for kind in get_args(facts.Fact)}
_RESENDS = (ActionName.RETRY, ActionName.RISK_DUPLICATE)
_WORKERS = ("job", "runner", "task")


_SERVICE = ActorFamily.SERVICE.value  # A database driver binds a plain string much faster.


class Trail(NamedTuple):
    actor: str
    actor_family: str
    moved_at: float  # The latest event but a note.
    latest_event: str | None = None
    dispatch: str | None = None
    attempts: int = 0
    automatic_retries: int = 0
    manual_retries: int = 0
    revivals: int = 0  # Commands that found it a dead letter.
    family: str | None = None  # Of its latest event that has one.
    family_event: int = 0


class Tally(NamedTuple):
    """Of one step, or of all a run's."""

    attempts: int
    manual_retries: int
    retries: int
    latest_family: str | None
    dominant_family: str | None
    families: list[EventFamily]


def begin(run: Run) -> Trail:
    return Trail(run.initiator, _SERVICE, run.started_at)


def after(trail: Trail, event: Event, before: Run, world: World) -> Trail:
    """For an event of the step's own."""
    fact, at = event.fact, event.learned_at
    if isinstance(fact, facts.Began):
        trail = _began(trail, event, fact, before)
    elif isinstance(fact, facts.Commanded):
        trail = _commanded(trail, event, fact, _was_dead(event, before, world))
    elif isinstance(fact, facts.Linked):
        family = ActorFamily.SYSTEM if event.source == SYSTEM else ActorFamily.OPERATOR
        trail = Trail(event.source, family, at)
    elif isinstance(fact, facts.Noted):
        at = trail.moved_at
    return Trail._make((*trail[:2], at, fact.TYPE.api_name, *trail[4:]))


def tally(steps: Collection[tuple[Trail, bool]]) -> Tally:
    """Each trail comes with whether its step is a dead letter now."""
    manual = sum(trail.manual_retries for trail, _ in steps)
    automatic = sum(trail.automatic_retries for trail, _ in steps)
    counts = {
        EventFamily.DEAD_LETTER: sum(trail.revivals + dead for trail, dead in steps),
        EventFamily.MANUAL_RETRY: manual,
        EventFamily.RETRY: automatic,
    }
    seen = [family for family in EventFamily if counts[family]]
    latest = max((trail for trail, _ in steps), key=lambda trail: trail.family_event).family
    return Tally(
        sum(trail.attempts for trail, _ in steps),
        manual,
        manual + automatic,
        EventFamily.DEAD_LETTER if any(dead for _, dead in steps) else latest,
        max(seen, key=counts.__getitem__, default=None),
        seen,
    )


def dispatch_family(dispatch: str | None) -> str:
    found = re.search(r"[^\W_]+", (dispatch or "").lower())
    if found is None:
        return UNKNOWN
    return "worker" if found[0] in _WORKERS else found[0]


def _began(trail: Trail, event: Event, fact: facts.Began, before: Run) -> Trail:
    attempt, is_write = fact.attempt, fact.attempt.kind is Kind.WRITE
    dispatch = f"{event.source} #{attempt.lease}"
    trail = trail._replace(dispatch=dispatch, attempts=trail.attempts + is_write)
    is_first = is_write and not before.steps[event.step or ""].writes.lease
    if is_first or attempt.operation:
        return trail  # It is the doing of whoever asked for it.
    trail = trail._replace(actor=SYSTEM, actor_family=ActorFamily.SYSTEM)
    if not is_write:
        return trail
    retries = trail.automatic_retries + 1
    return trail._replace(
        automatic_retries=retries, family=EventFamily.RETRY, family_event=event.id
    )


def _commanded(trail: Trail, event: Event, fact: facts.Commanded, was_dead: bool) -> Trail:
    trail = trail._replace(actor=event.source, actor_family=ActorFamily.OPERATOR)
    if was_dead:
        family = EventFamily.DEAD_LETTER
        trail = trail._replace(revivals=trail.revivals + 1, family=family, family_event=event.id)
    if fact.action not in _RESENDS:
        return trail
    retries = trail.manual_retries + 1
    return trail._replace(
        manual_retries=retries, family=EventFamily.MANUAL_RETRY, family_event=event.id
    )


def _was_dead(event: Event, run: Run, world: World) -> bool:
    """Under the contract of its last write and no pause, so that a replay finds the same."""
    step = run.steps[event.step or ""]
    if step.claim is State.POLICY_BLOCKED:
        return True
    contract = world.bound(step.writes.binding) if step.writes.binding else Contract(step.adapter)
    then = World(event.learned_at, {step.adapter: contract}, world.bound, world.plan)
    return standing(case_of(run, step.name, then)).dead
