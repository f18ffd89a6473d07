"""Checks that an action leads to one of its declared outcomes, unless something else intervenes."""

from app.policy.events import AttemptReported, DeadlinePassed, role_of
from app.policy.model.enums import ActionName, Kind
from app.policy.rules.step_state import shown_state
from tests.simulation.truth import require

_BY_A_WORKER = (ActionName.CHECK, ActionName.RETRY, ActionName.RISK_DUPLICATE)
# These actions only allow a send, which happens at some later time.
_UNCHECKED = (ActionName.REVISE, ActionName.APPROVE)


def promise(story, choice, operation):
    if operation.step is None or operation.action in _UNCHECKED:
        return
    if operation.action in _BY_A_WORKER:
        story.promises[operation.id] = choice
    else:
        _check(story, choice)


def check_promises(story, news):
    for operation, choice in [*story.promises.items()]:
        own = [event.data for _, event, run in news if run.id == choice.command.run]
        causes = [data for data in own if role_of(data) in ("observation", "manual")]
        if not causes and not any(isinstance(data, DeadlinePassed) for data in own):
            continue
        del story.promises[operation]
        first = causes[0] if len(causes) == 1 else None
        is_its_report = isinstance(first, AttemptReported) and first.attempt.operation == operation
        if is_its_report and not any(isinstance(data, DeadlinePassed) for data in own):
            _check(story, choice)


def _check(story, choice):
    command = choice.command
    step = story.record.step(f"{command.run}/{command.step}")
    if step.in_flight and step.in_flight.kind is Kind.WRITE and command.action not in _BY_A_WORKER:
        return  # That write's report decides what follows.
    declared = choice.offered.outcomes
    is_declared = shown_state(step) in declared or step.state in declared
    require(is_declared, "outcomes are declared", (command.action, shown_state(step), declared))
    story.tally["outcome checked", command.action] += 1
