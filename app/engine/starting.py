"""Starting runs: all of a batch, or none."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from app import values
from app.definitions import input_schema
from app.definitions.mends import suggestion
from app.definitions.model import Definitions
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.journal import Journal
from app.engine.refusals import IdInUse, Invalid
from app.engine.settling import settle
from app.policy import facts, keys
from app.policy.access import Actor
from app.policy.frozen import frozen, replace
from app.policy.marks import holds_the_mask
from app.policy.plan import Plan
from app.policy.run import Run
from app.storage import locks, runs
from app.storage.batch import Batch
from app.storage.store import Company
from app.wording.sensitive import IS_THE_MASK

Errors = dict[str, list[str]]
_IN_BATCH = "runs.{}."
_MOST_LOOSE_ROWS, _RUNS_AT_ONCE = 10_000, 50


@frozen
class Intent:
    id: str
    workflow: str
    input: Any
    test: bool = False

    @cached_property
    def digest(self) -> str:
        return values.digest(self.input)


@dataclass
class _Draft:
    """New runs as rows, numbered -1, -2 and so on until they are stored."""

    stamp: str
    started: list[tuple[Run, bool]]
    rows: Batch
    packed: list[bytes]  # The earlier rows, where they are many.

    def add(self, rows: Batch) -> None:
        if self.rows.size > _MOST_LOOSE_ROWS:
            self.packed.append(self.rows.packed())
            self.rows = Batch()
        self.rows.extend(rows)

    @property
    def new_ids(self) -> list[str]:
        return [run.id for run, is_new in self.started if is_new]


def start_runs(
    engine: Engine,
    actor: Actor,
    intents: Sequence[Intent],
    field: str = _IN_BATCH,
    first: Callable[[Desk], None] | None = None,
) -> list[tuple[Run, bool]]:
    """Return each run less its steps, and whether it is new.

    `field` leads a name in an error. `first` is called in the transaction that writes the runs,
    and may raise to refuse them.
    """
    draft, ids = None, [intent.id for intent in intents]
    if engine.store.backend.has_one_writer or len(intents) > 1:
        # Drafted before any lock is taken, so that other writers wait only for the writing.
        with engine.reading_unmasked() as desk:
            draft = _draft(desk, actor, intents, field)
        if not (ids := draft.new_ids):
            return draft.started
    with engine.changing(Company.ANY) as desk:
        if first:
            first(desk)
        locks.reserve(desk.link, ids)
        if not draft or desk.conditions.stamp != draft.stamp or runs.numbers_of(desk.link, ids):
            draft = _draft(desk, actor, intents, field)
        numbers = runs.new_numbers(desk.link, len(draft.new_ids))
        for rows in itertools.chain(map(Batch.unpacked, draft.packed), [draft.rows]):
            rows.renumber(numbers)
            rows.write(desk.link)
    return draft.started


def check_runs(engine: Engine, actor: Actor, intents: Sequence[Intent]) -> None:
    """Raises as `start_runs` would against what is stored now."""
    with engine.reading_unmasked() as desk:
        known = _admit(desk, intents, _IN_BATCH)
    for intent in intents:
        if intent.id in known:
            _same(known[intent.id], actor, intent)


def _draft(desk: Desk, actor: Actor, intents: Sequence[Intent], field: str) -> _Draft:
    known, draft = _admit(desk, intents, field), _Draft(desk.conditions.stamp, [], Batch(), [])
    numbers = itertools.count(-1, -1)
    for intent in intents:
        if intent.id in known:
            draft.started.append((_same(known[intent.id], actor, intent), False))
        else:
            plan = desk.definitions.workflows[intent.workflow].plan
            journal = begin_run(desk, next(numbers), plan, intent, actor.name)
            known[intent.id] = run = replace(journal.run, steps={})
            draft.started.append((run, True))
            draft.add(journal.rows())
    return draft


def _admit(desk: Desk, intents: Sequence[Intent], field: str) -> dict[str, Run]:
    """Those that exist. They are repeats even if their workflow has changed."""
    numbers = runs.numbers_of(desk.link, {intent.id for intent in intents})
    refused = {
        field.format(index) + name: said
        for index, intent in enumerate(intents)
        if intent.id not in numbers or any(values.flaws(intent.input))
        for name, said in errors_in(desk.definitions, intent).items()
    }
    if refused:
        raise Invalid(refused)
    known, left = {}, iter(numbers.values())
    while some := [*itertools.islice(left, _RUNS_AT_ONCE)]:
        for stored in runs.load(desk.link, some).values():
            run = stored.run()
            known[run.id] = replace(run, steps={})
    return known


def errors_in(definitions: Definitions, intent: Intent) -> Errors:
    for path, flaw in values.flaws(intent.input):
        return {f"input{path}": [flaw]}
    workflow = definitions.workflows.get(intent.workflow)
    if workflow is None:
        mend = suggestion(intent.workflow, definitions.workflows)
        return {"workflow": [f"There is no such workflow. {mend}"]}
    if workflow.sensitive and holds_the_mask(intent.input):
        return {"input": [IS_THE_MASK]}
    validator = workflow.validator
    return input_schema.errors(validator, intent.input, workflow.sensitive) if validator else {}


def _same(run: Run, actor: Actor, intent: Intent) -> Run:
    differences = {
        "initiator": run.initiator != actor.name,
        "workflow": run.workflow != intent.workflow,
        "input": run.input != intent.digest,
        "test label": run.test != intent.test,
    }
    if other := next((name for name, differs in differences.items() if differs), None):
        raise IdInUse(
            f"The id {run.id} belongs to a run with another {other}. Nothing was started."
        )
    return run


def begin_run(desk: Desk, number: int, plan: Plan, intent: Intent, initiator: str) -> Journal:
    """Settled, and not yet stored."""
    confirm_by = desk.now + plan.confirm_within if plan.confirm_within else None
    # A proposal's deadline is counted from its confirmation.
    deadline = desk.now + plan.deadline if plan.deadline and not confirm_by else None
    seed = keys.seed_for(desk.world.identity, intent.id)
    fact = facts.Started(
        plan.workflow, plan.version, intent.digest, intent.test, confirm_by, deadline, seed
    )
    journal = Journal.begun(desk, number, intent.id, fact, initiator)
    journal.keep(intent.input, intent.digest)
    settle(journal, cause=1)
    return journal
