"""Start runs. A batch is started entirely or not at all."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from app import values
from app.definitions import run_input
from app.definitions.expressions.templates import RenderError
from app.definitions.input_schema import validation
from app.definitions.model import Definitions, Workflow
from app.definitions.suggestions import suggestion
from app.engine.commands.accounts import require_workflows
from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import IdInUse, Invalid
from app.policy.access import Actor
from app.policy.events import RunStarted
from app.policy.model import keys
from app.policy.model.frozen import frozen, replace
from app.policy.model.plan import Plan
from app.policy.model.run import Run
from app.policy.privacy.sensitive_paths import holds_the_mask
from app.policy.rules.workflows.turns import queue_name
from app.storage.backends import locks
from app.storage.queries import named_runs
from app.storage.runtime import runs
from app.storage.runtime.batch import Batch
from app.storage.store import LockScope
from app.wording.sensitive import IS_THE_MASK

Errors = dict[str, list[str]]
_IN_BATCH = "runs.{}."
_MOST_UNPACKED_ROWS, _RUNS_AT_ONCE = 10_000, 50
_RENAMED = "This input already ran under another id, before the workflow's `id` changed."
NO_ID = ""  # An intent that still has this after `own_id` is refused, with the cause.


class IdsInUse(IdInUse):
    """Names each run of a batch whose id belongs to another run."""

    def __init__(self, errors: Errors) -> None:
        self.errors = errors
        super().__init__(f"{next(iter(errors.values()))[0]} Nothing was started.")


@frozen
class Intent:
    id: str
    workflow: str
    input: Any
    test: bool = False
    batch: str | None = None  # Only a label: a repeat under another one is still a repeat.
    traceparent: str | None = None  # The same holds for this. It comes from `traceparent_in`.

    @cached_property
    def digest(self) -> str:
        return values.digest(self.input)


@dataclass
class _Draft:
    """New runs as rows, numbered -1, -2 and so on until they are stored."""

    stamp: str
    started: list[tuple[Run, bool]]
    rows: Batch
    packed: list[bytes]  # The earlier rows of a large draft, packed to save memory.
    queues: dict[int, str]  # For the runs that have `one_at_a_time`.

    def add(self, rows: Batch) -> None:
        if self.rows.size > _MOST_UNPACKED_ROWS:
            self.packed.append(self.rows.packed())
            self.rows = Batch()
        self.rows.extend(rows)

    @property
    def new_ids(self) -> list[str]:
        return [run.id for run, is_new in self.started if is_new]


def makes_ids(definitions: Definitions, name: str) -> bool:
    return name in definitions.workflows and definitions.workflows[name].id is not None


def own_id(definitions: Definitions, name: str, given: Any) -> str:
    """Return the id that the workflow makes from this input, or else `NO_ID`.

    The input's schema is not checked first, since a repeat must find its run after that changes.
    """
    if makes_ids(definitions, name) and not any(values.flaws(given)):
        with suppress(RenderError):
            return run_input.id_for(definitions.workflows[name], given) or NO_ID
    return NO_ID


def start_runs(
    engine: Engine,
    actor: Actor,
    intents: Sequence[Intent],
    first: Callable[[UnitOfWork], None] | None = None,
) -> list[tuple[Run, bool]]:
    """Start the runs. Return each one without its steps, and whether it is new.

    `first` is called in the transaction that writes the runs, and may raise to refuse them.
    """
    require_workflows(actor, *(intent.workflow for intent in intents))
    # Draft before taking any lock, so that other writers wait only for the write.
    with engine.read_only_unmasked() as uow:
        draft = _draft(uow, actor, intents)
    if not (ids := draft.new_ids):
        return draft.started
    with engine.transaction(LockScope.RUN) as uow:
        if first:
            first(uow)
        locks.reserve(uow.conn, ids)
        if uow.stored_state.stamp != draft.stamp or runs.numbers_of(uow.conn, ids):
            draft = _draft(uow, actor, intents)
        numbers = runs.new_numbers(uow.conn, len(draft.new_ids))
        for rows in itertools.chain(map(Batch.unpacked, draft.packed), [draft.rows]):
            rows.renumber(numbers)
            rows.write(uow.conn)
        if queues := {numbers[~number]: queue for number, queue in draft.queues.items()}:
            uow.join_queues(queues)
    return draft.started


def check_runs(engine: Engine, actor: Actor, intents: Sequence[Intent]) -> list[Run]:
    """Raise what `start_runs` would raise now, or return the runs that already exist."""
    require_workflows(actor, *(intent.workflow for intent in intents))
    with engine.read_only_unmasked() as uow:
        known = _validate(uow, intents)
    taken = {
        f"{_IN_BATCH.format(index)}id": [conflict]
        for index, each in enumerate(intents)
        if each.id in known and (conflict := _conflict(known[each.id], actor, each))
    }
    if taken:
        raise IdsInUse(taken)
    return [known[each.id] for each in intents if each.id in known]


def _draft(uow: UnitOfWork, actor: Actor, intents: Sequence[Intent]) -> _Draft:
    known, draft = (
        _validate(uow, intents),
        _Draft(uow.stored_state.stamp, [], Batch(), [], {}),
    )
    numbers = itertools.count(-1, -1)
    for intent in intents:
        if intent.id in known:
            draft.started.append((require_same(known[intent.id], actor, intent), False))
        else:
            workflow = uow.definitions.workflows[intent.workflow]
            journal = begin_run(uow, next(numbers), workflow.plan, intent, actor.name)
            if queue := queue_of(uow, workflow, intent):
                draft.queues[journal.number] = queue
            known[intent.id] = run = replace(journal.run, steps={})
            draft.started.append((run, True))
            draft.add(journal.rows())
    return draft


def _validate(uow: UnitOfWork, intents: Sequence[Intent]) -> dict[str, Run]:
    """Validate the new intents, and return the runs that already exist.

    An intent for an existing run is a repeat, even if the workflow has changed since.
    """
    numbers = runs.numbers_of(uow.conn, {intent.id for intent in intents})
    refused = {
        _IN_BATCH.format(index) + name: messages
        for index, intent in enumerate(intents)
        if intent.id not in numbers or any(values.flaws(intent.input))
        for name, messages in errors_in(uow.definitions, intent).items()
    }
    if refused:
        raise Invalid(refused)
    _refuse_renamed(uow, {n: each for n, each in enumerate(intents) if each.id not in numbers})
    known, left = {}, iter(numbers.values())
    while some := [*itertools.islice(left, _RUNS_AT_ONCE)]:
        for stored in runs.load(uow.conn, some).values():
            run = stored.run()
            known[run.id] = replace(run, steps={})
    return known


def _refuse_renamed(uow: UnitOfWork, new: Mapping[int, Intent]) -> None:
    """Refuse inputs that ran before their workflow's `id` was added or changed.

    A sheet that is sent again would otherwise get new ids, and be paid twice.
    """
    taken: Errors = {}
    for name in {intent.workflow for intent in new.values()}:
        template = uow.definitions.workflows[name].plan.id
        if template and named_runs.had_other_ids(uow.conn, name, template):
            digests = {n: each.digest for n, each in new.items() if each.workflow == name}
            earlier = named_runs.with_inputs(uow.conn, name, {*digests.values()})
            for index, digest in digests.items():
                if digest in earlier:
                    taken[f"{_IN_BATCH.format(index)}id"] = [_RENAMED]
    if taken:
        raise IdsInUse(taken)


def errors_in(definitions: Definitions, intent: Intent) -> Errors:
    for path, flaw in values.flaws(intent.input):
        return {f"input{path}": [flaw]}
    workflow = definitions.workflows.get(intent.workflow)
    if workflow is None:
        hint = suggestion(intent.workflow, definitions.workflows)
        return {"workflow": [f"There is no such workflow. {hint}"]}
    if workflow.sensitive and holds_the_mask(intent.input):
        return {"input": [IS_THE_MASK]}
    if intent.id == NO_ID and workflow.id is None:
        return {"id": ["Give an id, so that a repeat is safe. This workflow does not make one."]}
    validator = workflow.validator
    errors = validation.errors(validator, intent.input, workflow.sensitive) if validator else {}
    if errors := errors or run_input.errors(workflow, intent.input):
        return errors
    if (made := run_input.id_for(workflow, intent.input)) not in (None, intent.id):
        return {"id": [f"This workflow gives the run the id {made}. Use that, or give none."]}
    return {}


def require_same(run: Run, actor: Actor, intent: Intent) -> Run:
    if conflict := _conflict(run, actor, intent):
        raise IdInUse(f"{conflict} Nothing was started.")
    return run


def _conflict(run: Run, actor: Actor, intent: Intent) -> str | None:
    differences = {
        "initiator": run.initiator != actor.name,
        "workflow": run.workflow != intent.workflow,
        "input": run.input != intent.digest,
        "test label": run.test != intent.test,
    }
    other = next((name for name, differs in differences.items() if differs), None)
    return other and f"The id {run.id} belongs to a run with another {other}."


def queue_of(uow: UnitOfWork, workflow: Workflow, intent: Intent) -> str | None:
    """Return the name of the run's `one_at_a_time` queue, if it has one."""
    value = run_input.turn_value(workflow, intent.input)
    return None if value is None else queue_name(value, uow.stored_state.salt)


def begin_run(uow: UnitOfWork, number: int, plan: Plan, intent: Intent, initiator: str) -> Journal:
    """Create a run and advance it. The caller stores its rows."""
    confirm_by = uow.now + plan.confirm_within if plan.confirm_within else None
    # A proposal's deadline is counted from its confirmation.
    deadline = uow.now + plan.deadline if plan.deadline and not confirm_by else None
    seed = keys.seed_for(uow.global_state.identity, intent.id)
    named = (plan.workflow, plan.version, intent.digest, intent.test)
    data = RunStarted(*named, confirm_by, deadline, seed, takes_turns=bool(plan.one_at_a_time))
    if intent.batch or intent.traceparent:
        data = replace(data, batch=intent.batch, traceparent=intent.traceparent)
    journal = Journal.begun(uow, number, intent.id, data, initiator)
    journal.keep(intent.input, intent.digest)
    advance(journal, cause=1)
    return journal
