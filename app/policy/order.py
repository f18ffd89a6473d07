"""Rules 11 and 12: what steps owe to, and wait for from, the other steps of their run."""

from app.policy.case import Case
from app.policy.run import Run
from app.policy.step import Step
from app.policy.vocabulary import STANDING_ENDINGS, Direction, Ending, ErrorCode, RunState, State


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
        link.target
        for link in run.links(step)
        if link.direction is Direction.WITHDRAWAL
        and (link.ending is None or link.evidence.references or link.evidence.in_doubt)
    ]
    return [found for found in step.evidence.references if found not in withdrawn]


def stands(run: Run, step: Step) -> bool:
    return took_effect(step) and bool(not_withdrawn(run, step))


def is_fulfilled(run: Run) -> bool:
    """Callers act on this alone, so it takes every effect whole and standing."""
    return run.state is RunState.CLOSED and all(
        stands(run, step) and not stands_in_part(step) for step in run.forward
    )


def kept(run: Run, step: Step) -> list[str]:
    """The references that nobody has asked to withdraw or release."""
    targets = [link.target for link in run.links(step)]
    return [reference for reference in step.evidence.references if reference not in targets]


def lets_proceed(run: Run, step: Step) -> bool:
    if step.ending is None:
        return False
    links = run.links(step)
    if step.evidence.references and links and not kept(run, step):
        return any(link.rulings.proceed and not took_effect(link) for link in links)
    if step.ending in STANDING_ENDINGS or step.rulings.proceed:
        return True
    # A duplicate-risk attempt succeeded, or the withdrawal of a duplicate was set aside.
    return step.ending in (Ending.ACCEPTED_UNCERTAINTY, Ending.WAIVED) and took_effect(step)


def waiting_for(case: Case) -> Step | None:
    """The nearest earlier step that holds this one back."""
    run = case.run
    for name in case.planned.ancestors:
        if not lets_proceed(run, run.steps[name]):
            return run.steps[name]
    return None


def known(run: Run) -> int:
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
    return bool(evidence.references) and not (evidence.queued or evidence.unsettled or step.flight)


def stopped_short(run: Run) -> bool:
    return forward_work_ended(run) and any(
        not took_effect(step) and not step.rulings.proceed for step in run.forward
    )


def owed(case: Case) -> list[str]:
    """The effects of this step that a run which stopped short must withdraw, or waive that."""
    step = case.step
    if not step.evidence.references or case.planned.withdraw is None:
        return []
    undecided = [found for found in kept(case.run, step) if found not in step.rulings.excused]
    return undecided if undecided and stopped_short(case.run) else []


def needs_recovery(run: Run) -> bool:
    """It has effects that stand, and has stopped short of its outcome or been refused."""
    is_refused = any(step.claim is State.REJECTED for step in run.forward)
    has_effects = any(kept(run, step) for step in run.forward)
    return run.state is RunState.OPEN and has_effects and (is_refused or stopped_short(run))


def outlasts_a_stop(case: Case) -> bool:
    """What is only held is given back when the run stops."""
    exists = bool(kept(case.run, case.step)) or case.step.evidence.in_doubt
    return exists and case.planned.release is None


def held(case: Case) -> list[str]:
    """The references that must be released and have no receipt for that."""
    undone = [link.target for link in case.run.links(case.step) if took_effect(link)]
    references = case.step.evidence.references if case.planned.release else ()
    return [reference for reference in references if reference not in undone]
