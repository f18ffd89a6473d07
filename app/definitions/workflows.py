"""Validates a workflow's definition, and builds its plan."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from marshmallow import fields, pre_load, validates_schema

from app.definitions import corrections
from app.definitions.expressions.templates import computes, expressions_in
from app.definitions.fields import Duration, Named, Part, Value, Words, at
from app.definitions.input_schema import validation
from app.definitions.model import StepInputs, Workflow, version_of
from app.definitions.privacy import sensitive
from app.definitions.suggestions import suggestion
from app.policy.model.plan import Plan, StepPlan, Undo
from app.policy.privacy import sensitive_paths

MAX_STEPS = 200
_STEP = ("input", "steps", "run")
_NAMES: dict[str, Any] = {"invalid": "Write this as a list, such as [a, b]."}


class _Undo(Part):
    adapter = Words(required=True)
    input = Value((*_STEP, "reference", "result"))
    limits = Words()


class _Step(Part):
    adapter = Words(required=True)
    input = Value(_STEP)
    needs = fields.List(Words(), error_messages=_NAMES)
    milestone = Words()
    revisable = fields.List(Words(), error_messages=_NAMES)
    withdraw = fields.Nested(_Undo)
    release = fields.Nested(_Undo)

    @validates_schema
    def _revisable_fields_exist(self, step: dict[str, Any], **_: Any) -> None:
        if isinstance(step.get("input"), dict):
            for index, name in enumerate(step.get("revisable", ())):
                if name not in step["input"]:
                    fix = suggestion(name, step["input"])
                    raise at(("revisable", index), f"The step's input has no `{name}`. {fix}")


class WorkflowSchema(Part):
    outcome = Value(("input", "run"))
    input = fields.Raw(validate=validation.check)
    sensitive = fields.List(Words(), error_messages=_NAMES)
    deadline = Duration()
    confirm_within = Duration()
    steps = Named(_Step, required=True)

    @pre_load
    def _size(self, workflow: Any, **_: Any) -> Any:
        steps = workflow.get("steps") if isinstance(workflow, dict) else None
        if isinstance(steps, dict) and not 1 <= len(steps) <= MAX_STEPS:
            limit = f"A workflow has 1 to {MAX_STEPS} steps, and this one has {len(steps)}."
            raise at(("steps",), limit)
        return workflow

    @validates_schema
    def _sensitive_fields_exist(self, workflow: dict[str, Any], **_: Any) -> None:
        sensitive.check(workflow.get("sensitive", ()), workflow.get("input"))

    @validates_schema
    def _order(self, workflow: dict[str, Any], **_: Any) -> None:
        steps = workflow["steps"]
        for name, step in steps.items():
            for index, needed in enumerate(step.get("needs", ())):
                if needed not in steps:
                    message = f"There is no step `{needed}`. {suggestion(needed, steps)}"
                    raise at(("steps", name, "needs", index), message)
        try:
            ancestors = _ancestors(_needs(steps))
        except CycleError as error:
            cycle = error.args[1][::-1]
            name = next(name for name in cycle if "needs" in steps[name])
            message = (
                f"These wait for each other: {' needs '.join(cycle)}. Remove one of the needs."
            )
            raise at(("steps", name, "needs"), message) from None
        for name, step in steps.items():
            _reads_only(ancestors[name], step.get("input"), ("steps", name, "input"))
            for undo in {"withdraw", "release"} & {*step}:
                path = ("steps", name, undo, "input")
                _reads_only((name, *ancestors[name]), step[undo].get("input"), path)


def build(name: str, document: dict[str, Any], given: dict[str, Any]) -> Workflow:
    steps = given["steps"]
    needs = _needs(steps)
    ancestors = _ancestors(needs)
    corrects = {
        step: corrections.passed_on(written.get("input"), steps[step].get("revisable", ()))
        for step, written in document["steps"].items()
    }
    correctable = {path for paths in corrects.values() for path in paths.values()}
    plans = {
        step: StepPlan(
            steps[step]["adapter"],
            needs[step],
            earlier,
            tuple(steps[step].get("revisable", ())),
            steps[step].get("milestone"),
            _undo(steps[step].get("withdraw")),
            _undo(steps[step].get("release")),
            _steps_read(steps[step].get("input"), earlier),
            corrects[step],
            corrections.read_by(steps[step].get("input"), correctable),
            _steps_read(steps[step].get("input"), earlier, "input"),
            computes(steps[step].get("input")),
        )
        for step, earlier in ancestors.items()
    }
    inputs = {
        step: StepInputs(
            each.get("input"),
            each.get("withdraw", {}).get("input"),
            each.get("release", {}).get("input"),
        )
        for step, each in steps.items()
    }
    version = version_of(name, document)
    plan = Plan(name, version, plans, given.get("deadline"), given.get("confirm_within"))
    validator = validation.validator(given["input"]) if "input" in given else None
    paths = sensitive_paths.parse(given.get("sensitive", ()))
    return Workflow(plan, document, inputs, given.get("outcome"), validator, paths)


def _undo(given: dict[str, Any] | None) -> Undo | None:
    return Undo(given["adapter"], given.get("limits")) if given else None


def _steps_read(template: Any, earlier: tuple[str, ...], *part: str) -> tuple[str, ...]:
    """Return the steps of which a template may read anything, or the named part."""
    paths = {path[: 2 + len(part)] for each in expressions_in(template) for path in each.reads}
    return tuple(
        name for name in earlier if paths & {("steps",), ("steps", name), ("steps", name, *part)}
    )


def _needs(steps: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    names = list(steps)
    return {
        name: tuple(steps[name].get("needs", names[max(index - 1, 0) : index]))
        for index, name in enumerate(names)
    }


def _ancestors(needs: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Return each step's ancestors.

    Steps keep the file's order, except that a step comes after the steps that it needs.
    """
    TopologicalSorter(needs).prepare()
    found: dict[str, tuple[str, ...]] = {}

    def place(name: str) -> tuple[str, ...]:
        if name not in found:
            further = [earlier for needed in needs[name] for earlier in place(needed)]
            found[name] = tuple(dict.fromkeys((*needs[name], *further)))
        return found[name]

    for name in needs:
        place(name)
    return found


def _reads_only(allowed: tuple[str, ...], value: Any, path: tuple[str, ...]) -> None:
    for expression in expressions_in(value):
        for name in expression.steps:
            if name not in allowed:
                earlier = ", ".join(allowed) or "none"
                raise at(
                    path,
                    f"`steps.{name}` is not a step that this one waits for (those are: {earlier}). "
                    "Fix the name, or add it to `needs`.",
                )
