"""A step as a row of a list, from its stored projection."""

from typing import Any

from app import values
from app.definitions.expressions import Expression, RenderError, as_text, render
from app.engine.desk import Desk
from app.engine.inputs import run_scope
from app.engine.journal import Journal, listing_of
from app.engine.mask import marks_for
from app.policy.case import bound_to
from app.policy.contract import Contract
from app.policy.marks import MASK, NONE, under, within
from app.policy.redaction import visible
from app.policy.run import Run
from app.storage.listings import ListedStep
from app.values import Json
from app.wording.claims import headline
from app.wording.corrections import of_change
from app.wording.plain import unnamed
from app.wording.restoring import REMOVED

_OUTCOME_LENGTH = 200
_LATEST_CORRECTIONS = 10


def summary(desk: Desk, listed: ListedStep) -> Json:
    run, step, listing = listed.run, listed.step, listed.listing
    binding = bound_to(step)
    contract = desk.world.bound(binding) if binding else desk.world.contracts.get(step.adapter)
    contract = contract or Contract(step.adapter)
    next_at = listing.next_at
    if next_at is not None and listing.lane is not None:
        next_at = max(next_at, desk.world.windows.get(step.adapter, 0.0))
    return {
        **listing._asdict(),
        # SQLite gives 0 and 1 for these.
        **{name: bool(getattr(listing, name)) for name in ("dead", "deadline_near", "retryable")},
        "run": run.id,
        "name": step.name,
        "revision": step.revision,
        "key": run.key(step),
        "references": step.evidence.references,
        "next_at": next_at,
        "awaits_job": next_at is not None and listing.lane is None and step.flight is None,
        "headline": headline(contract, listing.state, listing.ending, listing.error),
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


def current_summary(journal: Journal, name: str) -> Json:
    """Derived as of now, where a list shows what was last written."""
    step, stored, changed_at = journal.saved[name]
    listing = stored if stored.is_set_aside else listing_of(journal.case(name))
    return summary(journal.desk, ListedStep(journal.number, journal.run, step, listing, changed_at))


def result_of(journal: Journal, name: str) -> Json:
    digest = journal.run.steps[name].evidence.result
    result = journal.payload(digest) if digest else None
    return {
        "result": result,
        "result_text": text_of_payload(result, journal.run) if digest else None,
    }


def corrections_of(journal: Journal) -> list[Json]:
    """Who changed what in the run's input. Only the latest are given, since each reads an input."""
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


def outcome_of(desk: Desk, number: int, run: Run) -> str:
    """What the initiator asked for. Input that does not fit the sentence still gets a name."""
    if run.purged:
        return unnamed(run)
    template = desk.catalog.workflow(run.version).outcome
    marked = within(marks_for(desk, run.workflow, run.version) or NONE, "input")

    def evaluate(expression: Expression) -> Any:
        is_hidden = any(under(marked, *path) for path in expression.reads)
        return MASK if is_hidden else expression.evaluate(scope)

    try:
        scope = (
            {"input": desk.payload(number, run.current_input), "run": run_scope(run)}
            if template
            else {}
        )
        text = as_text(render(template, evaluate))
    except RenderError:
        return unnamed(run)
    return visible(text if len(text) <= _OUTCOME_LENGTH else f"{text[:_OUTCOME_LENGTH]}…")
