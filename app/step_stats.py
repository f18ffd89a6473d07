"""Keeps each step's counts and latest events, for search and filters. No decision reads them."""

import re
from collections.abc import Collection
from typing import NamedTuple, assert_never, get_args

from app.policy import events
from app.policy.events import ActionTaken, AttemptStarted, Event, EventData
from app.policy.model.context import GlobalState, context_of
from app.policy.model.contract import Contract
from app.policy.model.enums import ActionName, ActorFamily, EventFamily, Kind, State
from app.policy.model.frozen import frozen, replace
from app.policy.model.run import Run
from app.policy.worklist import worklist_status

SYSTEM = "counterfoil"
UNKNOWN = "unknown"
EVENT_KINDS = {kind.TYPE.stored_name: kind.TYPE.api_name for kind in get_args(EventData)}
_WORKERS = ("job", "runner", "task")
_SERVICE = ActorFamily.SERVICE.value  # A database driver binds a plain string much faster.


@frozen
class StepStats:
    actor: str
    actor_family: str
    moved_at: float  # Its latest event that is not a note, or when it became a dead letter.
    latest_event: str | None = None
    dispatch: str | None = None
    attempts: int = 0
    automatic_retries: int = 0
    manual_retries: int = 0
    revivals: int = 0  # Actions that were taken while the step was a dead letter.
    family: str | None = None  # The family of the latest event that has one.
    family_event: int = 0


class Totals(NamedTuple):
    """The totals for one step, or for all the steps of a run."""

    attempts: int
    manual_retries: int
    retries: int
    latest_family: str | None
    dominant_family: str | None
    families: list[EventFamily]


def begin(run: Run) -> StepStats:
    return StepStats(run.initiator, _SERVICE, run.started_at)


def after(stats: StepStats, event: Event, before: Run, global_state: GlobalState) -> StepStats:
    """Return the statistics after one of the step's own events."""
    data, at = event.data, event.learned_at
    match data:  # The cases are tried in order, so the common events come first.
        case AttemptStarted():
            stats = _with_attempt(stats, event, data, before)
        case events.StateChanged() | events.AttemptReported() | events.InputBuilt():
            pass
        case ActionTaken():
            stats = _with_action(stats, event, data, _was_dead(event, before, global_state))
        case events.CompensationCreated():
            family = ActorFamily.SYSTEM if event.source == SYSTEM else ActorFamily.OPERATOR
            stats = StepStats(event.source, family, at)
        case events.Adopted() | events.ReplyReread():
            pass
        case events.NoteAdded():
            at = stats.moved_at
        case (
            events.RulesEvaluated() | events.WaitRequested() | events.AbsenceConfirmed()
            | events.CallbackReceived() | events.LeaseExpired() | events.JobOverran()
            | events.KeyRenewed()
            | events.ReceiptDisputed() | events.SecretChanged() | events.RequestChanged()
            | events.MayHaveSent() | events.InputFailed() | events.InputRevised()
            | events.InputCorrected() | events.InputRechecked() | events.ActionDropped()
            | events.Approved() | events.ManualReceipt() | events.RiskAccepted() | events.Waived()
            | events.ReceiptRetracted() | events.WriteHeld()
            | events.UncertaintyAccepted() | events.Stopped() | events.RunQuarantined()
        ):  # fmt: skip
            pass  # These change only `moved_at` and `latest_event`.
        case _:
            if not isinstance(data, events.RunEvent | events.FlowEvent):
                assert_never(data)
    return replace(stats, moved_at=at, latest_event=data.TYPE.api_name)


def as_dead_letter(stats: StepStats, now: float) -> StepStats:
    """Return the statistics of a step that has just become a dead letter.

    That needs no event of its own: a stop, a deadline, an edit or another step can cause it.
    """
    return replace(stats, moved_at=max(stats.moved_at, now))


def totals(steps: Collection[tuple[StepStats, bool]]) -> Totals:
    """Add up the steps' statistics. Each comes with whether its step is a dead letter now."""
    manual = sum(stats.manual_retries for stats, _ in steps)
    automatic = sum(stats.automatic_retries for stats, _ in steps)
    counts = {
        EventFamily.DEAD_LETTER: sum(stats.revivals + dead for stats, dead in steps),
        EventFamily.MANUAL_RETRY: manual,
        EventFamily.RETRY: automatic,
    }
    seen = [family for family in EventFamily if counts[family]]
    latest = max((stats for stats, _ in steps), key=lambda stats: stats.family_event).family
    return Totals(
        sum(stats.attempts for stats, _ in steps),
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


def _with_attempt(stats: StepStats, event: Event, data: AttemptStarted, before: Run) -> StepStats:
    attempt, is_write = data.attempt, data.attempt.kind is Kind.WRITE
    dispatch = f"{event.source} #{attempt.lease}"
    stats = replace(stats, dispatch=dispatch, attempts=stats.attempts + is_write)
    is_first = is_write and not before.steps[event.step or ""].writes.lease
    if is_first or attempt.operation:
        return stats  # The actor stays the person who started the run or requested the attempt.
    stats = replace(stats, actor=SYSTEM, actor_family=ActorFamily.SYSTEM)
    if not is_write:
        return stats
    retries = stats.automatic_retries + 1
    return replace(
        stats, automatic_retries=retries, family=EventFamily.RETRY, family_event=event.id
    )


def _with_action(stats: StepStats, event: Event, data: ActionTaken, was_dead: bool) -> StepStats:
    stats = replace(stats, actor=event.source, actor_family=ActorFamily.OPERATOR)
    if was_dead:
        family = EventFamily.DEAD_LETTER
        stats = replace(stats, revivals=stats.revivals + 1, family=family, family_event=event.id)
    if not _is_manual_retry(data.action):
        return stats
    retries = stats.manual_retries + 1
    return replace(
        stats, manual_retries=retries, family=EventFamily.MANUAL_RETRY, family_event=event.id
    )


def _is_manual_retry(action: ActionName) -> bool:
    match action:
        case ActionName.RETRY | ActionName.RISK_DUPLICATE:
            return True
        case ActionName.ADOPT:
            return False
        case (
            ActionName.CHECK | ActionName.WAIT | ActionName.REVISE | ActionName.APPROVE
            | ActionName.ATTACH_RECEIPT | ActionName.WITHDRAW | ActionName.ACCEPT_UNCERTAINTY
            | ActionName.RETRACT
            | ActionName.WAIVE | ActionName.STOP | ActionName.CONFIRM | ActionName.MARK_HANDLED
        ):  # fmt: skip
            return False
    assert_never(action)


def _was_dead(event: Event, run: Run, global_state: GlobalState) -> bool:
    """Tell whether the step was an unresolved dead letter just before the event.

    This uses the contract of its last write and ignores pauses, so that a replay gives the same
    answer.
    """
    step = run.steps[event.step or ""]
    if step.state is State.POLICY_BLOCKED:
        return True
    contract = (
        global_state.bound(step.writes.binding) if step.writes.binding else Contract(step.adapter)
    )
    then = GlobalState(
        event.learned_at, {step.adapter: contract}, global_state.bound, global_state.plan
    )
    return step.ending is None and worklist_status(context_of(run, step.name, then)).dead
