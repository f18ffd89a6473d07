"""Rule 13: applying a person's command once, and only to the revision that they saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from app import values
from app.engine.commands.revise import revise
from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import (
    Forbidden,
    IdInUse,
    NotFound,
    refuse,
    refuse_bad_value,
    refuse_the_mask,
)
from app.engine.masking.mask import Mask, mask_of
from app.policy import access
from app.policy.access import Actor
from app.policy.actions import commands, receipts
from app.policy.actions.availability import run_actions, step_actions
from app.policy.actions.receipts import ReceiptForm
from app.policy.events import (
    ActionTaken,
    Approved,
    CompensationCreated,
    Entry,
    ManualReceipt,
    NoteAdded,
    RiskAccepted,
    RunInputCorrected,
    Stopped,
)
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Mode
from app.policy.model.frozen import replace
from app.policy.privacy.leak_filter import DIGEST
from app.policy.rules.step_state import shown_state
from app.storage.runtime import operations, runs
from app.storage.runtime.operations import Operation

FORBIDDEN, STALE, UNAVAILABLE = Forbidden.code, "stale_revision", "action_unavailable"


@dataclass(frozen=True)
class Command:
    operation_id: str
    revision: int
    action: ActionName
    run: str
    step: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)


def submit(engine: Engine, actor: Actor, command: Command) -> Operation:
    """A refusal is stored and returned. An invalid command raises, and leaves its id unused."""
    digest = values.digest([actor.name, command])
    with engine.transaction() as uow:
        journal = visible_run(uow, actor, command.run, command.step)
        if known := operations.find(uow.conn, command.operation_id):
            if known.digest != digest:
                raise IdInUse(f"The operation id {known.id} was used for another command.")
            return known
        advance(journal)
        operation = Operation(
            command.operation_id,
            digest,
            actor.name,
            command.action,
            command.run,
            command.step,
            command.revision,
            uow.now,
            _refusal(journal, actor, command),
        )
        if operation.refusal is None:
            operation = _apply(journal, actor, command, operation)
        operations.add(uow.conn, journal.number, operation)
        return operation


def add_note(engine: Engine, actor: Actor, run_id: str, step: str, text: str) -> int:
    """A note is no evidence, and moves no revision."""
    with engine.transaction(notify=False) as uow:
        return visible_run(uow, actor, run_id, step).add(step, NoteAdded(text), actor.name)


def visible_run(uow: UnitOfWork, actor: Actor, run_id: str, step: str | None = None) -> Journal:
    journal = uow.find(run_id)
    if journal is None or not access.may_see(actor, journal.run):
        raise NotFound("There is no such run.")
    if step is not None and step not in journal.run.steps:
        raise NotFound("The run has no such step.")
    return journal


def _refusal(journal: Journal, actor: Actor, command: Command) -> str | None:
    run = journal.run
    if not access.may_take(actor, run, command.action):
        return FORBIDDEN
    if command.step is None:
        revision, actions = run.revision, run_actions(run, journal.uow.global_state)
    else:
        ctx = journal.context(command.step)
        revision, actions = ctx.step.revision, step_actions(ctx)
    if not actor.is_at_least(actions[command.action].role):
        return FORBIDDEN
    if command.revision != revision:
        return STALE
    return None if actions[command.action].available else UNAVAILABLE


def _apply(journal: Journal, actor: Actor, command: Command, operation: Operation) -> Operation:
    entries = entries_for(journal, actor, command.action, command.step, command.fields)
    commanded = ActionTaken(command.action, operation.id, command.fields.get("reason"))
    cause = event = journal.add(command.step, commanded, operation.actor)
    linked = None
    for name, data in entries:
        happened_at = data.observed_at if isinstance(data, ManualReceipt) else None
        added = journal.add(name, data, operation.actor, event, happened_at)
        cause = added if cause == event and not isinstance(data, RunInputCorrected) else cause
        if isinstance(data, CompensationCreated):
            linked = name
        if isinstance(data, Approved) and data.lifts_wait and name:
            journal.uow.lift_long_window(journal.run.steps[name].adapter)
    advance(journal, cause)
    state = shown_state(journal.run.steps[command.step]) if command.step else None
    return replace(operation, event=event, linked=linked, state=state)


Fields = Mapping[str, Any]


def entries_for(
    journal: Journal, actor: Actor, action: ActionName, name: str | None, given: Fields
) -> list[Entry]:
    if action is ActionName.STOP:
        return [(None, Stopped())]
    if name is None:
        is_confirm = action is ActionName.CONFIRM
        return commands.confirm(journal.run, journal.uow.global_state) if is_confirm else []
    ctx, mask = journal.context(name), mask_of(journal.uow, journal.number, journal.run)
    shown = mask.context(ctx) if mask else ctx
    given = _as_meant(mask, given, action) if mask else given
    match action:
        case ActionName.REVISE:
            return revise(journal, actor, shown, mask, given["input"])
        case ActionName.ATTACH_RECEIPT:
            return _attach(journal, ctx, shown, given)
        case ActionName.APPROVE:
            return commands.approve(ctx)
        case ActionName.WITHDRAW:
            refuse(shown, commands.withdrawal_flaws(ctx, given["reference"]))
            return commands.withdraw(ctx, given["reference"])
        case ActionName.RISK_DUPLICATE:
            return [(name, RiskAccepted(given["reason"]))]
        case ActionName.ACCEPT_UNCERTAINTY:
            return commands.accept_uncertainty(ctx, given["reason"], given["proceed"])
        case ActionName.WAIVE:
            return commands.waive(ctx, given["reason"], given["proceed"])
    return []


def _as_meant(mask: Mask, given: Fields, action: ActionName) -> Fields:
    """Stand-ins become what they stand for. A right guess at one fares as a wrong one does."""
    meant = {**given}
    for name in ("reference", "target", "input_digest"):
        if text := given.get(name):
            is_new = (action, name) == (ActionName.ATTACH_RECEIPT, "reference")
            spelled = DIGEST + text.lower().removeprefix(DIGEST) if name == "input_digest" else text
            is_guess = name == "input_digest" or (not is_new and mask.taint.hides(text))
            meant[name] = mask.original(spelled) or ("?" if is_guess else text)
    for name in ("reference", "result"):
        refuse_the_mask(name, meant.get(name))
    return meant


def _attach(journal: Journal, ctx: StepContext, shown: StepContext, given: Fields) -> list[Entry]:
    result = given.get("result")
    said = ReceiptForm(**{name: value for name, value in given.items() if name != "result"})
    holder = _other_holder(journal, ctx, said.reference)
    refuse(shown, receipts.flaws(ctx, said, holder is not None), holder=holder or "")
    refuse_bad_value("result", result)
    digest = None if result is None else journal.keep(result)
    return [(ctx.step.name, receipts.receipt(ctx, said, digest))]


def _other_holder(journal: Journal, ctx: StepContext, reference: str | None) -> str | None:
    if not reference or ctx.contract.mode is not Mode.WRITE:
        return None
    uow = journal.uow
    for number, name in runs.holders(uow.conn, ctx.step.adapter, reference):
        run = uow.run(number)
        is_own = (number, name) == (journal.number, ctx.step.name)
        if not is_own and reference in run.steps[name].evidence.references:
            return f"{run.id}/{name}"
    return None
