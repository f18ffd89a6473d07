"""Turns the validator's errors into plain sentences. No sentence quotes the value."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jsonschema import ValidationError

from app.definitions.input_schema.formats import FORMATS
from app.definitions.input_schema.keywords import UnknownFields
from app.definitions.input_schema.shapes import Reader, Shape, choice_label, label_of
from app.policy.privacy.sensitive_paths import WHOLE, SensitivePaths, under

Path = tuple[str | int, ...]
_MOST_LISTED = 10
_LONGEST_QUOTE = 300
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a group of named fields",
    "null": "empty",
}
_LIMITS = {
    "minimum": "must be {} or more",
    "maximum": "must be {} or less",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
}
_COUNTS = {
    "minLength": "must have at least {} character",
    "maxLength": "must have at most {} character",
    "minItems": "must have at least {} item",
    "maxItems": "must have at most {} item",
    "minProperties": "must have at least {} field",
    "maxProperties": "must have at most {} field",
}
_OTHERS = {
    "pattern": "is not written in the expected way",
    "anyOf": "does not fit any of its options",
    "oneOf": "does not fit any of its options",
    "uniqueItems": "must not have the same item twice",
    "contains": "lacks an item that it needs",
    "minContains": "has too few items of the kind that it needs",
    "maxContains": "has too many items of one kind",
    "items": "has too many items",
    "additionalItems": "has too many items",
    "unevaluatedItems": "has too many items",
}


def sentences(
    reader: Reader, schema: Any, errors: Iterable[ValidationError], sensitive: SensitivePaths
) -> Iterator[tuple[Path, str]]:
    """Yield the path of each field that is wrong, and what to tell the person who gave it."""
    for error in (cause for each in errors for cause in _causes(each)):
        path = (*error.absolute_path,)
        if missing := _missing(error):
            for name in missing:
                own = reader.at(error.schema, [name]) or reader.at(schema, (*path, name))
                about = own[0] if own else Shape(())
                lead = f"{about.text('title') or 'This field'} is required."
                yield (*path, name), _explained(lead, about)
            continue
        shapes = reader.at(schema, path)
        failed = (each for each in shapes if any(part is error.schema for part in each.parts))
        about = next(failed, None) or reader.joined(
            [*(shapes[0].parts if shapes else ()), error.schema]
        )
        is_secret = under(sensitive, *(step for step in path if isinstance(step, str))) == WHOLE
        subject = about.text("title") or _subject(path, is_secret and not shapes)
        if rule := _rule(error, is_secret):
            yield path, f"{subject} {rule}."
        else:
            vague = _OTHERS.get(str(error.validator), "is not allowed as it is")
            yield path, _explained(f"{subject} {vague}.", about)


def _causes(error: ValidationError) -> Iterator[ValidationError]:
    """Go into the alternative that was clearly meant, so that its own field is named."""
    ranked = sorted(_branches(error), key=_distance)
    is_clear = len(ranked) == 1 or (ranked and _distance(ranked[0]) < _distance(ranked[1]))
    if is_clear and not _distance(ranked[0])[0]:
        for each in ranked[0]:
            yield from _causes(each)
    else:
        yield error


def _branches(error: ValidationError) -> list[list[ValidationError]]:
    found: dict[Any, list[ValidationError]] = {}
    for each in error.context or ():
        if each.relative_schema_path:  # A branch that is `false` has none.
            found.setdefault(each.relative_schema_path[0], []).append(each)
    return [*found.values()]


def _distance(errors: Sequence[ValidationError]) -> tuple[int, ...]:
    """Rank an alternative: another kind of value, then another tag, then other fields."""

    def count(depth: int, *keywords: str) -> int:
        return sum(e.validator in keywords and len(e.relative_path) == depth for e in errors)

    return (
        bool(count(0, "type", "const", "enum")),
        count(1, "const", "enum"),
        count(0, "required", "additionalProperties"),
    )


def _missing(error: ValidationError) -> list[str]:
    rule: Any = error.validator_value
    if not isinstance(given := error.instance, dict):
        return []
    if error.validator in ("dependentRequired", "dependencies") and isinstance(rule, dict):
        lists = (names for key, names in rule.items() if key in given and isinstance(names, list))
        return [name for names in lists for name in names if name not in given]
    is_required = error.validator == "required" and isinstance(rule, list)
    return [name for name in rule if name not in given] if is_required else []


def _rule(error: ValidationError, is_secret: bool) -> str | None:
    """Say what the value must be, if the rule can be put into words."""
    keyword = str(error.validator)
    rule: Any = error.validator_value
    schema = error.schema if isinstance(error.schema, dict) else {}
    if isinstance(error, UnknownFields):
        names = "" if is_secret else ": " + _listed((f"“{n[:80]}”" for n in error.names), "and")
        return f"has {'a field' if len(error.names) == 1 else 'fields'} that it cannot take{names}"
    if keyword in _LIMITS:
        exclusive = f"exclusive{keyword.capitalize()}"  # A flag in draft 4.
        return _LIMITS[exclusive if schema.get(exclusive) is True else keyword].format(str(rule))
    if keyword == "minLength" and rule == 1:
        return "cannot be empty"
    if keyword in _COUNTS:
        return _COUNTS[keyword].format(f"{rule:,}") + ("" if rule == 1 else "s")
    if keyword == "format":
        return f"must be {FORMATS[rule][1]}"
    if keyword == "oneOf" and not error.context:
        return "fits more than one of its options, and must fit only one"
    branches = _branches(error)
    nearest = min(map(_distance, branches), default=())[:2]
    causes = [each[0] for each in branches if _distance(each)[:2] == nearest]
    if any(each.relative_path for each in causes):
        return None
    if causes and all(missing := [*map(_missing, causes)]):
        return f"needs {_listed((_listed(map(label_of, n), 'and') for n in missing), 'or')}"
    if all(allowed := [_allowed(each) for each in causes or [error]]):
        return f"must be {_listed((each for some in allowed for each in some), 'or')}"
    return None


def _allowed(error: ValidationError) -> list[str]:
    rule: Any = error.validator_value
    if error.validator == "type":
        return [_TYPES.get(str(n), "another kind") for n in ([rule] if type(rule) is str else rule)]
    choices = {"const": [rule], "enum": rule}.get(str(error.validator), [])
    return ["empty" if each is None else f"“{choice_label(each)[:80]}”" for each in choices]


def _listed(items: Iterable[str], word: str) -> str:
    found = [*dict.fromkeys(items)]
    if len(found) > _MOST_LISTED + 1:
        found[_MOST_LISTED:] = [f"{len(found) - _MOST_LISTED:,} others"]
    return f"{', '.join(found[:-1])} {word} {found[-1]}" if found[1:] else found[0]


def _subject(path: Path, hides_name: bool) -> str:
    if not path:
        return "The input"
    if isinstance(path[-1], int):
        return f"Item {path[-1] + 1}"
    return "This field" if hides_name else label_of(path[-1][:80])


def _explained(lead: str, about: Shape) -> str:
    """Add the author's description, or else their example."""
    if text := " ".join(about.text("description").split()):
        text = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
        return f"{lead} {text}{'' if text.endswith(('.', '!', '?', '…')) else '.'}"
    examples = [each for some in about.all("examples", list) for each in some]
    return f"{lead} An example is {choice_label(examples[0])[:80]}." if examples else lead
