"""Validates one step of a workflow, and builds its plan."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from marshmallow import fields, validates_schema

from app import values
from app.definitions import corrections
from app.definitions.expressions.templates import (
    Expression,
    Text,
    compile_value,
    computes,
    expressions_in,
    names_in,
)
from app.definitions.fields import NAME, Choice, Computed, Duration, Part, Test, Value, Words, at
from app.definitions.model import StepInputs
from app.definitions.suggestions import suggestion
from app.policy.model.plan import MAX_ITEMS, SIGNAL, FieldPath, Signal, StepPlan, Undo

NAMES: dict[str, Any] = {"invalid": "Write this as a list, such as [a, b]."}
_SCOPE = ("input", "steps", "run")
_SENDERS = ("operator", "initiator")
_OF_A_CALL = ("adapter", "input", "revisable", "withdraw", "release", "for_each", "delay")
Loaded = dict[str, Any]


class _Undo(Part):
    adapter = Words(required=True)
    input = Value((*_SCOPE, "item", "reference", "result"))
    limits = Words()


class _WaitFor(Part):
    signal = Words(required=True)
    timeout = Duration()

    class Meta(Part.Meta):
        include = {"from": Choice(_SENDERS)}

    @validates_schema
    def _name(self, wait: Loaded, **_: Any) -> None:
        if not NAME.fullmatch(wait["signal"]):
            raise at(("signal",), "A name is 1 to 64 letters, digits, `_` and `-`.")


class StepSchema(Part):
    adapter = Words()
    input = Value((*_SCOPE, "item"))
    needs = fields.List(Words(), error_messages=NAMES)
    milestone = Words()
    revisable = fields.List(Words(), error_messages=NAMES)
    withdraw = fields.Nested(_Undo)
    release = fields.Nested(_Undo)
    when = Test((*_SCOPE, "item"), allow_none=False)
    for_each = Computed(_SCOPE, allow_none=False)
    delay = Duration()
    wait_for = fields.Nested(_WaitFor)

    class Meta(Part.Meta):
        include = {"from": Choice(_SENDERS)}

    @validates_schema(pass_original=True, skip_on_field_errors=False)
    def _calls_or_waits(self, _: Loaded, written: Any, **__: Any) -> None:
        if not isinstance(written, dict):
            return
        if "wait_for" in written:
            for name in (name for name in _OF_A_CALL if name in written):
                raise at((name,), "A step with `wait_for` only waits. Put this on a later step.")
        elif "adapter" not in written:
            fix = " Put `delay` on the step that should wait." if "delay" in written else ""
            raise at(("adapter",), f"This field is required.{fix}")
        elif "from" in written:
            raise at(("from",), "This says who may send a signal, so it needs `wait_for`.")

    @validates_schema
    def _revisable_fields_exist(self, step: Loaded, **_: Any) -> None:
        if isinstance(step.get("input"), dict):
            for index, name in enumerate(step.get("revisable", ())):
                if name not in step["input"]:
                    fix = suggestion(name, step["input"])
                    raise at(("revisable", index), f"The step's input has no `{name}`. {fix}")

    @validates_schema
    def _list(self, step: Loaded, **_: Any) -> None:
        match step.get("for_each"):
            case None:
                for path, template in _item_templates(step).items():
                    if "item" in names_in(template):
                        raise at(path, "`item` is known only in a step that has `for_each`.")
            case list(items) if len(items) > MAX_ITEMS:
                raise at(("for_each",), f"A list may have at most {MAX_ITEMS:,} items.")
            case list() | Text(parts=(Expression(),)):
                pass
            case _:
                raise at(("for_each",), 'This gives text. Write a list, as "{{ input.lines }}".')


def _item_templates(step: Loaded) -> dict[tuple[str, ...], Any]:
    found: dict[tuple[str, ...], Any] = {(name,): step.get(name) for name in ("when", "input")}
    undone = (name for name in ("withdraw", "release") if name in step)
    return found | {(name, "input"): step[name].get("input") for name in undone}


def templates(step: Loaded) -> StepInputs:
    forward = step.get("input")
    if forward is None and "for_each" in step:
        # The run's input would make every item the same request.
        forward = compile_value("{{ item }}", ("item",))
    withdrawal, release = (step.get(name, {}).get("input") for name in ("withdraw", "release"))
    return StepInputs(forward, withdrawal, release, step.get("when"), step.get("for_each"))


def corrects(written: Mapping[str, Any], step: Loaded) -> dict[str, FieldPath]:
    if "for_each" in step and written.get("input") is None:
        return {}
    return corrections.passed_on(written.get("input"), step.get("revisable", ()))


def plan(
    written: Mapping[str, Any],
    step: Loaded,
    needs: tuple[str, ...],
    earlier: tuple[str, ...],
    correctable: Collection[FieldPath],
) -> StepPlan:
    """Build a step's plan. `written` is its part of the file, and `step` the same part loaded."""
    deciding = [step.get("when"), step.get("for_each")]
    common = StepPlan(
        step.get("adapter", ""),
        needs,
        earlier,
        milestone=step.get("milestone"),
        when=_source(written.get("when")),
        decided_by=corrections.read_by(deciding, correctable),
        decided_by_steps="steps" in names_in(deciding),
    )
    if wait := step.get("wait_for"):
        from_initiator = wait.get("from", step.get("from")) == "initiator"
        signal = Signal(wait["signal"], wait.get("timeout"), from_initiator)
        return replace(common, adapter=SIGNAL + signal.name, signal=signal)
    template = templates(step).forward
    call = replace(
        common,
        revisable=tuple(step.get("revisable", ())),
        withdraw=_undo(step.get("withdraw")),
        release=_undo(step.get("release")),
        draws_on=_steps_read([template, *deciding], earlier),
        corrects=corrects(written, step),
        reads=corrections.read_by(template, correctable),
        copies_from=_steps_read(template, earlier, "input"),
        computes=computes(template),
        delay=step.get("delay"),
    )
    if "for_each" not in step:
        return call
    # A `when` that reads `item` decides on each item. Any other decides on the whole list.
    is_per_item = "item" in names_in(step.get("when"))
    item = replace(call, when=call.when if is_per_item else None, from_item=_from_item(step))
    when = None if is_per_item else call.when
    return replace(common, when=when, for_each=_source(written["for_each"]), item=item)


def _from_item(step: Loaded) -> frozenset[str]:
    """Return the revisable fields that are made from an item of a list in the run's input."""
    if "input" not in names_in(step["for_each"]):
        return frozenset()
    template = templates(step).forward
    return frozenset(
        name
        for name in step.get("revisable", ())
        if "item" in names_in(template[name] if isinstance(template, dict) else template)
    )


def _source(written: Any) -> str | None:
    if written is None:
        return None
    return written.strip() if isinstance(written, str) else values.text(written)


def _undo(given: Loaded | None) -> Undo | None:
    return Undo(given["adapter"], given.get("limits")) if given else None


def _steps_read(template: Any, earlier: tuple[str, ...], *part: str) -> tuple[str, ...]:
    """Return the steps of which a template may read anything, or the named part."""
    paths = {path[: 2 + len(part)] for each in expressions_in(template) for path in each.reads}
    return tuple(
        name for name in earlier if paths & {("steps",), ("steps", name), ("steps", name, *part)}
    )
