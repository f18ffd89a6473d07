"""Decides whether a step's effect is in place, and whether later steps may proceed."""

from app.policy.model.context import StepContext
from app.policy.model.enums import PARTIAL_DELIVERY, SUCCESS_ENDINGS, Direction, Ending, RunState
from app.policy.model.run import Run
from app.policy.model.step import Step


def took_effect(step: Step) -> bool:
    """Tell whether the step has an effect that is complete, and not only queued."""
    return len(step.evidence.references) > len(step.evidence.queued)


def has_succeeded(step: Step) -> bool:
    return took_effect(step) and step.ending is not Ending.COUNTERACTED


def partly_succeeded(step: Step) -> bool:
    """Tell whether a mail missed some recipients, or may have. Later steps still proceed."""
    return step.error in PARTIAL_DELIVERY and has_succeeded(step)


def not_withdrawn(run: Run, step: Step) -> list[str]:
    """Return the references that later steps may use.

    An effect is left out if it was withdrawn, may have been, or is about to be.
    """
    withdrawn = [
        compensation.target
        for compensation in run.compensations(step)
        if compensation.direction is Direction.WITHDRAWAL
        and (
            compensation.ending is None
            or compensation.evidence.references
            or compensation.evidence.in_doubt
        )
    ]
    return [found for found in step.evidence.references if found not in withdrawn]


def effect_remains(run: Run, step: Step) -> bool:
    """Tell whether the step took effect and at least one of its effects is not being withdrawn."""
    return took_effect(step) and bool(not_withdrawn(run, step))


def is_fulfilled(run: Run) -> bool:
    """Tell whether the run closed with every effect complete and none withdrawn.

    The test is strict because callers act on this one value without reading the steps.
    """
    return run.state is RunState.CLOSED and all(
        effect_remains(run, step) and not partly_succeeded(step) for step in run.forward
    )


def kept_references(run: Run, step: Step) -> list[str]:
    """Return the references that nobody has asked to withdraw or release."""
    targets = [compensation.target for compensation in run.compensations(step)]
    return [reference for reference in step.evidence.references if reference not in targets]


def lets_proceed(run: Run, step: Step) -> bool:
    """Decide whether the steps that need this one may be sent.

    It must have ended with an effect that remains, or an admin must have let them proceed.
    """
    if step.ending is None:
        return False
    compensations = run.compensations(step)
    if step.evidence.references and compensations and not kept_references(run, step):
        return any(
            compensation.decisions.proceed and not took_effect(compensation)
            for compensation in compensations
        )
    if step.ending in SUCCESS_ENDINGS or step.decisions.proceed:
        return True
    # A duplicate-risk attempt succeeded, or the withdrawal of a duplicate was waived.
    return step.ending in (Ending.ACCEPTED_UNCERTAINTY, Ending.WAIVED) and took_effect(step)


def waiting_for(ctx: StepContext) -> Step | None:
    """Return the nearest earlier step that blocks this one."""
    run, ancestors = ctx.run, ctx.planned.ancestors
    # A shortcut for long runs: unless something is being undone, every success lets steps proceed.
    passing = SUCCESS_ENDINGS if ancestors and not has_compensations(run) else ()
    for name in ancestors:
        step = run.steps[name]
        if step.ending not in passing and not lets_proceed(run, step):
            return step
    return None


def has_compensations(run: Run) -> bool:
    for step in reversed(run.steps.values()):  # They come after the forward steps.
        return step.parent is not None
    return False


def known_values(run: Run) -> int:
    """Count the values that expressions can read. A failed input is rebuilt if this changes."""
    return len(run.corrections) + sum(
        len(step.evidence.references) + (step.evidence.result is not None)
        for step in run.steps.values()
    )


def forward_work_ended(run: Run) -> bool:
    # The last steps are the likeliest to be open.
    return all(_has_ended(step) for step in reversed(run.steps.values()) if step.parent is None)


def _has_ended(step: Step) -> bool:
    if step.ending is not None:
        return True
    evidence = step.evidence
    return bool(evidence.references) and not (
        evidence.queued or evidence.unsettled or step.in_flight
    )
