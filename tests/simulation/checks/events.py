"""What must hold of each event as it is added."""

import dataclasses

from app.policy import facts
from app.policy.vocabulary import Direction, ErrorCode, Kind, State
from tests.simulation.checks import claims, doubts, sends
from tests.simulation.stage import START
from tests.simulation.truth import require

_AT_REST = (State.RESOLVED, State.DUPLICATED, State.COMPENSATION_INCOMPLETE)


def check_event(story, before, event, after):
    fact, step = event.fact, before and before.steps.get(event.step)
    story.tally["event", type(fact).__name__] += 1
    story.tally["run", after.state] += before is None or before.state is not after.state
    match fact:
        case facts.Crashed(trace):
            require(False, "our own code does not raise", trace)
        case facts.Observed(seen=seen) if seen.code is ErrorCode.EXECUTION_FAILED:
            require(False, "our own code does not raise", seen.trace)
        case facts.Began(attempt):
            require(step.flight is None, "one attempt at a time", event)
            sends.check_began(story, before, step)
            story.tally["state", State.RUNNING] += attempt.kind is Kind.WRITE
            if attempt.kind is Kind.WRITE:
                sends.check_write_began(story, before, step, attempt)
        case facts.Cleared():
            doubts.check_cleared(story, before, step, fact)
        case facts.Linked():
            _check_link(before, event)
        case facts.Concluded(state, ending):
            claims.check_grounds(story, after, after.steps[event.step])
            story.tally["state", state] += 1
            story.tally["ending", ending] += ending is not None
        case facts.InputBuilt():
            story.tally["state", State.READY] += 1
    if step:
        now = after.steps[event.step]
        is_same = (step.claim, step.ending, step.input) == (now.claim, now.ending, now.input)
        # What a command changes is covered by the command's own move of the revision.
        is_commanded = facts.role_of(fact) in ("manual", "receipt") and event.caused_by
        is_same &= step.evidence.references == now.evidence.references
        require(is_same or is_commanded or now.revision > step.revision, "revisions move", event)


def _check_link(run, event):
    fact = event.fact
    twins = [
        link
        for link in run.links(run.steps[fact.parent])
        if (link.direction, link.target) == (fact.direction, fact.target)
    ]
    require(not twins and event.step not in run.steps, "one withdrawal for a reference", event)
    if event.source == "counterfoil":
        require(fact.direction is Direction.RELEASE, "only a person withdraws", event)
        is_over = all(step.claim in _AT_REST for step in run.forward)
        require(is_over, "a release waits for the forward work and its doubts", event)


def brief(value):
    """For the trace: a fact without the fields that are at their default."""
    if not dataclasses.is_dataclass(value):
        return f"{value % START:.1f}" if isinstance(value, float) else str(value)[:60]
    fields = (
        f"{field.name}={brief(getattr(value, field.name))}"
        for field in dataclasses.fields(value)
        if getattr(value, field.name) != field.default
        and field.name not in ("request", "timeout", "excerpt", "result")
    )
    return f"{type(value).__name__}({', '.join(fields)})"
