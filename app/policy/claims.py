"""The state and the ending that a step's evidence supports."""

from app.policy import authority
from app.policy.case import Case
from app.policy.order import kept, took_effect
from app.policy.step import Step
from app.policy.vocabulary import ActionName, Direction, Ending, Kind, Outcome, State

_WITHOUT_EFFECT = {
    None: State.READY,
    Outcome.REJECTED: State.REJECTED,
    Outcome.RATE_LIMITED: State.RATE_LIMITED,
}


def claim(case: Case) -> State | Ending:
    step, evidence = case.step, case.step.evidence
    if not evidence.references:
        if evidence.unsettled:
            return State.UNKNOWN
        if is_writing(step):
            return State.RUNNING
        return Ending.ACCEPTED_UNCERTAINTY if evidence.in_doubt else _without_effect(case)
    links = case.run.links(step)
    if links and any(link.ending is None for link in links):
        return State.COMPENSATION_INCOMPLETE
    if surplus(case):
        return State.DUPLICATED
    if evidence.unsettled:
        return State.UNKNOWN
    if step.flight and is_writing(step) and not (step.flight.repeats or step.flight.harmless):
        is_called_back = len(evidence.loose) > len(evidence.doubts)
        if not is_called_back:
            return State.UNKNOWN  # One effect is known, and a second may be on its way.
    return _with_effect(case, links)


def shown(step: Step) -> State:
    """A step in doubt stays `unknown` while it is repeated."""
    if is_writing(step) and not (step.evidence.in_doubt or step.evidence.references):
        return State.RUNNING
    return step.claim


def is_writing(step: Step) -> bool:
    return step.flight is not None and step.flight.kind is Kind.WRITE


def undecided(case: Case) -> list[str]:
    """The references that are neither the target of a withdrawal nor allowed to stay."""
    step = case.step
    targets = [
        link.target for link in case.run.links(step) if link.direction is Direction.WITHDRAWAL
    ]
    return [
        reference
        for reference in step.evidence.references
        if reference not in targets and reference not in step.rulings.excused
    ]


def surplus(case: Case) -> list[str]:
    """The duplicates that await a decision."""
    step = case.step
    if len(step.evidence.references) < 2:
        return []
    # Where no withdrawal is declared, a release is the way to be rid of one.
    staying = step.evidence.references if case.planned.withdraw else kept(case.run, step)
    left = [reference for reference in undecided(case) if reference in staying]
    # A waiver names every effect that it knew of, so any other is one too many.
    is_excused = any(reference in step.rulings.excused for reference in step.evidence.references)
    return left[0 if is_excused else 1 :]


def _with_effect(case: Case, links: list[Step]) -> State | Ending:
    step, evidence = case.step, case.step.evidence
    if evidence.queued and any(reference in evidence.queued for reference in undecided(case)):
        return State.ACCEPTED
    undone = [link for link in links if took_effect(link)]
    set_aside = [link.ending for link in links if link not in undone]
    if evidence.in_doubt or Ending.ACCEPTED_UNCERTAINTY in set_aside:
        return Ending.ACCEPTED_UNCERTAINTY
    withdrawn = [link.target for link in undone if link.direction is Direction.WITHDRAWAL]
    standing = [reference for reference in evidence.references if reference not in withdrawn]
    if not standing:
        return Ending.COUNTERACTED
    if set_aside or any(reference in step.rulings.excused for reference in standing):
        return Ending.WAIVED
    if len(evidence.references) > 1:
        return Ending.DUPLICATE_REPAIRED
    return evidence.proof or Ending.VERIFIED_SUCCESS


def _without_effect(case: Case) -> State | Ending:
    step = case.step
    if step.rulings.waived:
        return Ending.WAIVED
    if authority.halt(case):
        return Ending.VERIFIED_ABSENCE if step.writes.count else Ending.SKIPPED
    if step.input is None:
        return State.RETRYABLE if _input_is_at_fault(case) else State.PENDING
    if step.writes.outcome is None and authority.not_yet(case):
        return State.PENDING
    state = _WITHOUT_EFFECT.get(step.writes.outcome, State.RETRYABLE)
    if step.writes.held:
        state = state if state is State.REJECTED else State.RETRYABLE
    elif step.errand and step.errand.action is ActionName.RETRY:
        state = State.READY
    if state is not State.REJECTED and authority.block(case):
        return State.POLICY_BLOCKED
    return state


def _input_is_at_fault(case: Case) -> bool:
    """If an earlier step has no reference or result to give, this one is still waiting for it."""
    if case.step.unbuilt_with is None:
        return False
    earlier = (case.run.steps[name] for name in case.planned.ancestors)
    return all(took_effect(step) and not step.evidence.vouched for step in earlier)
