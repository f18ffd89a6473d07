"""The action `revise`: changing a step's input, and the run's where the field comes from there."""

from collections.abc import Mapping
from typing import Any

from app.definitions.expressions.templates import RenderError
from app.definitions.input_schema import validation
from app.definitions.input_schema.integers import with_integers
from app.engine.core import inputs
from app.engine.core.journal import Journal
from app.engine.errors import Forbidden, Invalid, refuse, refuse_bad_value, refuse_the_mask
from app.engine.masking.mask import Mask
from app.policy.access import Actor
from app.policy.actions import commands
from app.policy.events import Entry, InputRevised, RunInputCorrected
from app.policy.model.context import StepContext
from app.policy.model.plan import FieldPath
from app.policy.privacy import redaction, sensitive_paths
from app.policy.rules import corrections
from app.wording import corrections as words


def revise(
    journal: Journal, actor: Actor, ctx: StepContext, mask: Mask | None, changes: Mapping[str, Any]
) -> list[Entry]:
    """Return the events of a revision. `case` is masked, as its author saw it."""
    step = journal.run.steps[ctx.step.name]
    given = _changed_values(journal, ctx, mask, changes)
    allowed = corrections.fields_for(actor, ctx)
    if barred := [name for name in given if name not in allowed]:
        raise Forbidden(words.needs_an_operator(barred))
    paths = {name: path for name, path in ctx.planned.corrects.items() if name in given}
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
        corrected = RunInputCorrected(journal.keep(request), (*dict.fromkeys(paths.values()),))
        entries.append((None, corrected))
    new = {**new, **given}
    refuse_bad_value("input", new)
    return [*entries, (step.name, InputRevised(journal.keep(new), (*given,)))]


def _changed_values(
    journal: Journal, ctx: StepContext, mask: Mask | None, changes: Mapping[str, Any]
) -> dict[str, Any]:
    old = journal.payload(journal.run.steps[ctx.step.name].input or "")
    hidden = mask.taint.of_step(ctx.step.name) if mask else sensitive_paths.NONE
    # Judged against what its author saw, or "unchanged" would confirm a guess.
    seen = sensitive_paths.hide(old, hidden)
    if seen == sensitive_paths.MASK and isinstance(old, dict):
        seen = dict.fromkeys(old, sensitive_paths.MASK)
    refuse(ctx, commands.revision_flaws(ctx, seen, changes))
    meant = sensitive_paths.restore({**changes}, old, hidden)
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
        hidden = mask.taint.marks if mask else sensitive_paths.NONE
        # An earlier release may have accepted what is now an error, in a field that is not changed.
        old = validation.errors(validator, before, hidden)
        found = validation.errors(validator, request, hidden).items()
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
