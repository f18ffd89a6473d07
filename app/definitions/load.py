"""Loads and validates definitions, from a file or from a stored copy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marshmallow import ValidationError, fields

from app.definitions import alerts, source, workflows
from app.definitions.adapters.schema import AdapterSchema, build
from app.definitions.adapters.statement import without_statement
from app.definitions.alerts import AlertsSchema, CallbackSchema
from app.definitions.attached_outputs import missing_outputs
from app.definitions.fields import Choice, Duration, Named, Part, Test, Words
from app.definitions.model import Adapter, Definitions, Rule, Workflow, version_of
from app.definitions.privacy.literal_credentials import literal_credentials
from app.definitions.source import DefinitionsError, FieldPath, Source
from app.definitions.suggestions import suggestion


class _RuleSchema(Part):
    adapter = Words(required=True)
    when = Test(("input", "run"), allow_none=False)
    then = Choice(("approval", "deny"), required=True)


class _RetentionSchema(Part):
    after = Duration(required=True)


class _FileSchema(Part):
    adapters = Named(AdapterSchema, required=True)
    workflows = Named(workflows.WorkflowSchema, allow_none=True)
    policy = Named(_RuleSchema, allow_none=True)
    alerts = fields.Nested(AlertsSchema, allow_none=True)
    callbacks = Named(CallbackSchema, allow_none=True)
    retention = fields.Nested(_RetentionSchema, allow_none=True)


def load(file: Path) -> Definitions:
    return _checked(source.read(file))


def from_text(text: str) -> Definitions:
    return _checked(source.parse(text.encode(), Path("counterfoil.yaml")))


def from_document(document: dict[str, Any]) -> Definitions:
    return _build(document, _FileSchema().load(document))


def adapter_from(name: str, document: dict[str, Any]) -> Adapter:
    return build(name, document, AdapterSchema().load(document))


def workflow_from(name: str, document: dict[str, Any]) -> Workflow:
    return workflows.build(name, document, workflows.WorkflowSchema().load(document))


def _checked(read: Source) -> Definitions:
    try:
        given = _FileSchema().load(read.content)
        faults = [*_missing_adapters(given), *alerts.unknown_workflows(given)]
        faults += literal_credentials(read.content)
    except ValidationError as error:
        faults = list(_flatten(error.messages, ()))
    if not faults:
        definitions = _build(read.content, given)
        faults = [*missing_outputs(definitions)]
    if faults:
        raise DefinitionsError(read.file, [read.problem(*fault) for fault in faults])
    return definitions


def _build(document: dict[str, Any], given: dict[str, Any]) -> Definitions:
    def each(section: str) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
        for name, loaded in (given.get(section) or {}).items():
            yield name, document[section][name], loaded

    own_adapters, own_workflows, subscriptions = alerts.build(given)
    adapters = {
        name: build(name, without_statement(written), without_statement(loaded))
        for name, written, loaded in each("adapters")
    }
    return Definitions(
        document,
        adapters | own_adapters,
        {part[0]: workflows.build(*part) for part in each("workflows")},
        {part[0]: _rule(*part) for part in each("policy")},
        own_workflows,
        subscriptions,
        (given.get("retention") or {}).get("after"),
        {name: part["statement"] for name, _, part in each("adapters") if "statement" in part},
    )


def _rule(name: str, document: dict[str, Any], given: dict[str, Any]) -> Rule:
    version, when = version_of(name, document), given.get("when", True)
    return Rule(name, version, document, given["adapter"], when, given["then"] == "deny")


def _missing_adapters(given: dict[str, Any]) -> Iterator[tuple[FieldPath, str]]:
    users: dict[FieldPath, Any] = {
        ("policy", name): rule for name, rule in (given.get("policy") or {}).items()
    }
    for workflow, loaded in (given.get("workflows") or {}).items():
        for name, step in loaded["steps"].items():
            path = ("workflows", workflow, "steps", name)
            users |= {path: step} if "adapter" in step else {}
            users |= {(*path, undo): step[undo] for undo in ("withdraw", "release") if undo in step}
    for place, user in users.items():
        if (name := user["adapter"]) not in given["adapters"]:
            fix = suggestion(name, given["adapters"])
            yield (*place, "adapter"), f"There is no adapter `{name}`. {fix}"


def _flatten(messages: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(messages, dict):
        for key, inner in messages.items():
            yield from _flatten(inner, path if key == "_schema" else (*path, key))
    elif isinstance(messages, list):
        for inner in messages:
            yield from _flatten(inner, path)
    else:
        yield path, str(messages)
