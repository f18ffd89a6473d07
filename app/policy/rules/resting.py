"""Decides which steps of a long run an event can affect, so that the others need no new look.

Without this, each event would cost as much as the run has steps.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from app.policy.model.context import StepContext
from app.policy.model.plan import Plan, planned_name
from app.policy.model.run import Run
from app.policy.rules.compensation import stopped_short
from app.policy.rules.dependencies import forward_work_ended, waiting_for
from app.policy.rules.restore import latest_gap_of

# In a shorter run, the bookkeeping costs more than it saves.
FEWEST_STEPS = 8


@dataclass
class Resting:
    """Tracks the steps that need a look. It holds until a review or the global state changes."""

    awake: set[str]
    # The resting steps that could still be sent, each with the step that it waits for, if any.
    _unsent: dict[str, str | None] = field(default_factory=dict)

    def let_rest(self, ctx: StepContext) -> None:
        """Let a step rest if it may. No event must be due for it, and its row must be current."""
        step = ctx.step
        if _reads_other_steps(ctx):
            return
        self.awake.discard(step.name)
        self._unsent.pop(step.name, None)
        if not (step.ending or step.parent or step.evidence.references):
            earlier = waiting_for(ctx)
            self._unsent[step.name] = earlier.name if earlier else None

    def wake_after(self, before: Run, after: Run, name: str, plan: Plan) -> None:
        """Wake the steps that an event of the named step can affect."""
        step, origin = after.steps[name], planned_name(name)
        subject = after.steps[step.parent] if step.parent else step
        self._wake(each.name for each in (subject, *after.compensations(subject)))
        if subject.name in before.steps and before.steps[subject.name].ending:
            if dependants := {*plan.dependants(origin)}:  # Any of them may have relied on it.
                self._wake(n for n in self._unsent if planned_name(n) in dependants)
        elif subject.ending:
            self._wake(n for n, earlier in self._unsent.items() if earlier == subject.name)
        if name == origin and _phase(before) != _phase(after):
            self.awake.update(after.steps)  # Effects may now be released, or need a decision.

    def _wake(self, names: Iterable[str]) -> None:
        for name in names:
            self.awake |= {name, planned_name(name)}  # A list sums up its items.


def _phase(run: Run) -> tuple[bool, bool]:
    return forward_work_ended(run), stopped_short(run)


def _reads_other_steps(ctx: StepContext) -> bool:
    """Tell whether the step depends on more of the other steps than `wake_after` follows."""
    step, run = ctx.step, ctx.run
    if step.ending:
        return False
    is_of_an_item = run.steps[step.parent or step.name].item is not None
    return bool(
        ctx.contract.job_within
        or (step.unbuilt_with is not None and not is_of_an_item)
        or (
            ctx.global_state.restore_gaps and not step.item and latest_gap_of(run, ctx.global_state)
        )
    )
