"""Rule 13: applying a person's command once, and only to the revision that they saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from app import values
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.entries import entries_for
from app.engine.journal import Journal
from app.engine.refusals import Forbidden, IdInUse, NotFound
from app.engine.settling import settle
from app.policy import access, facts
from app.policy.access import Actor
from app.policy.actions import run_actions, step_actions
from app.policy.claims import shown
from app.policy.frozen import replace
from app.policy.vocabulary import ActionName
from app.storage import operations
from app.storage.operations import Operation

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
    with engine.changing() as desk:
        journal = visible_run(desk, actor, command.run, command.step)
        if known := operations.find(desk.link, command.operation_id):
            if known.digest != digest:
                raise IdInUse(f"The operation id {known.id} was used for another command.")
            return known
        settle(journal)
        operation = Operation(
            command.operation_id,
            digest,
            actor.name,
            command.action,
            command.run,
            command.step,
            command.revision,
            desk.now,
            _refusal(journal, actor, command),
        )
        if operation.refusal is None:
            operation = _apply(journal, actor, command, operation)
        operations.add(desk.link, journal.number, operation)
        return operation


def add_note(engine: Engine, actor: Actor, run_id: str, step: str, text: str) -> int:
    """A note is no evidence, and moves no revision."""
    with engine.changing(ring=False) as desk:
        return visible_run(desk, actor, run_id, step).add(step, facts.Noted(text), actor.name)


def visible_run(desk: Desk, actor: Actor, run_id: str, step: str | None = None) -> Journal:
    journal = desk.find(run_id)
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
        revision, actions = run.revision, run_actions(run, journal.desk.world)
    else:
        case = journal.case(command.step)
        revision, actions = case.step.revision, step_actions(case)
    if not actor.is_at_least(actions[command.action].role):
        return FORBIDDEN
    if command.revision != revision:
        return STALE
    return None if actions[command.action].available else UNAVAILABLE


def _apply(journal: Journal, actor: Actor, command: Command, operation: Operation) -> Operation:
    entries = entries_for(journal, actor, command.action, command.step, command.fields)
    commanded = facts.Commanded(command.action, operation.id, command.fields.get("reason"))
    cause = event = journal.add(command.step, commanded, operation.actor)
    linked = None
    for name, fact in entries:
        happened_at = fact.observed_at if isinstance(fact, facts.Vouched) else None
        added = journal.add(name, fact, operation.actor, event, happened_at)
        cause = added if cause == event and not isinstance(fact, facts.Corrected) else cause
        if isinstance(fact, facts.Linked):
            linked = name
        if isinstance(fact, facts.Approved) and fact.lifts_wait and name:
            journal.desk.lift_long_window(journal.run.steps[name].adapter)
    settle(journal, cause)
    state = shown(journal.run.steps[command.step]) if command.step else None
    return replace(operation, event=event, linked=linked, state=state)
