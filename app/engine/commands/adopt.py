"""Compare a stuck step with the current definitions, for the action `adopt` and its preview."""

import re
from dataclasses import dataclass
from typing import Any

from app import values
from app.adapters import call, registry
from app.adapters.settings import Settings
from app.definitions.expressions.templates import RenderError
from app.definitions.model import Adapter
from app.engine.core import inputs, rereading
from app.engine.core.advance import advance
from app.engine.core.catalog import Binding
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.worker.outputs import attached_outputs
from app.policy.actions.adopt import Findings, events_for
from app.policy.events import Adopted, EventData, InputCorrected, ReplyReread
from app.policy.model.context import StepContext, other_input_plan
from app.policy.model.enums import ActionName, Kind
from app.policy.model.frozen import replace
from app.policy.rules import corrections
from app.policy.rules.edits import adoption
from app.policy.worklist import worklist_status
from app.wording import adoption as words
from app.wording.actions.table import will

# A stored request holds only the names of its secrets. This value can also stand for a whole URL.
_ANY_SECRET = "https://secret.invalid/secret"
_SECRET = re.compile(r"\bsecret\s*\(")


@dataclass(frozen=True)
class _Comparison:
    findings: Findings
    binding: Binding
    payloads: dict[str | None, Any]  # The inputs and results that the findings name.


def prepare(journal: Journal, ctx: StepContext) -> Findings:
    """Compare the step with the current definitions, and store what its events will name."""
    compared, uow = _compare(journal, ctx), journal.uow
    for data in events_for(ctx, compared.findings):
        _keep_payload(journal, data, compared)
        if isinstance(data, Adopted) and data.binding:
            uow.catalog.keep_binding(compared.binding, uow.once_committed)
    return compared.findings


def what_it_will_do(journal: Journal, ctx: StepContext, action: ActionName) -> list[str]:
    """Return the sentences that a person confirms before an available action."""
    said = will(ctx, action)
    return [*said, *_preview(journal, ctx.step.name)] if action is ActionName.ADOPT else said


def _preview(shown: Journal, name: str) -> list[str]:
    """Adopt in memory, on an unmasked copy of the run. The sentences hold none of its data."""
    reader = shown.uow
    uow = UnitOfWork(reader.conn, reader.catalog, reader.stored_state, reader.now, writes=False)
    journal = uow.journal(shown.number)
    if journal.may_hold_reports:
        return []  # The run is quarantined, so advancing it may raise.
    advance(journal)
    if adoption.blocker(before := journal.context(name)):
        return []
    compared = _compare(journal, before)
    uow.catalog.compiled.setdefault(compared.binding.version, compared.binding)
    events = events_for(before, compared.findings)
    for data in events:
        _keep_payload(journal, data, compared)
        journal.add(name, data)
    advance(journal)
    after = journal.context(name)
    return words.preview(before, compared.findings, events, after, worklist_status(after))


def _keep_payload(journal: Journal, data: EventData, compared: _Comparison) -> None:
    if isinstance(data, InputCorrected):
        journal.keep(compared.payloads[data.input], data.input)
    elif isinstance(data, ReplyReread) and data.observation.result:
        journal.keep(compared.payloads[data.observation.result], data.observation.result)


def _compare(journal: Journal, ctx: StepContext) -> _Comparison:
    uow, step = journal.uow, ctx.step
    current = uow.definitions.adapters[step.adapter]
    old = uow.catalog.binding(step.writes.binding) if step.writes.binding else Binding(current, {})
    binding = old.moved_to(current)
    readings = [*rereading.new_readings(journal, ctx)]
    payloads = {data.observation.result: result for data, result in readings}
    digest, is_unbuildable = None, False
    try:
        if (built := _corrected_input(journal, ctx)) is not None:
            payloads[digest := values.digest(built[0])] = built[0]
    except RenderError:
        is_unbuildable = True
    findings = Findings(
        tuple(data for data, _ in readings),
        any(journal.payload(reply.digest)["is_cut"] for reply in step.replies),
        binding.version,
        _is_same_request(journal, ctx, old.adapter, binding),
        None if digest == step.input else digest,
        is_unbuildable,
    )
    return _Comparison(findings, binding, payloads)


def _is_same_request(
    journal: Journal, ctx: StepContext, old: Adapter, binding: Binding
) -> bool | None:
    """Render the write by the current adapter, with no setting of this process, and compare it."""
    new, step = binding.adapter, ctx.step
    if type(new.call) is not type(old.call) or new.contract.mode is not old.contract.mode:
        return False
    if registry.IMPLEMENTATIONS[new.call.type_name].render is None:
        # The user's own job makes the request, so only its lookup says where that went.
        return old.lookup is None or _queries_of(old) == _queries_of(new)
    if step.writes.request is None or step.input is None:
        return False
    name = new.call.type_name
    if _with_secrets(new.document[name]) != _with_secrets(old.document[name]):
        return False
    settings = Settings(binding.variables, dict.fromkeys(new.secrets, _ANY_SECRET))
    names = {"run": inputs.run_scope(ctx.run), "input": journal.payload(step.input)}
    names |= attached_outputs(journal, ctx, new)
    try:
        rendered = registry.prepare(
            new, Kind.WRITE, call.scope_for(new, settings, ctx.key, **names)
        )
    except RenderError:
        return True if new.document[name] == old.document[name] else None
    return values.digest(vars(rendered.recorded)) == step.writes.request


def _with_secrets(written: Any) -> set[str]:
    """Return the expressions that read a secret. A stored request holds only the secrets' names."""
    if isinstance(written, dict | list):
        parts = written.values() if isinstance(written, dict) else written
        return {each for part in parts for each in _with_secrets(part)}
    # Only the expressions count, since the text around them is in the stored request.
    expressions = written.split("{{") if isinstance(written, str) else ()
    return {each.rpartition("}}")[0].strip() for each in expressions if _SECRET.search(each)}


def _corrected_input(journal: Journal, ctx: StepContext) -> tuple[Any] | None:
    """Build the input by the current workflow. Fields that a person revised keep their values."""
    step, run = ctx.step, ctx.run
    plan = other_input_plan(ctx) if adoption.input_fits(ctx) else None
    if plan is None or step.input is None:
        return None
    moved = replace(step, workflows=(*step.workflows, plan.version))
    if step.parent is None:
        given = inputs.run_input_of(journal, run.current_input)
        earlier = inputs.run_input_of(journal, run.input_after(step.corrections))
    else:
        parent = run.steps[step.parent]
        if inputs.template_of(journal, moved) is None:
            return (journal.payload(parent.input),) if parent.input else None
        given = earlier = inputs.run_input_of(journal, run.input_after(parent.corrections))
    after = inputs.rendered(journal, moved, given)
    try:
        before = inputs.rendered(journal, step, earlier)
    except RenderError:
        return (after,)
    merged = corrections.merged(journal.payload(step.input), before, after)
    return (merged,)


def _queries_of(adapter: Adapter) -> list[Any]:
    lookup = adapter.document.get("lookup") or {}
    return [lookup.get(type_name) for type_name in registry.IMPLEMENTATIONS]
