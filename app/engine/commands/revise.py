"""Builds a step's revised input. A field that is copied from the run's input changes there too."""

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
from app.policy.actions.recovery import RevisedInput, changed_fields, revision_flaws
from app.policy.model.context import StepContext
from app.policy.model.plan import FieldPath
from app.policy.privacy import redaction, sensitive_paths
from app.policy.rules import corrections
from app.wording import corrections as words


def revise(
    journal: Journal, actor: Actor, ctx: StepContext, mask: Mask | None, changes: Mapping[str, Any]
) -> RevisedInput:
    """Check the changes and store the new inputs. `ctx` is masked, as the person saw it."""
    step = journal.run.steps[ctx.step.name]
    given = _changed_values(journal, ctx, mask, changes)
    allowed = corrections.fields_for(actor, ctx)
    if barred := [name for name in given if name not in allowed]:
        raise Forbidden(words.needs_an_operator(barred))
    paths = {name: path for name, path in ctx.planned.corrects.items() if name in given}
    new, run_digest = journal.payload(step.input or ""), None
    if paths:
        request = _corrected_request(journal, mask, paths, given)
        try:
            new = inputs.corrected(journal, step, request)
        except RenderError as error:
            raise Invalid({"input": [words.cannot_be_built(_describe(error, mask))]}) from None
        # Read the values back from the run's input, so two fields with one source cannot differ.
        whole = with_integers(journal.workflow.document.get("input"), request)
        given |= {name: corrections.value_at(whole, path) for name, path in paths.items()}
        run_digest = journal.keep(request)
    new = {**new, **given}
    refuse_bad_value("input", new)
    return RevisedInput(journal.keep(new), (*given,), run_digest, (*dict.fromkeys(paths.values()),))


def _changed_values(
    journal: Journal, ctx: StepContext, mask: Mask | None, changes: Mapping[str, Any]
) -> dict[str, Any]:
    old = journal.payload(journal.run.steps[ctx.step.name].input or "")
    hidden = mask.taint.of_step(ctx.step.name) if mask else sensitive_paths.NONE
    # Compare with the masked input, or the error "unchanged" would confirm a guessed value.
    seen = sensitive_paths.hide(old, hidden)
    if seen == sensitive_paths.MASK and isinstance(old, dict):
        seen = dict.fromkeys(old, sensitive_paths.MASK)
    refuse(ctx, revision_flaws(ctx, seen, changes))
    meant = sensitive_paths.restore({**changes}, old, hidden)
    changed = {name: meant[name] for name in changed_fields(seen, changes)}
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
        # Ignore existing errors in unchanged fields: an earlier release may have accepted them.
        old = validation.errors(validator, before, hidden)
        found = validation.errors(validator, request, hidden).items()
        if errors := {
            field: said
            for field, said in found
            if old.get(field) != said or _form_field(field, paths) is not None
        }:
            raise Invalid(
                {_form_field(field, paths) or field: said for field, said in errors.items()}
            )
    return request


def _form_field(field: str, paths: Mapping[str, FieldPath]) -> str | None:
    """Return the step's name for a field of the run's input, so the form can place its error."""
    for name, path in paths.items():
        in_request = ".".join(map(str, ("input", *path)))
        if f"{field}.".startswith(f"{in_request}."):
            return f"input.{name}{field.removeprefix(in_request)}"
    return None


def _describe(error: RenderError, mask: Mask | None) -> str:
    """Describe the error. On a masked run name only its field, as its text may be sensitive."""
    return error.field if mask else redaction.excerpt(str(error), ())
