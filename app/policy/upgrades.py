"""Steps that release 0.3.0 prepared and did not send. Its arithmetic was not exact."""

from app.policy import corrections, facts
from app.policy.case import Case
from app.policy.frozen import replace
from app.policy.step import Step
from app.policy.vocabulary import Outcome


def needs_recheck(case: Case) -> bool:
    """Tell whether its input must be built, and checked against the rules, again before a send."""
    step = case.step
    if case.run.key_seed is not None or step.rechecked or not corrections.is_free(case):
        return False
    return may_rebuild(case) or step.clearance.screened is not None


def may_rebuild(case: Case) -> bool:
    """What a person revised stays, and so does what they were shown as rejected."""
    step = case.step
    is_original = step.input_version == 1 and step.writes.outcome is not Outcome.REJECTED
    return case.planned.computes and is_original


def with_recheck(step: Step, fact: facts.Rechecked) -> Step:
    step = corrections.with_corrected_input(step, facts.InputCorrected(fact.input, fact.new_key))
    return replace(step, rechecked=True, clearance=replace(step.clearance, screened=None))
