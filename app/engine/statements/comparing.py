"""Gives policy the rows of a statement and every step of its adapter."""

import logging
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache, partial

from app import values
from app.adapters.call import key_uuid
from app.definitions.expressions.templates import RenderError, expressions_in, value_of
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import Forbidden, Invalid
from app.engine.masking.mask import mask_of
from app.policy.access import Actor
from app.policy.classify.http import as_reference
from app.policy.model.context import StepContext, context_of
from app.policy.privacy import sensitive_paths
from app.policy.statements.by_key import ReferenceOf
from app.policy.statements.by_values import RUN_ID
from app.policy.statements.comparison import Comparison
from app.policy.statements.model import Entry, Interval, Layout, Row
from app.storage.queries import adapter_steps, sensitive_workflows
from app.storage.runtime import runs
from app.wording import statements as words

log = logging.getLogger("counterfoil")


def compare(
    uow: UnitOfWork,
    actor: Actor,
    adapter: str,
    rows: Sequence[Row],
    layout: Layout,
    interval: Interval | None,
) -> list[Entry]:
    """Compare in one snapshot. The entries' references are not masked."""
    write_of = cache(partial(_write_of, uow))
    comparison = Comparison(rows, layout, interval, key_uuid, write_of, _reference_of(uow))
    guard = _SensitiveFields(uow, actor, layout)
    for batch in adapter_steps.in_batches(uow.conn, adapter):
        steps: list[tuple[int, StepContext]] = []
        for number, run in batch:
            if run is None:
                log.error("Run number %s is unreadable, and was left out of a comparison.", number)
            else:
                steps.append((number, context_of(run, next(iter(run.steps)), uow.global_state)))
        wanted = {(n, ctx.step.input or "") for n, ctx in steps if comparison.needs_input(ctx.step)}
        inputs = runs.load_payloads(uow.conn, wanted) if wanted else {}
        attempts = adapter_steps.attempt_times(
            uow.conn, {number for number, ctx in steps if comparison.needs_attempts(ctx.step)}
        )
        for number, ctx in steps:
            if text := inputs.get((number, ctx.step.input or "")):
                guard.check(number, ctx)
            step_input = values.decode(text) if text else None
            comparison.add(ctx, step_input, attempts.get((number, ctx.step.name), {}))
    if comparison.unknown_fields:
        raise Invalid({"match": [words.no_such_field(min(comparison.unknown_fields))]})
    return comparison.entries(actor)


def _write_of(uow: UnitOfWork, version: str) -> Hashable:
    """Digest the parts of a binding that decide what its write sends, where, and as whom."""
    binding = uow.catalog.binding(version)
    adapter = binding.adapter
    parts = [adapter.document.get(name) for name in (adapter.call.type_name, "auth", "account")]
    text = values.text(parts)
    return values.digest([parts, {k: v for k, v in binding.variables.items() if k in text}])


def _reference_of(uow: UnitOfWork) -> ReferenceOf:
    """Return a function that renders an adapter's `reference`, if it reads nothing but the key."""

    @cache
    def template_of(version: str) -> object:
        template = uow.catalog.adapter(version).reference
        names = {name for each in expressions_in(template) for name in each.names}
        return template if names and names <= {"key", "key_uuid"} else None

    def reference_of(version: str, key: str) -> str | None:
        if (template := template_of(version)) is not None:
            with suppress(RenderError):
                return as_reference(value_of(template, {"key": key, "key_uuid": key_uuid(key)}))
        return None

    return reference_of


class _SensitiveFields:
    """Keeps matching on a sensitive field to those who may reveal it, since rows can be guesses."""

    def __init__(self, uow: UnitOfWork, actor: Actor, layout: Layout) -> None:
        self._uow, self._fields = uow, [field for field, _ in layout.match if field != RUN_ID]
        marked = sensitive_workflows.load(uow.conn, uow.stored_state.stamp)
        self._workflows = () if actor.may_reveal else marked
        self._checked: set[tuple[str, str]] = set()

    def check(self, number: int, ctx: StepContext) -> None:
        kind = (ctx.run.version, ctx.step.name)
        if ctx.run.workflow not in self._workflows or kind in self._checked:
            return
        self._checked.add(kind)
        mask = mask_of(self._uow, number, self._uow.run(number))
        paths = mask.taint.of_step(ctx.step.name) if mask else sensitive_paths.NONE
        self._uow.forget(number)
        for field in self._fields:
            if sensitive_paths.under(paths, *field.split(".")[1:]):
                raise Forbidden(words.sensitive_field(field))
