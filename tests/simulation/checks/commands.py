"""Checks rule 13: who may submit a command, on which revision, and what it then decides."""

from app.policy.events import ActionTaken, ManualReceipt
from app.policy.model.enums import ActionName, Role, State
from tests.simulation import testimony
from tests.simulation.checks import doubts, outcomes
from tests.simulation.editions import DEADLINE
from tests.simulation.truth import require

_DAY = 24 * 3600
_OF_ADMINS = ("approve", "adopt", "risk_duplicate", "accept_uncertainty", "waive", "retract")
_OF_INITIATORS = ("revise", "stop")


def check_operation(story, choice, operation, news):
    command = choice.command
    commanded = [new for new in news if isinstance(new[1].data, ActionTaken)]
    is_permitted = _is_permitted(choice.actor, story.truth.runs[command.run], command.action)
    is_forbidden = operation.refusal == "forbidden"
    if not (is_forbidden and _may_need_an_operator(story, choice)):
        require(is_permitted != is_forbidden, "roles are kept", operation)
    require(len(commanded) == (not operation.refusal), "a command applies once or not", operation)
    if operation.refusal:
        return
    before, event, _ = commanded[0]
    subject = before.steps[command.step] if command.step else before
    require(subject.revision == command.revision, "a stale command is refused", operation)
    if command.action is ActionName.APPROVE:
        _check_seen(choice, before)
    if command.action is ActionName.RETRACT:
        _check_nothing_is_due(before, story.record.runs[command.run])
    if choice.is_fresh and event.id == choice.seen_events + 1:
        require(choice.offered.available, "an unavailable action is refused", operation)
        outcomes.promise(story, choice, operation)


def _check_nothing_is_due(before, after):
    for name, step in after.steps.items():
        was_due = name in before.steps and before.steps[name].state is State.READY
        require(was_due or step.state is not State.READY, "a retraction sends nothing", name)


def learn(story, command, is_false):
    """Record what a person decided, from the command itself and not from the engine's events."""
    of_run, run = story.truth.runs[command.run], story.record.runs[command.run]
    name, fields = f"{command.run}/{command.step}", command.fields
    own, step = story.truth.steps[name], run.steps.get(command.step)
    own.mistakes += is_false
    match command.action:
        case ActionName.STOP:
            of_run.stopped = True
        case ActionName.CONFIRM:
            of_run.confirmed = True
            of_run.deadline = story.now + DEADLINE if "deadline" in of_run.shape else None
        case ActionName.RETRY:
            own.held = False
        case ActionName.REVISE:
            own.held, of_run.amount = False, fields["input"]["amount"]
        case ActionName.RISK_DUPLICATE:
            own.risks, own.held = own.risks + 1, False
        case ActionName.APPROVE:
            _learn_approval(story, run, step, own)
        case ActionName.ATTACH_RECEIPT:
            own.receipts, own.held = own.receipts + 1, True
            testimony.by_hand(story, name, fields)
            if fields["finding"] == "absent":
                doubts.check_vouched_absence(own, step, fields["observed_at"])
            if is_false:
                own.wrong_receipts.add(_latest_receipt(story, command.run))
        case ActionName.RETRACT:
            own.held = True
            # A poll may have asked about the reference only because the receipt gave it.
            own.told_done.discard(story.record.events[run.id][fields["receipt"] - 1].data.reference)
            own.retracted += fields["receipt"] in own.wrong_receipts
            own.wrong_receipts.discard(fields["receipt"])
        case ActionName.ACCEPT_UNCERTAINTY:
            own.accepted_doubt = True
        case ActionName.WAIVE:
            own.waived = True
            own.excused.update(step.evidence.references)
    if "proceed" in fields:
        own.proceed |= fields["proceed"]
        for later in run.forward if not fields["proceed"] else ():
            is_unsent = later.ending is None and not later.evidence.references
            if is_unsent and step.name.partition(".")[0] in of_run.ancestors(later.name):
                story.truth.steps[f"{run.id}/{later.name}"].stopped = True


def _latest_receipt(story, run_id):
    with story.engine.read_only() as uow:
        events = uow.events(story.record.numbers[run_id])
    return max(event.id for event in events if isinstance(event.data, ManualReceipt))


def _learn_approval(story, run, step, own):
    truth = story.truth
    amount = story.record.payload(run.id, step.input)["amount"]
    own.approvals.add((amount, truth.edition.approval_above))
    if own.wait_until > story.now + _DAY:
        own.wait_until = 0.0
    if truth.windows[step.adapter] > story.now + _DAY:
        truth.windows[step.adapter] = 0.0


def _check_seen(choice, run):
    """Check that an admin approved only the rules and the secret that their page showed."""
    step, seen = run.steps[choice.command.step].approvals, choice.seen_step.approvals
    is_seen = {*step.matches} <= {*seen.matches} and step.other_account == seen.other_account
    require(is_seen, "nothing is approved unseen", choice.command)


def _may_need_an_operator(story, choice):
    """An initiator cannot correct a value that a finished step has already worked with."""
    steps = story.record.runs[choice.command.run].steps.values()
    is_correction = choice.actor.role is Role.INITIATOR and choice.command.action == "revise"
    return is_correction and any(
        each.evidence.references or each.evidence.reversals for each in steps
    )


def _is_permitted(actor, run, action):
    if action is ActionName.CONFIRM:
        return actor.name == run.initiator
    if actor.role is Role.INITIATOR:
        return actor.name == run.initiator and action in _OF_INITIATORS
    return actor.role is Role.ADMIN or action not in _OF_ADMINS
