"""Evaluate a step's `when`, `for_each` and `input`, and the policy rules on that input."""

from collections.abc import Iterator, Mapping
from typing import Any

from app import values
from app.definitions.expressions.templates import RenderError, truth_of, value_of
from app.definitions.input_schema.integers import with_integers
from app.definitions.model import StepInputs
from app.definitions.run_input import items_of
from app.engine.core.journal import Journal
from app.policy.events import (
    EventData,
    InputBuilt,
    InputCorrected,
    InputFailed,
    InputRechecked,
    ItemCreated,
    RulesEvaluated,
)
from app.policy.model.context import StepContext
from app.policy.model.enums import ErrorCode
from app.policy.model.plan import planned_name
from app.policy.model.run import Run, item_names
from app.policy.model.step import RuleMatch, Step
from app.policy.privacy import redaction
from app.policy.rules import corrections, dependencies, references, upgrades
from app.policy.rules.workflows import flow
from app.policy.rules.workflows.flow import Preparation

_PURGED = "an erasure or retention has removed the run's data"


def run_scope(run: Run) -> dict[str, Any]:
    return {"id": run.id, "workflow": run.workflow, "initiator": run.initiator, "test": run.test}


def prepare(journal: Journal, ctx: StepContext, due: Preparation) -> EventData:
    """Evaluate what is due, and return the step's event. A list's items are added at once."""
    if due is Preparation.INPUT:
        return build(journal, ctx.step)
    step, is_list = ctx.step, due is Preparation.LIST
    templates = _templates_of(journal, step)
    scope = _scope(journal, step, run_input_of(journal, ctx.run.current_input))
    try:
        if not is_list:
            return flow.condition_event(ctx, truth_of(templates.when, scope))
        items = items_of(templates.for_each, scope)
    except RenderError as error:
        return _failed(journal, step, str(error.within("for_each" if is_list else "when")))
    for name, item in zip(item_names(step.name, len(items)), items, strict=True):
        journal.add(name, ItemCreated(journal.keep(item)))
    return flow.list_event(ctx, len(items))


def _failed(journal: Journal, step: Step, error: str | None) -> InputFailed:
    said = [_PURGED] * journal.run.purged + ([redaction.excerpt(error, ())] if error else [])
    known = dependencies.known_values(journal.context(step.name))
    return InputFailed(ErrorCode.REQUEST_INVALID, "; ".join(said), known)


def build(journal: Journal, step: Step) -> InputBuilt | InputFailed:
    run = journal.run
    parent = run.steps[step.parent] if step.parent else None
    # A withdrawal or a release uses the input that its effect was made with.
    made_with = parent if parent and parent.input else None
    given = run.input_after(made_with.corrections) if made_with else run.current_input
    if template_of(journal, step) is None:
        if (made_with or run).purged:
            return _failed(journal, step, None)
        if made_with:
            return InputBuilt(made_with.input or "")
        if schema := journal.workflow.document.get("input"):
            kept = journal.payload(given)
            if (whole := with_integers(schema, kept)) is not kept:
                given = journal.keep(whole)
        return InputBuilt(given)
    try:
        value = rendered(journal, step, run_input_of(journal, given))
    except RenderError as error:
        return _failed(journal, step, str(error.within("input")))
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
    schema = journal.workflow.document.get("input")
    after = rendered(journal, step, {"input": with_integers(schema, run_input)})
    earlier = run_input_of(journal, journal.run.input_after(step.corrections))
    try:
        before = rendered(journal, step, earlier)
    except RenderError:
        return after
    return corrections.merged(journal.payload(step.input or ""), before, after)


def rendered(journal: Journal, step: Step, names: Mapping[str, Any]) -> Any:
    """Render the step's template. `names` holds the run's `input`, unless that is purged."""
    if (template := template_of(journal, step)) is None:
        return names.get("input")
    value = value_of(template, _scope(journal, step, names))
    for path, flaw in values.flaws(value):
        raise RenderError(flaw, path.lstrip("."))
    return value


def _scope(journal: Journal, step: Step, names: Mapping[str, Any]) -> dict[str, Any]:
    run = journal.run
    scope = {"steps": _Steps(journal), "run": run_scope(run), **names}
    if item := run.steps[step.parent or step.name].item:
        scope |= _if_retained(journal, "item", item)
    if step.parent:
        scope["reference"], result = references.compensated_effect(run, step)
        if result:
            scope |= _if_retained(journal, "result", result)
    return scope


def run_input_of(journal: Journal, digest: str) -> dict[str, Any]:
    """Return `{"input": …}` for expressions. It is cached, since every item of a list needs it."""
    if digest not in journal.scopes:
        schema, found = (
            journal.workflow.document.get("input"),
            _if_retained(journal, "input", digest),
        )
        journal.scopes[digest] = {name: with_integers(schema, each) for name, each in found.items()}
    return journal.scopes[digest]


def template_of(journal: Journal, step: Step) -> Any:
    return getattr(_templates_of(journal, step), step.direction)


def _templates_of(journal: Journal, step: Step) -> StepInputs:
    version = step.workflows[-1] if step.workflows else journal.run.version
    return journal.uow.catalog.workflow(version).inputs[planned_name(step.name)]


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
        step, cache = run.steps[name], self._journal.scopes
        if not step.is_list:
            return self._of_step(step)
        if name not in cache:
            cache[name] = self._of_list(step)
        return cache[name]

    def _of_list(self, of_list: Step) -> dict[str, Any]:
        """Leave out a name that is not known for every item, so that no sum comes out short."""
        if (items := references.items_for_other_steps(self._journal.run, of_list)) is None:
            return {}
        self._journal.fetch_payloads(item.evidence.result for item in items)
        each = [*map(self._of_step, items)]
        return {
            f"{name}s": [item[name] for item in each]
            for name in ("reference", "result")
            if all(name in item for item in each)
        }

    def _of_step(self, step: Step) -> dict[str, Any]:
        run = self._journal.run
        found: dict[str, Any] = {"key": run.key(step)}
        if (reference := references.reference_for_other_steps(run, step)) is not None:
            found["reference"] = reference
        if result := references.result_for(step, reference):
            found |= _if_retained(self._journal, "result", result)
        if step.input:
            found |= _if_retained(self._journal, "input", step.input)
        return found

    def __iter__(self) -> Iterator[str]:
        return (step.name for step in self._journal.run.planned_steps)

    def __len__(self) -> int:
        return len(self._journal.workflow.plan.steps)
