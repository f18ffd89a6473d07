"""Sentences about adopting newer definitions. A preview holds no key, reference or input."""

from collections.abc import Sequence

from app.policy.actions.adopt import Findings
from app.policy.events import Adopted, EventData, InputCorrected, ReplyReread
from app.policy.model.context import StepContext, other_input_plan
from app.policy.model.enums import Kind, Outcome, State
from app.policy.rules import retry_safety
from app.policy.rules.edits import adoption, later_lookups
from app.policy.worklist import WorklistStatus

NEWER = "Newer definitions exist, and an admin can have this step adopt them."
_READINGS = {
    Outcome.SUCCEEDED: "a success",
    Outcome.REJECTED: "a rejection",
    Outcome.UNCLEAR: "unclear, and no longer a refusal",
}
_BECOMES = {
    State.RESOLVED: "It becomes resolved.",
    State.READY: "It becomes ready.",
    State.ACCEPTED: "It counts as queued by the destination.",
    State.REJECTED: "It counts as rejected, with no effect.",
    State.UNKNOWN: "Its outcome is still unknown.",
    State.DUPLICATED: "It counts as duplicated.",
    State.POLICY_BLOCKED: "It is blocked by policy.",
    State.RETRYABLE: "It has no effect, and is safe to retry.",
}
_NEXT = {
    Kind.WRITE: "It is then sent.",
    Kind.LOOKUP: "It is then looked up.",
    Kind.POLL: "Counterfoil then asks for its status.",
}


def notice(ctx: StepContext) -> str | None:
    return None if adoption.blocker(ctx) else NEWER


def preview(
    before: StepContext,
    findings: Findings,
    events: Sequence[EventData],
    after: StepContext,
    status: WorklistStatus,
) -> list[str]:
    """Say what an adoption changes, and what the step becomes."""
    said = [
        _overturned(data) if data.overturns else f"A stored reply now reads as {reading(data)}."
        for data in events
        if isinstance(data, ReplyReread)
    ]
    if findings.has_cut_reply:
        said.append("A reply was cut short, so it cannot be read again.")
    adopted = next(data for data in events if isinstance(data, Adopted))
    if after.step.evidence.in_doubt:
        said += _about_the_doubt(after, adopted, findings)
    elif not after.step.evidence.references:
        said += _about_the_input(before, after, findings, events)
    if after.run.stopped and not before.run.stopped:
        said.append("It counts as rejected, which stops its run.")
    elif after.step.ending and not after.step.evidence.references:
        said.append("It ends with no effect.")
    else:
        said.append(_BECOMES.get(status.state, "Its state stays as it is."))
    if status.upcoming:
        is_repeat = status.upcoming.kind is Kind.WRITE and after.step.evidence.in_doubt
        repeated = "It is then repeated under the same key."
        said.append(repeated if is_repeat else _NEXT[status.upcoming.kind])
    return [*dict.fromkeys(said), *["It still needs a person."] * status.dead]


def in_timeline(data: Adopted | ReplyReread) -> str:
    if isinstance(data, ReplyReread):
        if data.overturns:
            return _overturned(data)
        found = data.observation.references
        named = f" Its reference is {found[0]}." if found else ""
        lead = f"Under the current tests, the reply to attempt {data.attempt.lease} is"
        return f"{lead} {reading(data)}.{named}"
    versions = {"adapter": data.adapter, "workflow's input": data.workflow}
    taken = [f"the {what} of version {version}" for what, version in versions.items() if version]
    return f"The step took {' and '.join(taken) or 'nothing from the current definitions'}."


def reading(data: ReplyReread) -> str:
    return _READINGS.get(data.observation.outcome, "a refusal for now")


def _overturned(data: ReplyReread) -> str:
    return f"{data.observation.detail or ''} That evidence no longer counts."


def _about_the_doubt(after: StepContext, adopted: Adopted, findings: Findings) -> list[str]:
    if adopted.binding is None:
        why = "would not send the request that is in doubt"
        if after.contract.job_within is not None:
            why = "may not describe the place that the job wrote to"
        said = [f"The current adapter {why}, so it cannot repeat it or show that it had no effect."]
    elif retry_safety.absent_from(after) is None and retry_safety.repeat_blocker(after):
        said = []
    else:
        may = (
            "a complete, empty lookup shows that it had no effect, and it is sent again"
            if retry_safety.absent_from(after) is not None
            else "it may be repeated under its key"
        )
        what = "the account and settings" if findings.is_same_request else "the request and account"
        said = [f"If a worker finds that {what} are the same, {may}."]
    if after.contract.lookup and (adopted.binding or later_lookups.version_in_use(after)):
        said.append("Whatever the current lookup finds counts as this step's effect.")
    return said


def _about_the_input(
    before: StepContext, after: StepContext, findings: Findings, events: Sequence[EventData]
) -> list[str]:
    for data in events:
        if isinstance(data, InputCorrected):
            key = ", under a new key" if data.new_key else ""
            return [f"It takes its input from the current workflow{key}."]
    if findings.is_unbuildable or after.step.unbuilt_with is not None:
        return ["The current workflow cannot build its input."]
    if before.step.input is None:
        return ["It takes its input from the current workflow."]
    if other_input_plan(after) is None:
        return []
    return ["It keeps its input. The new one is for another adapter or list, or needs other steps."]
