"""Define "in doubt" as the API and callbacks report it."""

from app.policy.model.run import Run
from app.policy.rules.step_state import is_writing


def is_reported_in_doubt(run: Run, guarded_step: str | None = None) -> bool:
    """Return whether to tell a caller that an effect may exist without a known reference.

    An initiator asks about its whole run, and is told about the forward steps. A write that is
    only in flight does not count, or every healthy run would warn while it was being sent.

    An external job asks about the one step that it guards. There a write in flight does count,
    because another delivery of the same job may be making the call at this moment.
    """
    if guarded_step is None:
        return any(step.evidence.in_doubt for step in run.forward)
    step = run.steps[guarded_step]
    return step.evidence.in_doubt or is_writing(step)
