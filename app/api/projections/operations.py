"""Builds the API's view of an operation. An accepted command may not be carried out yet."""

from collections.abc import Iterator

from app.engine.commands.submit import FORBIDDEN, STALE
from app.engine.core.journal import Journal
from app.policy.access import Actor
from app.policy.actions.availability import run_actions, step_actions
from app.policy.actions.table import SPECS
from app.policy.events import (
    ActionDropped,
    ActionTaken,
    AttemptReported,
    Event,
    LeaseExpired,
    StateChanged,
)
from app.policy.model.run import Run
from app.policy.reducer import apply
from app.policy.reducer.operator import REQUESTABLE
from app.policy.worklist import worklist_status
from app.storage.runtime.operations import Operation
from app.values import Json
from app.wording import initiator, states
from app.wording import operations as words
from app.wording.actions.table import who_may_take
from app.wording.placeholders import say
from app.wording.reasons import REASONS
from app.wording.timeline import text_of


def as_received(operation: Operation, actor: Actor) -> Json:
    """Describe the operation from its stored record alone, so a repeat gets the same answer."""
    waits = operation.action in REQUESTABLE or operation.linked is not None
    if operation.refusal:
        completion, message = None, words.NOT_APPLIED
    elif waits:
        completion, message = "pending", words.PENDING
    else:
        completion, message = "completed", words.recorded(operation.actor, operation.action)
    return {
        **vars(operation),
        "status": "refused" if operation.refusal else "accepted",
        "code": operation.refusal,
        "completion": completion,
        "completed_at": operation.received_at if completion == "completed" else None,
        "message": message,
        "outdated": False,
        "state": operation.state if actor.sees_evidence else None,
    }


def current_view(journal: Journal, operation: Operation, actor: Actor) -> Json:
    """Describe the operation as it is now, including whether a worker has carried it out."""
    view = as_received(operation, actor)
    if view["completion"] != "pending" or operation.step is None:
        return view
    events = journal.uow.events(journal.number)
    ending = next((event for event in events if _completes(event, operation)), None)
    ctx = journal.context(operation.linked or operation.step)
    if ending is None:
        if operation.linked and worklist_status(ctx).dead:
            message = words.needs_review(states.claim(ctx))
            return {**view, "completion": "needs_review", "message": message}
        return view
    return {
        **view,
        "completion": "dropped" if isinstance(ending.data, ActionDropped) else "completed",
        "completed_at": ending.learned_at,
        "message": states.claim(ctx) if operation.linked else text_of(ending, ctx),
        "outdated": not operation.linked and _has_changed_since(journal, ending, operation.step),
    }


def why_refused(journal: Journal, operation: Operation, actor: Actor) -> str:
    run, action = journal.run, operation.action
    if operation.refusal == FORBIDDEN:
        return f"{words.NOT_APPLIED} {who_may_take(action, SPECS[action].role)}"
    if operation.refusal == STALE:
        return _why_stale(journal, operation, actor)
    if operation.step is None:
        found = run_actions(run, journal.uow.global_state)[action]
        reason = REASONS[found.why]
    else:
        ctx = journal.context(operation.step)
        found = step_actions(ctx)[action]
        reason = say(found.why, ctx) if actor.sees_evidence else initiator.of_step(ctx)
    # A stored refusal can be read again after its cause has passed.
    return words.unavailable(None if found.available else reason)


def _completes(event: Event, operation: Operation) -> bool:
    match event.data:
        case AttemptReported(attempt) | LeaseExpired(attempt):
            return attempt.operation == operation.id
        case ActionDropped(dropped):
            return dropped == operation.id
        case StateChanged(_, ending):
            return ending is not None and event.step == operation.linked
    return False


def _has_changed_since(journal: Journal, ending: Event, step: str) -> bool:
    """Return whether something other than this event and its consequences has changed the step."""
    consequences, revision = {ending.id}, None
    for event, run in _replayed(journal):
        if event.id == ending.id or event.caused_by in consequences:
            consequences.add(event.id)
            revision = run.steps[step].revision
    return revision != journal.run.steps[step].revision


def _replayed(journal: Journal) -> Iterator[tuple[Event, Run]]:
    """Yield each event after the first, with the run as that event left it."""
    first, *rest = journal.uow.events(journal.number)
    run = apply.start(journal.run.id, first, journal.workflow.plan)
    for event in rest:
        run = apply.apply(run, event)
        yield event, run


def _why_stale(journal: Journal, operation: Operation, actor: Actor) -> str:
    run = journal.run
    seen = run.steps[operation.step] if operation.step else run
    if seen.revision == operation.revision:
        return words.other_basis(operation.action)
    if operation.step is None:
        state = initiator.of_run(run, [journal.context(step.name) for step in run.forward])[1]
    else:
        ctx = journal.context(operation.step)
        state = states.claim(ctx) if actor.sees_evidence else initiator.of_step(ctx)
    command = _latest_unseen_command(journal, operation) if actor.sees_evidence else None
    if command and isinstance(command.data, ActionTaken):
        return words.stale(state, (command.source, command.data.action))
    return words.stale(state, None)


def _latest_unseen_command(journal: Journal, operation: Operation) -> Event | None:
    found = None
    for event, run in _replayed(journal):
        if isinstance(event.data, ActionTaken) and operation.step in (None, event.step):
            revision = run.steps[operation.step].revision if operation.step else run.revision
            found = event if revision > operation.revision else found
    return found
