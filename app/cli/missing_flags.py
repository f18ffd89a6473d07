"""Finds the flags that an action needs and was not given, before anyone is asked to confirm it."""

import time
from typing import Any

from app import values
from app.cli.consent import NotSent
from app.policy.actions.spec import Field, FieldKind
from app.policy.actions.table import SPECS
from app.policy.model.enums import ActionName
from app.values import Json
from app.wording.actions import flags as words
from app.wording.actions.table import WORDING
from app.wording.phrases import series


class MissingFlags(NotSent):
    def __init__(self, advice: dict[str, str]) -> None:
        super().__init__("flags_required", words.needs(series([*map(flag_of, advice)])))
        self._advice = advice

    def members(self) -> dict[str, Any]:
        return {"errors": {name: [text] for name, text in self._advice.items()}}


def flag_of(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def advice_for(action: Json, body: Json) -> dict[str, str]:
    """Return what to type for each field that the offered action needs and `body` lacks.

    Nothing is filled in: a receipt's digest and time are the person's own statement.
    """
    name, inputs = ActionName(action["name"]), {i["name"]: i for i in action.get("inputs", ())}
    return {
        field.name: _advice(name, field, inputs.get(field.name, {}), body)
        for field in SPECS[name].fields
        if field.name not in body and (field.required or _is_needed(inputs.get(field.name), body))
    }


def _is_needed(asked: Json | None, body: Json) -> bool:
    """Tell whether this step needs an optional field. The server takes a sole option by itself."""
    if not asked or not asked["required"] or len(asked["options"]) == 1:
        return False
    return asked["finding"] is None or asked["finding"] == body.get("finding", asked["finding"])


def _advice(action: ActionName, field: Field, asked: Json, body: Json) -> str:
    flag = flag_of(field.name)
    finding = None if "finding" in body else asked.get("finding")
    said = [words.required(WORDING[action].fields[field.name].help, finding)]
    if field.kind is FieldKind.FLAG:
        said.append(words.either(flag))
    elif field.kind is FieldKind.TIME:
        said.append(words.if_just_now(flag, values.timestamp(time.time())))
    elif field.kind is FieldKind.INPUT_DIGEST and asked.get("initial"):
        said.append(words.if_current_input(flag, asked["initial"]))
    elif field.kind is not FieldKind.CHOICE and asked.get("options"):
        said.append(words.one_of([each["value"] for each in asked["options"]]))
    return " ".join(said)
