"""Decides what follows once a destination reports that an effect later failed or was returned."""

from app.policy.events import KeyRenewed
from app.policy.model.enums import State
from app.policy.model.run import Run
from app.policy.model.step import Step


def awaits_decision(step: Step) -> bool:
    """Tell whether a reversal took the step's last effect, and no person has answered that.

    A retry, a revision, a waiver or a new effect answers it. A stop or a deadline does not, since
    most reversals come long after either.
    """
    left = step.writes.left_by_reversal
    return left is not None and not step.decisions.waived and {*step.evidence.references} <= {*left}


def is_reversed(step: Step) -> bool:
    """Tell whether the step is `rejected` because of a reversal, and not because of a refusal."""
    return step.state is State.REJECTED and awaits_decision(step)


def key_is_spent(step: Step) -> bool:
    """Tell whether the destination could answer the step's key with an effect that it reversed."""
    reversals = step.evidence.reversals
    return bool(reversals) and (
        step.writes.left_by_reversal is not None
        or any(each.version >= step.input_version for each in reversals)
    )


def due_key_renewal(step: Step) -> KeyRenewed | None:
    """Return the event that replaces a spent key, once a person has asked for a retry."""
    if not key_is_spent(step) or step.writes.needs_manual_retry:
        return None
    # A step that has or may have an effect must keep the key under which it can be looked up.
    return None if step.evidence.references or step.evidence.in_doubt else KeyRenewed()


def target_is_reversed(run: Run, step: Step) -> bool:
    """Tell whether a withdrawal or a release would undo an effect that is already gone.

    A refund of a payment that was returned would pay the money back twice.
    """
    if step.parent is None or step.target is None:
        return False
    return run.steps[step.parent].evidence.is_gone(step.target)
