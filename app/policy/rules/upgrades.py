"""Decides which unsent inputs from release 0.3.0 to check again, as its arithmetic was inexact."""

from app.policy.model.context import StepContext
from app.policy.model.enums import Outcome
from app.policy.rules import corrections


def needs_recheck(ctx: StepContext) -> bool:
    """Tell whether its input must be built, and checked against the rules, again before a send."""
    step = ctx.step
    if ctx.run.key_seed is not None or step.rechecked or not corrections.is_free(ctx):
        return False
    return may_rebuild(ctx) or step.approvals.evaluated is not None


def may_rebuild(ctx: StepContext) -> bool:
    """Tell whether a computed input may be built again.

    An input that a person revised is kept, and so is one that they were shown as rejected.
    """
    step = ctx.step
    is_original = step.input_version == 1 and step.writes.outcome is not Outcome.REJECTED
    return ctx.planned.computes and is_original
