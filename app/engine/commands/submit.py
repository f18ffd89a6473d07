"""Applies a person's command once, and only to the revision that they saw (rule 13)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from app import values
from app.engine.commands import adopt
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
from app.engine.statements import findings
from app.policy import access
from app.policy.access import Actor
from app.policy.actions.adopt import FINDINGS
from app.policy.actions.availability import (
    basis_of,
    may_take,
    run_actions,
    run_basis_of,
    step_actions,
)
from app.policy.actions.retraction import holds_after
from app.policy.actions.spec import Field, FieldKind, Values
from app.policy.actions.table import ON_RUN, ON_STEP, SPECS
from app.policy.events import (
    ActionTaken,
    Approved,
    CompensationCreated,
    Entry,
    ManualReceipt,
    NoteAdded,
    RunInputCorrected,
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
    basis: str | None = None  # What `basis_of` gave when its author read the confirmation.


def submit(engine: Engine, actor: Actor, command: Command) -> Operation:
    """Apply or refuse a command, and store the outcome under its operation id.

    A command with invalid fields raises instead, so its id can be used again.
    """
    with engine.transaction() as uow:
        journal = visible_run(uow, actor, command.run, command.step)
        if known := operations.find(uow.conn, command.operation_id):
            if known.digest != digest_of(actor, command):
                raise IdInUse(f"The operation id {known.id} was used for another command.")
            return known
        operation = apply_or_refuse(journal, actor, command)
        operations.add_all(uow.conn, [(journal.number, operation)])
        return operation


def digest_of(actor: Actor, command: Command) -> str:
    """Identify a command's content. A caller that repeats one need not have kept its basis."""
    content = {name: value for name, value in vars(command).items() if name != "basis"}
    return values.digest([actor.name, content])


def apply_or_refuse(journal: Journal, actor: Actor, command: Command) -> Operation:
    """Decide a command whose operation id is new. The caller stores the operation."""
    advance(journal)
    operation = Operation(
        command.operation_id,
        digest_of(actor, command),
        actor.name,
        command.action,
        command.run,
        command.step,
        command.revision,
        journal.uow.now,
        _refusal(journal, actor, command),
    )
    return operation if operation.refusal else _apply(journal, actor, command, operation)


def add_note(engine: Engine, actor: Actor, run_id: str, step: str, note: NoteAdded) -> int:
    """Add a note to a step, once for each operation id in its run, and return its event's id.

    A note is not evidence, and does not change the revision.
    """
    with engine.transaction(notify=False) as uow:
        journal = visible_run(uow, actor, run_id, step)
        for event in journal.history() if note.operation else ():
            if isinstance(event.data, NoteAdded) and event.data.operation == note.operation:
                if (event.source, event.step, event.data) != (actor.name, step, note):
                    raise IdInUse(f"The operation id {note.operation} was used for another note.")
                return event.id
        return journal.add(step, note, actor.name)


def visible_run(uow: UnitOfWork, actor: Actor, run_id: str, step: str | None = None) -> Journal:
    journal = uow.find(run_id)
    if journal is None or not access.may_see(actor, journal.run):
        raise NotFound("There is no such run.")
    if step is not None and step not in journal.run.steps:
        raise NotFound("The run has no such step.")
    return journal


def _refusal(journal: Journal, actor: Actor, command: Command) -> str | None:
    run = journal.run
    if not may_take(actor, run, command.action):
        return FORBIDDEN
    if command.step is None:
        revision, actions = run.revision, run_actions(run, journal.uow.global_state)
    else:
        ctx = journal.context(command.step)
        revision, actions = ctx.step.revision, step_actions(ctx)
        if findings.FIELD in command.fields:
            usual, holder = actions[command.action], partial(_other_holder, journal, ctx)
            actions[command.action] = findings.offered(usual, ctx, command.fields, holder)
    if not actor.is_at_least(actions[command.action].role):
        return FORBIDDEN
    if command.revision != revision or _has_other_basis(journal, command):
        return STALE
    return None if actions[command.action].available else UNAVAILABLE


def _has_other_basis(journal: Journal, command: Command) -> bool:
    if command.basis is None:
        return False
    if command.step is None:
        return command.basis != run_basis_of(journal.run, command.action)
    return command.basis != basis_of(journal.context(command.step), command.action)


def _apply(journal: Journal, actor: Actor, command: Command, operation: Operation) -> Operation:
    before, entries = journal.run, _events_of(journal, actor, command)
    taken = ActionTaken(command.action, operation.id, command.fields.get("reason"))
    cause = event = journal.add(command.step, taken, operation.actor)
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
    if command.action is ActionName.RETRACT and command.step:
        for name, data in holds_after(before, journal.run, command.step, journal.uow.global_state):
            journal.add(name, data, caused_by=cause)
        advance(journal, cause)
    state = shown_state(journal.run.steps[command.step]) if command.step else None
    return replace(operation, event=event, linked=linked, state=state)


def _events_of(journal: Journal, actor: Actor, command: Command) -> list[Entry]:
    """Check and prepare the command's values, and get the action's events from its spec."""
    if command.step is None:
        return ON_RUN[command.action].events(journal.run, journal.uow.global_state, command.fields)
    on_step, ctx = ON_STEP[command.action], journal.context(command.step)
    if findings.FIELD in command.fields:
        return findings.events(ctx, command.fields)
    mask = mask_of(journal.uow, journal.number, journal.run)
    shown = mask.context(ctx) if mask else ctx
    fields = [
        each for each in SPECS[command.action].fields if command.fields.get(each.name) is not None
    ]
    given = _unmasked(mask, fields, command.fields) if mask else {**command.fields}
    if on_step.flaws:
        new = (given[each.name] for each in fields if each.kind is FieldKind.NEW_REFERENCE)
        holder = _other_holder(journal, ctx, next(new, None))
        refuse(shown, on_step.flaws(ctx, given, holder is not None), holder=holder or "")
    for each in fields:
        if each.kind is FieldKind.JSON:
            refuse_bad_value(each.name, given[each.name])
            given[each.name] = journal.keep(given[each.name])
        elif each.kind is FieldKind.INPUT_CHANGES:
            given[each.name] = revise(journal, actor, shown, mask, given[each.name])
    if any(each.kind is FieldKind.EVENT for each in SPECS[command.action].fields):
        given["history"] = journal.history()
    if command.action is ActionName.ADOPT:
        given[FINDINGS] = adopt.prepare(journal, ctx)
    return on_step.events(ctx, given)


def _unmasked(mask: Mask, fields: list[Field], given: Values) -> dict[str, Any]:
    """Replace masked references and digests with the real ones.

    A real value that the person was not shown is replaced with "?". A correct guess then gets the
    same answer as a wrong one, and reveals nothing.
    """
    real = {**given}
    for each in fields:
        text = given[each.name]
        if each.kind is FieldKind.INPUT_DIGEST:
            real[each.name] = mask.original(DIGEST + text.lower().removeprefix(DIGEST)) or "?"
        elif each.kind is FieldKind.KNOWN_REFERENCE:
            real[each.name] = mask.original(text) or ("?" if mask.taint.hides(text) else text)
        elif each.kind is FieldKind.NEW_REFERENCE:
            real[each.name] = mask.original(text) or text
        if each.name == "reference" or each.kind in (FieldKind.NEW_REFERENCE, FieldKind.JSON):
            refuse_the_mask(each.name, real[each.name])
    return real


def _other_holder(journal: Journal, ctx: StepContext, reference: str | None) -> str | None:
    """Return another step of the same adapter that already has this reference, as `run/step`."""
    if not reference or ctx.contract.mode is not Mode.WRITE:
        return None
    uow = journal.uow
    for number, name in runs.holders(uow.conn, ctx.step.adapter, reference):
        run = uow.run(number)
        is_own = (number, name) == (journal.number, ctx.step.name)
        if not is_own and reference in run.steps[name].evidence.references:
            return f"{run.id}/{name}"
    return None
