"""Builds the links to the destination's own pages for a step, from its adapter's `inspect`."""

import os
from contextlib import suppress
from typing import Any

from app.adapters.call import key_uuid
from app.adapters.http.render import render_link
from app.adapters.settings import Settings
from app.definitions.expressions.templates import RenderError, expressions_in
from app.engine.core.inputs import run_scope
from app.engine.core.journal import Journal
from app.engine.masking.reader import mask_in
from app.policy.model.context import StepContext
from app.policy.privacy.redaction import holds_a_password, visible
from app.policy.privacy.sensitive_paths import holds_the_mask
from app.policy.rules import retry_safety
from app.values import Json


def inspect_links(journal: Journal, ctx: StepContext) -> list[Json]:
    """Return a link for each key in doubt and each reference. The journal must be a masked one."""
    adapter = journal.uow.definitions.adapters.get(ctx.step.adapter)
    if adapter is None or adapter.inspect is None:
        return []
    given = _without_masked(journal.payload(ctx.step.input)) if ctx.step.input else None
    shared = {"run": run_scope(ctx.run), "env": _settings(journal, ctx, adapter.inspect).env}
    links: dict[str, Json] = {}
    for key, reference in _subjects(journal, ctx):
        scope = {**shared, "key": key, "key_uuid": key_uuid(key), "reference": reference}
        if given is not None and key == ctx.key:  # Another key was sent with another input.
            scope["input"] = given
        with suppress(RenderError):  # A value that the link needs is missing.
            url = render_link(adapter.inspect, scope)
            label = f"Find {visible(reference) if reference else f'key {key}'} at the destination"
            links.setdefault(url, {"url": url, "label": label})
    return [*links.values()]


def _subjects(journal: Journal, ctx: StepContext) -> list[tuple[str, str | None]]:
    """Return what a person may want to look for, as pairs of a key and a reference."""
    step, mask = ctx.step, mask_in(journal)
    doubted = [doubt.key for doubt in step.evidence.doubts if step.evidence.in_doubt]
    found: list[tuple[str, str | None]] = [
        (key, None) for key in (*doubted, retry_safety.old_key(ctx)) if key
    ]
    for reference in step.evidence.references:
        found.append((ctx.key, None if mask and mask.original(reference) else reference))
    return found or [(ctx.key, None)] * bool(step.writes.lease or step.evidence.cleared_through)


def _settings(journal: Journal, ctx: StepContext, template: Any) -> Settings:
    """Prefer the values that the step was sent with. This process may lack them, or have others."""
    names = {name for each in expressions_in(template) for name in each.variables}
    variables = {name: os.environ[name] for name in names if name in os.environ}
    if binding := ctx.step.writes.binding:
        variables |= journal.uow.catalog.binding(binding).variables
    return Settings({k: v for k, v in variables.items() if not holds_a_password(v)}, {})


def _without_masked(value: Any) -> Any:
    """Leave out sensitive values, so that a link which reads one cannot be built."""
    if isinstance(value, dict):
        inner = {name: _without_masked(item) for name, item in value.items()}
        return {name: item for name, item in inner.items() if item is not None}
    return None if holds_the_mask(value) else value
