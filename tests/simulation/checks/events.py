"""Checks each event as it is added."""

import dataclasses

from app.policy.events import (
    AbsenceConfirmed,
    AttemptReported,
    AttemptStarted,
    CompensationCreated,
    InputBuilt,
    ManualReceipt,
    RunQuarantined,
    StateChanged,
    role_of,
)
from app.policy.model.enums import Direction, ErrorCode, Kind, State
from app.policy.reducer.retraction import retraction_of
from tests.simulation.checks import claims, doubts, sends
from tests.simulation.stage import START
from tests.simulation.truth import require

_AT_REST = (State.RESOLVED, State.DUPLICATED, State.COMPENSATION_INCOMPLETE)


def check_event(story, before, event, after):
    data, step = event.data, before and before.steps.get(event.step)
    story.tally["event", type(data).__name__] += 1
    story.tally["run", after.state] += before is None or before.state is not after.state
    match data:
        case RunQuarantined(trace):
            require(False, "our own code does not raise", trace)
        case AttemptReported(observation=seen) if seen.code is ErrorCode.EXECUTION_FAILED:
            require(False, "our own code does not raise", seen.trace)
        case AttemptStarted(attempt):
            require(step.in_flight is None, "one attempt at a time", event)
            sends.check_began(story, before, step)
            story.tally["state", State.RUNNING] += attempt.kind is Kind.WRITE
            if attempt.kind is Kind.WRITE:
                sends.check_write_began(story, before, step, attempt)
        case AbsenceConfirmed():
            doubts.check_cleared(story, before, step, data)
        case ManualReceipt():
            history = story.record.events[after.id][: event.id]
            undone = retraction_of(after, after.steps[step.name], history, event.id, "").evidence
            require(undone == step.evidence, "retracting at once restores the evidence", undone)
        case CompensationCreated():
            _check_link(before, event)
        case StateChanged(state, ending):
            claims.check_grounds(story, after, after.steps[event.step])
            story.tally["state", state] += 1
            story.tally["ending", ending] += ending is not None
        case InputBuilt():
            if step.parent:
                undone = before.steps[step.parent].input or data.input
                story.truth.steps[f"{after.id}/{step.name}"].undoes_input = undone
            story.tally["state", State.READY] += 1
    if step:
        now = after.steps[event.step]
        is_same = (step.state, step.ending, step.input) == (now.state, now.ending, now.input)
        # A command raises the revision itself, so the events that it causes need not.
        is_commanded = role_of(data) in ("manual", "receipt") and event.caused_by
        is_same &= step.evidence.references == now.evidence.references
        require(is_same or is_commanded or now.revision > step.revision, "revisions move", event)


def _check_link(run, event):
    data = event.data
    twins = [
        compensation
        for compensation in run.compensations(run.steps[data.parent])
        if (compensation.direction, compensation.target) == (data.direction, data.target)
    ]
    require(not twins and event.step not in run.steps, "one withdrawal for a reference", event)
    if event.source == "counterfoil" and not (run.rolls_back and data.direction == "withdrawal"):
        require(data.direction is Direction.RELEASE, "only a person withdraws", event)
        is_over = all(step.state in _AT_REST for step in run.forward)
        require(is_over, "a release waits for the forward work and its doubts", event)


def brief(value):
    """Describe an event for the trace, without the fields that are at their default."""
    if not dataclasses.is_dataclass(value):
        return f"{value % START:.1f}" if isinstance(value, float) else str(value)[:60]
    fields = (
        f"{field.name}={brief(getattr(value, field.name))}"
        for field in dataclasses.fields(value)
        if getattr(value, field.name) != field.default
        and field.name not in ("request", "timeout", "excerpt", "result")
    )
    return f"{type(value).__name__}({', '.join(fields)})"
