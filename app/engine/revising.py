"""The action `revise`: changing a step's input, and the run's where the field comes from there."""

from collections.abc import Mapping
from typing import Any

from app.definitions import input_schema
from app.definitions.expressions import RenderError
from app.definitions.schema_integers import with_integers
from app.engine import inputs
from app.engine.journal import Journal
from app.engine.mask import Mask
from app.engine.refusals import Forbidden, Invalid, refuse, refuse_bad_value, refuse_the_mask
from app.policy import commands, corrections, facts, marks, redaction
from app.policy.access import Actor
from app.policy.case import Case
from app.policy.facts import Entry
from app.policy.plan import FieldPath
from app.wording import corrections as words


def revise(
    journal: Journal, actor: Actor, case: Case, mask: Mask | None, changes: Mapping[str, Any]
) -> list[Entry]:
    """Return the events of a revision. `case` is masked, as its author saw it."""
    step = journal.run.steps[case.step.name]
    given = _changed_values(journal, case, mask, changes)
    allowed = corrections.fields_for(actor, case)
    if barred := [name for name in given if name not in allowed]:
        raise Forbidden(words.needs_an_operator(barred))
    paths = {name: path for name, path in case.planned.corrects.items() if name in given}
    entries: list[Entry] = []
    new = journal.payload(step.input or "")
    if paths:
        request = _corrected_request(journal, mask, paths, given)
        try:
            new = inputs.corrected(journal, step, request)
        except RenderError as error:
            raise Invalid({"input": [words.cannot_be_built(_told(error, mask))]}) from None
        # From the request, so that two fields with one source cannot be given two values.
        whole = with_integers(journal.workflow.document.get("input"), request)
        given |= {name: corrections.value_at(whole, path) for name, path in paths.items()}
        corrected = facts.Corrected(journal.keep(request), (*dict.fromkeys(paths.values()),))
        entries.append((None, corrected))
    new = {**new, **given}
    refuse_bad_value("input", new)
    return [*entries, (step.name, facts.Revised(journal.keep(new), (*given,)))]


def _changed_values(
    journal: Journal, case: Case, mask: Mask | None, changes: Mapping[str, Any]
) -> dict[str, Any]:
    old = journal.payload(journal.run.steps[case.step.name].input or "")
    hidden = mask.exposure.of_step(case.step.name) if mask else marks.NONE
    # Judged against what its author saw, or "unchanged" would confirm a guess.
    seen = marks.hide(old, hidden)
    if seen == marks.MASK and isinstance(old, dict):
        seen = dict.fromkeys(old, marks.MASK)
    refuse(case, commands.revision_flaws(case, seen, changes))
    meant = marks.restore({**changes}, old, hidden)
    changed = {name: meant[name] for name in commands.changed_fields(seen, changes)}
    for name, value in changed.items() if mask else ():
        refuse_the_mask(f"input.{name}", value)
    refuse_bad_value("input", changed)
    return changed


def _corrected_request(
    journal: Journal, mask: Mask | None, paths: Mapping[str, FieldPath], given: Mapping[str, Any]
) -> Any:
    """Return the run's input with the new values, if the workflow's schema accepts it."""
    request = before = journal.payload(journal.run.current_input)
    for name, path in paths.items():
        try:
            request = corrections.with_value(request, path, given[name])
        except (LookupError, TypeError, AttributeError):
            raise Invalid({f"input.{name}": [words.NO_SUCH_PLACE]}) from None
    refuse_bad_value("input", request)
    if validator := journal.workflow.validator:
        hidden = mask.exposure.marks if mask else marks.NONE
        # An earlier release may have accepted what is now an error, in a field that is not changed.
        old = input_schema.errors(validator, before, hidden)
        found = input_schema.errors(validator, request, hidden).items()
        if errors := {
            field: said
            for field, said in found
            if old.get(field) != said or _on_the_form(field, paths) is not None
        }:
            raise Invalid(
                {_on_the_form(field, paths) or field: said for field, said in errors.items()}
            )
    return request


def _on_the_form(field: str, paths: Mapping[str, FieldPath]) -> str | None:
    """Name a field of the run's input as the step does, so that its error stands beside it."""
    for name, path in paths.items():
        in_request = ".".join(map(str, ("input", *path)))
        if f"{field}.".startswith(f"{in_request}."):
            return f"input.{name}{field.removeprefix(in_request)}"
    return None


def _told(error: RenderError, mask: Mask | None) -> str:
    """The error's own words may quote a sensitive value."""
    return error.field if mask else redaction.excerpt(str(error), ())
