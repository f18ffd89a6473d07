"""Builds a step's summary, and the texts of a run's outcome, results and corrections."""

from typing import Any

from app import values
from app.definitions.expressions.templates import Expression, RenderError, as_text, render
from app.engine.core.inputs import run_scope
from app.engine.core.journal import Journal, columns_of
from app.engine.core.transaction import Transaction
from app.engine.masking.mask import sensitive_paths_for
from app.policy.model.breaker import Outage
from app.policy.model.context import bound_to
from app.policy.model.contract import undefined
from app.policy.model.enums import State
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.privacy.redaction import visible
from app.policy.privacy.sensitive_paths import MASK, NONE, under, within
from app.policy.rules.traffic import outages
from app.storage.queries.listings import ListedStep
from app.storage.runtime.batch import StepColumns
from app.values import Json
from app.wording.corrections import of_change
from app.wording.initiator import unnamed
from app.wording.outages import HELD_BACK
from app.wording.states import headline
from app.wording.store import REMOVED

_OUTCOME_LENGTH = 200
_LATEST_CORRECTIONS = 10


def summary(uow: Transaction, listed: ListedStep) -> Json:
    run, step, columns = listed.run, listed.step, listed.columns
    binding = bound_to(step)
    contract = (
        uow.global_state.bound(binding) if binding else uow.global_state.contracts.get(step.adapter)
    )
    contract = contract or undefined(step.adapter)
    held_until = _held_until(uow, step, columns)
    next_at = held_until or columns.next_at
    if next_at is not None and step.in_flight is None and step.writes.outcome is None:
        # The column also orders the queue, where a later step keeps the place of its run.
        next_at = max(next_at, listed.changed_at)
    if next_at is not None and columns.lane is not None:
        next_at = max(next_at, uow.global_state.windows.get(step.adapter, 0.0))
    return {
        **vars(columns),
        # SQLite gives 0 and 1 for these.
        **{name: bool(getattr(columns, name)) for name in ("dead", "deadline_near", "retryable")},
        "run": run.id,
        "name": step.name,
        "revision": step.revision,
        "key": run.key(step),
        "references": step.evidence.references,
        "next_at": next_at,
        "awaits_job": next_at is not None and columns.lane is None and step.in_flight is None,
        "awaits_breaker": held_until is not None,
        "headline": HELD_BACK
        if held_until and columns.state == State.READY
        else headline(contract, columns.state, columns.ending, columns.error),
        "workflow": run.workflow,
        "test": run.test,
        "adapter": step.adapter,
        "effect": contract.effect,
        "mode": contract.mode,
        "consequence": contract.consequence,
        "direction": step.direction,
        "parent": step.parent,
        "target": step.target,
        "attempt_count": step.writes.count,
        "changed_at": listed.changed_at,
    }


def _held_until(uow: Transaction, step: Step, columns: StepColumns) -> float | None:
    """Return the earliest time for the step's write, if an open breaker holds that back."""
    if columns.next_at is None or step.in_flight:
        return None
    outage, contract = uow.traffic.breaker(step.adapter).outage, uow.traffic.contract(step.adapter)
    waiting = outages.Waiting(columns.lane, columns.state, columns.next_at)
    return outages.held_until(outage, contract, waiting) if outage else None


def awaited_outage(journal: Journal, name: str) -> Outage | None:
    """Return the outage that the step's next write waits for, if there is one."""
    step, uow = journal.run.steps[name], journal.uow
    outage = None if step.ending else uow.traffic.breaker(step.adapter).outage
    return outage if outage and current_summary(journal, name)["awaits_breaker"] else None


def current_summary(journal: Journal, name: str) -> Json:
    """Return a step's summary as of now. A list shows the columns that were last stored."""
    step, stored, changed_at = journal.saved[name]
    columns = stored if stored.is_quarantined else columns_of(journal.context(name))
    return summary(journal.uow, ListedStep(journal.number, journal.run, step, columns, changed_at))


def result_of(journal: Journal, name: str) -> Json:
    digest = journal.run.steps[name].evidence.result
    result = journal.payload(digest) if digest else None
    return {
        "result": result,
        "result_text": text_of_payload(result, journal.run) if digest else None,
    }


def corrections_of(journal: Journal) -> list[Json]:
    """Say who changed what in the run's input.

    Only the latest corrections are returned, since each one loads an input.
    """
    run, found = journal.run, []
    for number, correction in [*enumerate(run.corrections)][-_LATEST_CORRECTIONS:]:
        before, after = (journal.payload(run.input_after(n)) for n in (number, number + 1))
        said = (of_change(correction.by, path, before, after) for path in correction.paths)
        paths = [".".join(map(str, path)) for path in correction.paths]
        found.append(
            {"by": correction.by, "at": correction.at, "paths": paths, "text": " ".join(said)}
        )
    return found


def text_of_payload(value: Any, run: Run) -> str:
    return REMOVED if value is None and run.purged else values.pretty(value)


def outcome_of(uow: Transaction, number: int, run: Run) -> str:
    """Render the workflow's `outcome` sentence, or name the run if its input does not fit it."""
    if run.purged:
        return unnamed(run)
    template = uow.catalog.workflow(run.version).outcome
    sensitive = within(sensitive_paths_for(uow, run.workflow, run.version) or NONE, "input")

    def evaluate(expression: Expression) -> Any:
        is_hidden = any(under(sensitive, *path) for path in expression.reads)
        return MASK if is_hidden else expression.evaluate(scope)

    try:
        scope = (
            {"input": uow.payload(number, run.current_input), "run": run_scope(run)}
            if template
            else {}
        )
        text = as_text(render(template, evaluate))
    except RenderError:
        return unnamed(run)
    return visible(text if len(text) <= _OUTCOME_LENGTH else f"{text[:_OUTCOME_LENGTH]}…")
