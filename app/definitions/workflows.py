"""Validates a workflow's definition, and builds its plan."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from marshmallow import fields, pre_load, validates_schema

from app.definitions import corrections, workflow_steps
from app.definitions.expressions.templates import Text, expressions_in
from app.definitions.fields import Choice, Duration, Named, Part, Value, Words, at
from app.definitions.input_schema import validation
from app.definitions.model import Workflow, version_of
from app.definitions.privacy import sensitive
from app.definitions.suggestions import suggestion
from app.policy.model.enums import Direction, OnRejected
from app.policy.model.plan import Plan
from app.policy.privacy import sensitive_paths

MAX_STEPS, MAX_LISTS = 200, 10


class WorkflowSchema(Part):
    id = Value(("input",), allow_none=False)
    outcome = Value(("input", "run"))
    input = fields.Raw(validate=validation.check)
    sensitive = fields.List(Words(), error_messages=workflow_steps.NAMES)
    deadline = Duration()
    confirm_within = Duration()
    one_at_a_time = Value(("input",), allow_none=False)
    on_rejected = Choice([*OnRejected])
    steps = Named(workflow_steps.StepSchema, required=True)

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
    def _id_and_turn(self, workflow: dict[str, Any], **_: Any) -> None:
        if not isinstance(workflow.get("one_at_a_time", ""), str | Text):
            raise at(("one_at_a_time",), 'Write this as text, such as "{{ input.customer }}".')
        if "id" not in workflow:
            return
        if not isinstance(workflow["id"], Text):
            raise at(("id",), 'Make the id from the input, such as "order-{{ input.number }}".')
        hidden = sensitive_paths.parse(workflow.get("sensitive", ()))
        if sensitive.sensitive_paths_of(workflow["id"], sensitive_paths.within(hidden, "input")):
            raise at(
                ("id",), "A run's id is shown everywhere, so it cannot read a sensitive field."
            )

    @validates_schema
    def _lists_and_signals(self, workflow: dict[str, Any], **_: Any) -> None:
        lists, waiting = 0, dict[str, str]()
        for name, step in workflow["steps"].items():
            if (lists := lists + ("for_each" in step)) > MAX_LISTS:
                raise at(("steps", name), f"At most {MAX_LISTS} steps may have `for_each`.")
            signal = step.get("wait_for", {}).get("signal")
            if signal and waiting.setdefault(signal, name) != name:
                message = f"Step {waiting[signal]} waits for this signal too. Use another name."
                raise at(("steps", name, "wait_for", "signal"), message)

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
            for part in ("when", "for_each", "input"):
                _reads_only(ancestors[name], step.get(part), ("steps", name, part))
                _reads_lists_whole(steps, step.get(part), ("steps", name, part))
            for undo in {"withdraw", "release"} & {*step}:
                path = ("steps", name, undo, "input")
                _reads_only((name, *ancestors[name]), step[undo].get("input"), path)


def build(name: str, document: dict[str, Any], given: dict[str, Any]) -> Workflow:
    loaded, written = given["steps"], document["steps"]
    needs = _needs(loaded)
    correctable = {
        path
        for step in loaded
        for path in workflow_steps.corrects(written[step], loaded[step]).values()
    }
    plans = {
        step: workflow_steps.plan(written[step], loaded[step], needs[step], earlier, correctable)
        for step, earlier in _ancestors(needs).items()
    }
    plan = Plan(
        name,
        version_of(name, document),
        plans,
        given.get("deadline"),
        given.get("confirm_within"),
        OnRejected(given.get("on_rejected", OnRejected.ASK)),
        document.get("id"),
        document.get("one_at_a_time"),
        corrections.read_by([given.get("id"), given.get("one_at_a_time")], correctable),
        _input_versions(written),
    )
    return Workflow(
        plan,
        document,
        {step: workflow_steps.templates(each) for step, each in loaded.items()},
        given.get("outcome"),
        validation.validator(given["input"]) if "input" in given else None,
        sensitive_paths.parse(given.get("sensitive", ())),
        given.get("id"),
        given.get("one_at_a_time"),
    )


def _input_versions(steps: dict[str, Any]) -> dict[tuple[str, str], str]:
    return {
        (name, direction): version_of("input", [part.get("input"), part.get("when")])
        for name, step in steps.items()
        for direction, part in (
            (Direction.FORWARD, step),
            (Direction.WITHDRAWAL, step.get("withdraw", {})),
            (Direction.RELEASE, step.get("release", {})),
        )
    }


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


def _reads_lists_whole(loaded: dict[str, Any], value: Any, path: tuple[str, ...]) -> None:
    """Refuse `reference` in place of `references`, which would otherwise fail only in a run."""
    reads = (read for each in expressions_in(value) for read in each.reads if len(read) > 2)
    for _, name, part, *_ in (read for read in reads if read[0] == "steps"):
        if "for_each" in loaded[name] and part not in ("references", "results"):
            gives = f"so it gives `references` and `results`, and not `{part}`"
            raise at(path, f"Step {name} has `for_each`, {gives}.")
