"""The action that moves a stuck step to the current definitions (rule 7)."""

from dataclasses import dataclass

from app.policy.actions.outcomes import if_sent
from app.policy.actions.spec import (
    REQUIRED_REASON,
    ActionSpec,
    BulkScope,
    OnStep,
    Values,
    available_unless,
)
from app.policy.events import (
    Adopted,
    AttemptReported,
    Entry,
    EventData,
    InputCorrected,
    ReplyReread,
)
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Friction, Role, State
from app.policy.model.frozen import replace
from app.policy.model.reasons import Reason
from app.policy.reducer.adoption import with_reread
from app.policy.rules import corrections, restore
from app.policy.rules.edits import adoption
from app.policy.rules.workflows import rollback

FINDINGS = "findings"  # The name under which the engine gives `Findings` to `events`.


@dataclass(frozen=True)
class Findings:
    """What the engine found when it compared the step with the current definitions."""

    rereads: tuple[ReplyReread, ...]
    has_cut_reply: bool
    binding: str  # The current adapter, with the env() values that the step was sent with.
    # Whether that renders the request that was sent. None if only a worker has the settings.
    is_same_request: bool | None
    # The input that the current workflow gives. None if it is the same or cannot be built.
    input: str | None
    is_unbuildable: bool


def events_for(ctx: StepContext, findings: Findings) -> list[EventData]:
    """Return the events of an adoption. The replies come first, since they decide the rest."""
    adapter, step = adoption.newer_adapter(ctx), ctx.step
    for reread in findings.rereads:
        step = with_reread(step, reread)
    # A lookup that is in flight does not depend on the input that the next write will have.
    after = replace(ctx, step=replace(step, in_flight=None))
    binding = findings.binding if adapter and _takes_binding(after, findings) else None
    workflow = adoption.newer_workflow(after)
    may_build = step.input is None or (corrections.is_free(after) and not findings.is_unbuildable)
    taken = workflow.version if workflow and may_build else None
    adopted = Adopted(adapter.version if adapter else None, binding, taken)
    reports = (AttemptReported(each.attempt, each.observation) for each in findings.rereads)
    unauthorized = filter(None, (rollback.access_refused(ctx, each) for each in reports))
    events: list[EventData] = [*findings.rereads, *unauthorized, adopted]
    if taken is None or findings.input is None:
        return events
    new_key = corrections.following(step, findings.input).new_key
    lost = restore.lost_adoption(after) if new_key else None
    return [*events, InputCorrected(findings.input, new_key, adopted=True), *filter(None, [lost])]


def _takes_binding(ctx: StepContext, findings: Findings) -> bool:
    """Tell whether the current adapter may look up, repeat and poll what the old one sent."""
    evidence = ctx.step.evidence
    if evidence.in_doubt:
        # A worker compares the request again before each lookup and repeat, but not before a poll.
        has_one_key = all(doubt.key == ctx.key for doubt in evidence.doubts)
        is_for_a_worker = findings.is_same_request is None and not evidence.queued
        return has_one_key and bool(findings.is_same_request or is_for_a_worker)
    return bool(evidence.references and findings.is_same_request)


def _events(ctx: StepContext, given: Values) -> list[Entry]:
    return [(ctx.step.name, data) for data in events_for(ctx, given[FINDINGS])]


def _outcomes(ctx: StepContext) -> list[State]:
    """List the states that are possible before the replies are read. The preview names one."""
    states = [*if_sent(ctx), State.RESOLVED, State.ACCEPTED, State.UNKNOWN, State.POLICY_BLOCKED]
    return [*states, State.READY, State.DUPLICATED, ctx.step.state]


ADOPT = ActionSpec(
    name=ActionName.ADOPT,
    role=Role.ADMIN,
    initiator_only=False,
    friction=Friction.CONFIRM,
    body=REQUIRED_REASON,
    bulk=BulkScope.EACH_STEP,
    on_step=OnStep(
        availability=lambda ctx: available_unless(adoption.blocker(ctx), Reason.NEWER_DEFINITIONS),
        stricter_role=None,
        primary_in=(),
        expected_in=(),
        outcomes=_outcomes,
        may_add_effect=True,
        form=None,
        flaws=None,
        events=_events,
    ),
    on_run=None,
)
