"""Choose which of a step's references, and which result, other steps may build on."""

from app.policy.model.enums import Ending
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.rules.dependencies import kept_references, not_withdrawn


def reference_for_other_steps(run: Run, step: Step) -> str | None:
    """Return the value of `steps.NAME.reference` in another step's expressions.

    It is the first reference that no withdrawal or release targets, so that later steps use the
    duplicate that was kept. If all are targeted, it is the first whose effect is still there, as
    after a withdrawal that was waived. Failing that it is the first reference.
    """
    usable = kept_references(run, step) or not_withdrawn(run, step) or step.evidence.references
    return next(iter(usable), None)


def items_for_other_steps(run: Run, of_list: Step) -> list[Step] | None:
    """Return the items whose references and results later steps read, or None if none are known.

    An item that certainly has no effect, as when it was not needed, is left out.
    """
    if of_list.flow.item_count is None and of_list.ending is not Ending.NOT_NEEDED:
        return None
    return [
        item for item in run.items(of_list) if item.evidence.references or item.evidence.in_doubt
    ]


def result_for(step: Step, reference: str | None) -> str | None:
    """Return the digest of the step's result, if that result describes this reference.

    The result came with the first reference, and says nothing about a duplicate.
    """
    return step.evidence.result if step.evidence.references[:1] == (reference,) else None


def compensated_effect(run: Run, compensation: Step) -> tuple[str | None, str | None]:
    """Return the reference that a withdrawal or release acts on, and its result's digest."""
    assert compensation.parent is not None
    return compensation.target, result_for(run.steps[compensation.parent], compensation.target)
