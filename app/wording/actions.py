"""Labels, and what each action will do: the sentences that a person confirms."""

from app.policy.actions.availability import approvals_wanted, undo_direction
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.enums import ActionName, Direction, Mode
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.rules import dependencies
from app.policy.rules.compensation import owed_decisions
from app.policy.rules.step_state import is_writing, undecided_duplicates
from app.wording.corrections import consequences
from app.wording.guards import by_the_job
from app.wording.phrases import sentence, series
from app.wording.placeholders import fill

# The label, and the words on the button that submits it.
LABELS = {
    ActionName.CHECK: ("Check destination", "Check destination"),
    ActionName.RETRY: ("Retry with the same key", "Retry this step"),
    ActionName.WAIT: ("Wait until {wait_until}", ""),
    ActionName.REVISE: ("Review input", "Send with this input"),
    ActionName.APPROVE: ("Approve under current policy", "Approve"),
    ActionName.ATTACH_RECEIPT: ("Attach verified receipt", "Attach receipt"),
    ActionName.WITHDRAW: ("Request withdrawal", "Request withdrawal"),
    ActionName.RISK_DUPLICATE: ("Authorize duplicate-risk attempt", "Authorize one more send"),
    ActionName.ACCEPT_UNCERTAINTY: ("Close with accepted uncertainty", "Close without knowing"),
    ActionName.WAIVE: ("Waive this requirement", "Waive it"),
    ActionName.STOP: ("Stop remaining work", "Stop remaining work"),
    ActionName.CONFIRM: ("Confirm this request", "Confirm and start"),
    ActionName.MARK_HANDLED: ("Mark as handled", "Mark as handled"),
}
NO_WAIT = "Wait"  # With no time to name.
RECOVERY_PLAN = "Review recovery plan"

_WILL = {
    ActionName.CHECK: "Asks the destination about key {key}. Nothing is written there.",
    ActionName.WAIT: "Nothing needs doing. The step is not sent before {wait_until}.",
    ActionName.REVISE: (
        "Sends {the_effect} with the changed input, under a new key. "
        "The earlier attempts stay in the history."
    ),
    ActionName.ATTACH_RECEIPT: (
        "Records, under your name, what you found at the destination. "
        "Nothing is sent again for this step."
    ),
    ActionName.RISK_DUPLICATE: (
        "Sends {the_effect} exactly once more under key {key}. If an earlier attempt "
        "took effect, this makes a second one."
    ),
    ActionName.ACCEPT_UNCERTAINTY: (
        "Ends the step without knowing whether {the_effect} exists. Your name and reason "
        "stay on the record, and later evidence can still be attached."
    ),
}
_APPROVALS = {
    Reason.SECRET_CHANGED: (
        "States that the new secret belongs to the same account at the destination. "
        "If it does not, a repeat could duplicate {the_effect}."
    ),
    Reason.LONG_WAIT: "Lifts the wait until {wait_until}, for every step that uses {adapter}.",
}


def labels(ctx: StepContext, name: ActionName) -> tuple[str, str]:
    if name is ActionName.RETRY and ctx.contract.mode is Mode.COMPUTE:
        return "Recompute", "Recompute this step"
    if name is ActionName.WITHDRAW and undo_direction(ctx) is Direction.RELEASE:
        return "Request release now", "Request release"
    return fill(LABELS[name][0], ctx), LABELS[name][1]


def will(ctx: StepContext, name: ActionName) -> list[str]:
    if name is ActionName.STOP:
        return stopping(ctx.run, ctx.global_state)
    if name is ActionName.WITHDRAW:
        return _withdrawing(ctx)
    if name is ActionName.APPROVE:
        by_rule = "Allows {the_effect} with this input ({rules}). A change to either ends that."
        return [fill(_APPROVALS.get(why, by_rule), ctx) for why in approvals_wanted(ctx)]
    special = {ActionName.RETRY: _retrying, ActionName.WAIVE: _waiving}.get(name)
    said = [fill(special(ctx) if special else _WILL[name], ctx)]
    said += consequences(ctx) if name is ActionName.REVISE else []
    return [*said, *by_the_job(ctx, name)]


def run_will(run: Run, global_state: GlobalState, name: ActionName) -> list[str]:
    if name is ActionName.STOP:
        return stopping(run, global_state)
    if name is ActionName.CONFIRM:
        effects = (context_of(run, step.name, global_state).contract.effect for step in run.forward)
        return [f"Starts the work: {series(effects)}."]
    return ["Says that the team has dealt with this run. It changes no step and proves no effect."]


def stopping(run: Run, global_state: GlobalState) -> list[str]:
    said, unsent = [], []
    for step in run.forward:
        ctx = context_of(run, step.name, global_state)
        if step.evidence.references:
            said.append(fill("{The_effect} has already been made, and is not undone.", ctx))
        elif step.evidence.in_doubt or is_writing(step):
            said.append(fill("{The_effect} may already exist. That question stays open.", ctx))
        elif step.ending is None:
            unsent.append(ctx.contract.effect)
    lead = f"Will not be sent: {series(unsent)}." if unsent else "No step is sent again."
    return [lead, *(said or ["Nothing has taken effect so far."]), "A stop cannot be reversed."]


def withdrawal_limits(ctx: StepContext) -> str:
    undo = ctx.planned.withdraw or ctx.planned.release
    if undo is None:
        return "The workflow declares no withdrawal, so it could not be undone from here."
    limits = f"Its limits: {sentence(undo.limits)}" if undo.limits else "No limits are declared."
    return (
        f"{'A withdrawal' if ctx.planned.withdraw else 'A release'} calls {undo.adapter}. {limits}"
    )


def _retrying(ctx: StepContext) -> str:
    if ctx.contract.mode is not Mode.WRITE:
        verb = "Builds" if ctx.contract.mode is Mode.COMPUTE else "Reads"
        return verb + " {the_effect} again from the same input. Nothing outside has been touched."
    if ctx.step.evidence.in_doubt:
        return (
            "Sends the same request again for step {step}, under key {key}. Until {key_ends} the "
            "destination answers a repeat with the first result, so no second effect can result."
        )
    return (
        "Sends {the_effect} for step {step} under key {key}. The evidence shows that "
        "no earlier attempt took effect, so this cannot be a duplicate."
    )


def _waiving(ctx: StepContext) -> str:
    if undecided_duplicates(ctx):
        return "Lets all of {references} stay. The duplicate remains at the destination."
    if owed_decisions(ctx):
        return "Lets {the_effect} stay although the run stopped short. It is not withdrawn."
    if ctx.step.evidence.references:
        return (
            "Stops waiting for the result of {references}. The destination may still complete it."
        )
    if ctx.step.target:
        return "Gives up on this step. {target} stays as it is at the destination."
    return (
        "Ends the step without {effect}. Nothing more is sent for it, and it is not shown as done."
    )


def _withdrawing(ctx: StepContext) -> list[str]:
    said = [
        fill(
            "Starts a step of its own to undo {the_effect} ({withdrawable}). That is a new call, "
            "which can itself be refused or end in doubt.",
            ctx,
        ),
        withdrawal_limits(ctx),
    ]
    if len(
        dependencies.kept_references(ctx.run, ctx.step)
    ) == 1 and not dependencies.forward_work_ended(ctx.run):
        said.append("Later steps that need it and have not been sent are then held back.")
    return said
