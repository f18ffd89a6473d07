"""Judge the evidence about a step's earlier writes again, under the current adapter."""

from collections.abc import Iterator, Sequence
from typing import Any

from app.adapters.call import scope_for
from app.adapters.replies.rereading import reread
from app.adapters.settings import Settings
from app.engine.core.advance import advance
from app.engine.core.inputs import run_scope
from app.engine.core.journal import Journal
from app.policy.events import (
    AttemptStarted,
    Event,
    InputBuilt,
    InputCorrected,
    InputRechecked,
    InputRevised,
    ReplyReread,
)
from app.policy.model.attempt import Attempt
from app.policy.model.context import StepContext
from app.policy.model.frozen import replace
from app.policy.rules.edits import overturning, rereading


def reopen_doubts(journal: Journal, ctx: StepContext, source: str) -> bool:
    """Doubt each earlier write that only a replaced definition ruled out. Call it before a send."""
    if not rereading.may_rest_on_old_tests(ctx):
        return False
    cause = None
    for data, _ in [*new_readings(journal, ctx)]:
        if not data.overturns:
            data = replace(data, observation=rereading.as_doubt(data.observation))
        cause = journal.add(ctx.step.name, data, source)
    if cause:
        advance(journal, cause)
    return cause is not None


def new_readings(journal: Journal, ctx: StepContext) -> Iterator[tuple[ReplyReread, Any]]:
    """Yield an event for each reply whose meaning has changed, with the result that it names."""
    uow, step = journal.uow, ctx.step
    events = [event for event in journal.history() if event.step == step.name]
    current = uow.definitions.adapters[step.adapter]
    digests = {reply.lease: reply.digest for reply in step.replies}
    for data in overturning.overturned(ctx, events, lambda v: uow.catalog.adapter(v).contract):
        yield data, None
    for past in rereading.open_to_rereading(step, events):
        attempt = past.attempt
        sent_with = uow.catalog.binding(attempt.binding)
        old = sent_with.adapter
        if past.is_refusal and past.reread_by:
            old = uow.catalog.adapter(past.reread_by)
        if old.contract.version == current.contract.version and not past.reread_by:
            continue
        names = {"run": run_scope(ctx.run)}
        if digest := _input_of(attempt, events):
            names["input"] = journal.payload(digest)
        # A test may read env(), and gets the values of the send. None may read a secret.
        scope = scope_for(current, Settings(sent_with.variables, {}), attempt.key, **names)
        stored = journal.payload(digests[attempt.lease]) if attempt.lease in digests else None
        if found := reread(past, stored, old, current, scope):
            queues = sent_with.adapter.contract.queues or current.contract.queues
            version = current.contract.version
            yield ReplyReread(attempt, found.observation, version, queues), found.result


def _input_of(attempt: Attempt, events: Sequence[Event]) -> str | None:
    """Return the digest of the input that the step had when the attempt began."""
    digest = None
    for data in (event.data for event in events):
        if isinstance(data, InputBuilt | InputRevised | InputCorrected | InputRechecked):
            digest = data.input
        elif isinstance(data, AttemptStarted) and data.attempt.lease == attempt.lease:
            break
    return digest
