"""Build a step's input from its template, and evaluate the policy rules against it."""

from collections.abc import Iterator, Mapping
from typing import Any

from app import values
from app.definitions.expressions.templates import RenderError, truth_of, value_of
from app.definitions.input_schema.integers import with_integers
from app.engine.core.journal import Journal
from app.policy.events import (
    InputBuilt,
    InputCorrected,
    InputFailed,
    InputRechecked,
    RulesEvaluated,
)
from app.policy.model.context import StepContext
from app.policy.model.enums import ErrorCode
from app.policy.model.run import Run
from app.policy.model.step import RuleMatch, Step
from app.policy.privacy import redaction
from app.policy.rules import corrections, dependencies, references, upgrades

_PURGED = "retention has removed the run's data"


def run_scope(run: Run) -> dict[str, Any]:
    return {"id": run.id, "workflow": run.workflow, "initiator": run.initiator, "test": run.test}


def build(journal: Journal, step: Step) -> InputBuilt | InputFailed:
    run = journal.run
    parent = run.steps[step.parent] if step.parent else None
    # A withdrawal or a release uses the input that its effect was made with.
    made_with = parent if parent and parent.input else None
    given = run.input_after(made_with.corrections) if made_with else run.current_input
    if _template(journal, step) is None:
        if (made_with or run).purged:
            return InputFailed(ErrorCode.REQUEST_INVALID, _PURGED, dependencies.known_values(run))
        if made_with:
            return InputBuilt(made_with.input or "")
        if schema := journal.workflow.document.get("input"):
            kept = journal.payload(given)
            if (whole := with_integers(schema, kept)) is not kept:
                given = journal.keep(whole)
        return InputBuilt(given)
    try:
        value = rendered(journal, step, _if_retained(journal, "input", given))
    except RenderError as error:
        detail = redaction.excerpt(str(error.within("input")), ())
        detail = f"{_PURGED}; {detail}" if run.purged else detail
        return InputFailed(ErrorCode.REQUEST_INVALID, detail, dependencies.known_values(run))
    return InputBuilt(journal.keep(value))


def follow_correction(journal: Journal, step: Step) -> InputCorrected:
    try:
        value = corrected(journal, step, journal.payload(journal.run.current_input))
    except RenderError:
        return corrections.following(step, None)  # The next build reports the error.
    return corrections.following(step, journal.keep(value))


def recheck(journal: Journal, ctx: StepContext) -> InputRechecked:
    step, digest = ctx.step, ctx.step.input
    if upgrades.may_rebuild(ctx):
        built = build(journal, step)
        digest = built.input if isinstance(built, InputBuilt) else None
    return InputRechecked(digest, corrections.following(step, digest).new_key)


def corrected(journal: Journal, step: Step, run_input: Any) -> Any:
    """Return the step's input with a correction of the run's input applied to it."""
    after = rendered(journal, step, {"input": run_input})
    earlier = _if_retained(journal, "input", journal.run.input_after(step.corrections))
    try:
        before = rendered(journal, step, earlier)
    except RenderError:
        return after
    return corrections.merged(journal.payload(step.input or ""), before, after)


def rendered(journal: Journal, step: Step, names: Mapping[str, Any]) -> Any:
    """Render the step's template. `names` holds the run's `input`, unless that is purged."""
    run, template = journal.run, _template(journal, step)
    if "input" in names:
        names = {"input": with_integers(journal.workflow.document.get("input"), names["input"])}
    if template is None:
        return names.get("input")
    scope = {"steps": _Steps(journal), "run": run_scope(run), **names}
    if step.parent:
        scope["reference"], result = references.compensated_effect(run, step)
        if result:
            scope |= _if_retained(journal, "result", result)
    value = value_of(template, scope)
    for path, flaw in values.flaws(value):
        raise RenderError(flaw, path.lstrip("."))
    return value


def _template(journal: Journal, step: Step) -> Any:
    return getattr(journal.workflow.inputs[step.parent or step.name], step.direction)


def evaluate_rules(journal: Journal, step: Step) -> RulesEvaluated:
    definitions = journal.uow.definitions
    scope = {"input": journal.payload(step.input or ""), "run": run_scope(journal.run)}
    matches = []
    for rule in definitions.rules.values():
        try:
            if rule.adapter == step.adapter and truth_of(rule.when, scope):
                matches.append(RuleMatch(rule.name, rule.version, rule.deny))
        except RenderError as error:
            fault = redaction.excerpt(str(error), ())
            matches.append(RuleMatch(rule.name, rule.version, rule.deny, fault))
    return RulesEvaluated(definitions.rule_versions[step.adapter], tuple(matches))


def _if_retained(journal: Journal, name: str, digest: str) -> dict[str, Any]:
    """Return `{name: payload}`, or nothing if retention has removed the payload.

    The name is then undefined in expressions, so that no input is built from a missing value.
    """
    value = journal.payload(digest)
    return {} if value is None and journal.run.purged else {name: value}


class _Steps(Mapping[str, Any]):
    """The value of `steps` in an expression. It reads payloads only for the steps named."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def __getitem__(self, name: str) -> dict[str, Any]:
        run = self._journal.run
        step = run.steps[name]
        found: dict[str, Any] = {"key": run.key(step)}
        if (reference := references.reference_for_other_steps(run, step)) is not None:
            found["reference"] = reference
        if result := references.result_for(step, reference):
            found |= _if_retained(self._journal, "result", result)
        if step.input:
            found |= _if_retained(self._journal, "input", step.input)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._journal.run.steps)

    def __len__(self) -> int:
        return len(self._journal.run.steps)
