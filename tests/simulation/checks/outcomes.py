"""An action's declared outcomes hold what follows, as long as nothing else comes between."""

from app.policy import facts
from app.policy.claims import shown
from app.policy.vocabulary import ActionName, Kind
from tests.simulation.truth import require

_BY_A_WORKER = (ActionName.CHECK, ActionName.RETRY, ActionName.RISK_DUPLICATE)
# These only let a send go ahead, at some later time.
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
        own = [event.fact for _, event, run in news if run.id == choice.command.run]
        causes = [fact for fact in own if facts.role_of(fact) in ("observation", "manual")]
        if not causes and not any(isinstance(fact, facts.Overdue) for fact in own):
            continue
        del story.promises[operation]
        first = causes[0] if len(causes) == 1 else None
        is_its_report = isinstance(first, facts.Observed) and first.attempt.operation == operation
        if is_its_report and not any(isinstance(fact, facts.Overdue) for fact in own):
            _check(story, choice)


def _check(story, choice):
    command = choice.command
    step = story.record.step(f"{command.run}/{command.step}")
    if step.flight and step.flight.kind is Kind.WRITE and command.action not in _BY_A_WORKER:
        return  # What follows is for that write's report to say.
    declared = choice.offered.outcomes
    is_declared = shown(step) in declared or step.claim in declared
    require(is_declared, "outcomes are declared", (command.action, shown(step), declared))
    story.tally["outcome checked", command.action] += 1
