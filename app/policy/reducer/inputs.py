"""Replaces a step's input, and gives it a new key where one is needed."""

from app.policy.events import InputCorrected, InputRechecked
from app.policy.model.frozen import replace
from app.policy.model.step import Queries, Step, Writes


def with_corrected_input(step: Step, data: InputCorrected) -> Step:
    if data.new_key:
        old, step = step, with_new_key(step)
        step = replace(
            step, writes=replace(step.writes, needs_manual_retry=old.writes.needs_manual_retry)
        )
        if (left := old.writes.left_by_reversal) is not None:  # It still needs a decision.
            writes = replace(step.writes, left_by_reversal=left)
            step = replace(step, writes=writes, error=old.error, detail=old.detail)
    return replace(step, input=data.input, revision=step.revision + (data.input != step.input))


def with_new_key(step: Step) -> Step:
    writes = Writes(count=step.writes.count, wait_until=step.writes.wait_until)
    step = replace(step, input_version=step.input_version + 1, writes=writes)
    return replace(step, error=None, detail=None, queries=Queries())


def with_recheck(step: Step, data: InputRechecked) -> Step:
    step = with_corrected_input(step, InputCorrected(data.input, data.new_key))
    return replace(step, rechecked=True, approvals=replace(step.approvals, evaluated=None))
