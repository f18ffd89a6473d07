"""Rules 11 and 12: what steps owe to, and wait for from, the other steps of their run."""

from app.policy.model.context import StepContext
from app.policy.model.enums import STANDING_ENDINGS, Direction, Ending, ErrorCode, RunState
from app.policy.model.run import Run
from app.policy.model.step import Step


def took_effect(step: Step) -> bool:
    return len(step.evidence.references) > len(step.evidence.queued)


def did_its_work(step: Step) -> bool:
    return took_effect(step) and step.ending is not Ending.COUNTERACTED


def stands_in_part(step: Step) -> bool:
    """A mail that missed some recipients. Its contract accepted that, and no person saw it."""
    return step.error is ErrorCode.PARTLY_REFUSED and did_its_work(step)


def not_withdrawn(run: Run, step: Step) -> list[str]:
    """Nobody must build on an effect that is withdrawn, may have been, or is about to be."""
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


def stands(run: Run, step: Step) -> bool:
    return took_effect(step) and bool(not_withdrawn(run, step))


def is_fulfilled(run: Run) -> bool:
    """Callers act on this alone, so it takes every effect whole and standing."""
    return run.state is RunState.CLOSED and all(
        stands(run, step) and not stands_in_part(step) for step in run.forward
    )


def kept_references(run: Run, step: Step) -> list[str]:
    """The references that nobody has asked to withdraw or release."""
    targets = [compensation.target for compensation in run.compensations(step)]
    return [reference for reference in step.evidence.references if reference not in targets]


def lets_proceed(run: Run, step: Step) -> bool:
    if step.ending is None:
        return False
    compensations = run.compensations(step)
    if step.evidence.references and compensations and not kept_references(run, step):
        return any(
            compensation.decisions.proceed and not took_effect(compensation)
            for compensation in compensations
        )
    if step.ending in STANDING_ENDINGS or step.decisions.proceed:
        return True
    # A duplicate-risk attempt succeeded, or the withdrawal of a duplicate was set aside.
    return step.ending in (Ending.ACCEPTED_UNCERTAINTY, Ending.WAIVED) and took_effect(step)


def waiting_for(ctx: StepContext) -> Step | None:
    """The nearest earlier step that holds this one back."""
    run = ctx.run
    for name in ctx.planned.ancestors:
        if not lets_proceed(run, run.steps[name]):
            return run.steps[name]
    return None


def known_values(run: Run) -> int:
    """Grows when there is more for an input's expressions to read."""
    return len(run.corrections) + sum(
        len(step.evidence.references) + (step.evidence.result is not None)
        for step in run.steps.values()
    )


def forward_work_ended(run: Run) -> bool:
    return all(_has_ended(step) for step in run.forward)


def _has_ended(step: Step) -> bool:
    if step.ending is not None:
        return True
    evidence = step.evidence
    return bool(evidence.references) and not (
        evidence.queued or evidence.unsettled or step.in_flight
    )
