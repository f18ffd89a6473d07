"""Labels, and what each action will do: the sentences that a person confirms."""

from app.policy import order
from app.policy.actions import approvals_wanted, undo_direction
from app.policy.case import Case, World, case_of
from app.policy.claims import is_writing, surplus
from app.policy.reasons import Why
from app.policy.run import Run
from app.policy.vocabulary import ActionName, Direction, Mode
from app.wording.corrections import consequences
from app.wording.guards import by_the_job
from app.wording.phrases import sentence, series
from app.wording.terms import fill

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
    Why.SECRET_CHANGED: (
        "States that the new secret belongs to the same account at the destination. "
        "If it does not, a repeat could duplicate {the_effect}."
    ),
    Why.LONG_WAIT: "Lifts the wait until {wait_until}, for every step that uses {adapter}.",
}


def labels(case: Case, name: ActionName) -> tuple[str, str]:
    if name is ActionName.RETRY and case.contract.mode is Mode.COMPUTE:
        return "Recompute", "Recompute this step"
    if name is ActionName.WITHDRAW and undo_direction(case) is Direction.RELEASE:
        return "Request release now", "Request release"
    return fill(LABELS[name][0], case), LABELS[name][1]


def will(case: Case, name: ActionName) -> list[str]:
    if name is ActionName.STOP:
        return stopping(case.run, case.world)
    if name is ActionName.WITHDRAW:
        return _withdrawing(case)
    if name is ActionName.APPROVE:
        by_rule = "Allows {the_effect} with this input ({rules}). A change to either ends that."
        return [fill(_APPROVALS.get(why, by_rule), case) for why in approvals_wanted(case)]
    special = {ActionName.RETRY: _retrying, ActionName.WAIVE: _waiving}.get(name)
    said = [fill(special(case) if special else _WILL[name], case)]
    said += consequences(case) if name is ActionName.REVISE else []
    return [*said, *by_the_job(case, name)]


def run_will(run: Run, world: World, name: ActionName) -> list[str]:
    if name is ActionName.STOP:
        return stopping(run, world)
    if name is ActionName.CONFIRM:
        effects = (case_of(run, step.name, world).contract.effect for step in run.forward)
        return [f"Starts the work: {series(effects)}."]
    return ["Says that the team has dealt with this run. It changes no step and proves no effect."]


def stopping(run: Run, world: World) -> list[str]:
    said, unsent = [], []
    for step in run.forward:
        case = case_of(run, step.name, world)
        if step.evidence.references:
            said.append(fill("{The_effect} has already been made, and is not undone.", case))
        elif step.evidence.in_doubt or is_writing(step):
            said.append(fill("{The_effect} may already exist. That question stays open.", case))
        elif step.ending is None:
            unsent.append(case.contract.effect)
    lead = f"Will not be sent: {series(unsent)}." if unsent else "No step is sent again."
    return [lead, *(said or ["Nothing has taken effect so far."]), "A stop cannot be reversed."]


def withdrawal_limits(case: Case) -> str:
    undo = case.planned.withdraw or case.planned.release
    if undo is None:
        return "The workflow declares no withdrawal, so it could not be undone from here."
    limits = f"Its limits: {sentence(undo.limits)}" if undo.limits else "No limits are declared."
    return (
        f"{'A withdrawal' if case.planned.withdraw else 'A release'} calls {undo.adapter}. {limits}"
    )


def _retrying(case: Case) -> str:
    if case.contract.mode is not Mode.WRITE:
        verb = "Builds" if case.contract.mode is Mode.COMPUTE else "Reads"
        return verb + " {the_effect} again from the same input. Nothing outside has been touched."
    if case.step.evidence.in_doubt:
        return (
            "Sends the same request again for step {step}, under key {key}. Until {key_ends} the "
            "destination answers a repeat with the first result, so no second effect can result."
        )
    return (
        "Sends {the_effect} for step {step} under key {key}. The evidence shows that "
        "no earlier attempt took effect, so this cannot be a duplicate."
    )


def _waiving(case: Case) -> str:
    if surplus(case):
        return "Lets all of {references} stay. The duplicate remains at the destination."
    if order.owed(case):
        return "Lets {the_effect} stay although the run stopped short. It is not withdrawn."
    if case.step.evidence.references:
        return (
            "Stops waiting for the result of {references}. The destination may still complete it."
        )
    if case.step.target:
        return "Gives up on this step. {target} stays as it is at the destination."
    return (
        "Ends the step without {effect}. Nothing more is sent for it, and it is not shown as done."
    )


def _withdrawing(case: Case) -> list[str]:
    said = [
        fill(
            "Starts a step of its own to undo {the_effect} ({withdrawable}). That is a new call, "
            "which can itself be refused or end in doubt.",
            case,
        ),
        withdrawal_limits(case),
    ]
    if len(order.kept(case.run, case.step)) == 1 and not order.forward_work_ended(case.run):
        said.append("Later steps that need it and have not been sent are then held back.")
    return said
