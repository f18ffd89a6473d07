"""Checks that every step which mails a computation's output comes after that computation."""

from collections.abc import Iterator

from app.definitions.adapters.smtp import Smtp
from app.definitions.model import Definitions, Workflow
from app.definitions.source import FieldPath
from app.definitions.suggestions import suggestion
from app.policy.model.enums import Mode


def missing_outputs(definitions: Definitions) -> Iterator[tuple[FieldPath, str]]:
    for workflow in definitions.workflows.values():
        for path, name, earlier in _uses(workflow):
            adapter = definitions.adapters.get(name)
            if not (adapter and isinstance(adapter.call, Smtp)):
                continue
            for output in adapter.call.outputs:
                if problem := _problem(definitions, workflow, output, earlier):
                    place = ("workflows", workflow.plan.workflow, "steps", *path, "adapter")
                    yield place, f"`{name}` attaches the output of step `{output}`, but {problem}"


def _uses(workflow: Workflow) -> Iterator[tuple[FieldPath, str, tuple[str, ...]]]:
    """Yield each place that names an adapter, its name, and the steps that come before it."""
    for name, step in workflow.plan.steps.items():
        yield (name,), step.adapter, step.ancestors
        each = step.item or step
        for field, undo in (("withdraw", each.withdraw), ("release", each.release)):
            if undo:
                yield (name, field), undo.adapter, step.ancestors


def _problem(
    definitions: Definitions, workflow: Workflow, output: str, earlier: tuple[str, ...]
) -> str | None:
    steps = workflow.plan.steps
    if output not in steps:
        return f"this workflow has no such step. {suggestion(output, steps)}"
    if output not in earlier:
        return "this step does not wait for it. Add it to `needs`."
    contract = definitions.contracts.get(steps[output].adapter)
    if contract is None or contract.mode is not Mode.COMPUTE:
        return "only an adapter with `mode: compute` has an output."
    if steps[output].for_each:
        return "a step with `for_each` has no single output."
    return None
