"""Loads the outputs of a run's earlier computations, for a mail that attaches them."""

from app.adapters.replies.artifact import unpacked
from app.adapters.smtp.attachments import OUTPUTS, Outputs
from app.definitions.adapters.smtp import Smtp
from app.definitions.model import Adapter
from app.engine.core.journal import Journal
from app.policy.model.context import StepContext
from app.policy.rules import reports
from app.storage.runtime import runs


def attached_outputs(journal: Journal, ctx: StepContext, adapter: Adapter) -> dict[str, Outputs]:
    """Return what a write's scope needs besides the usual names. Only this run is read."""
    if not (isinstance(adapter.call, Smtp) and adapter.call.outputs):
        return {}
    return {OUTPUTS: {name: _output(journal, ctx, name) for name in {*adapter.call.outputs}}}


def _output(journal: Journal, ctx: StepContext, name: str) -> tuple[str, bytes] | str:
    # `check` refuses this, but a run keeps its workflow's version while the adapter changes.
    earlier = journal.context(ctx.step.parent or ctx.step.name).planned.ancestors
    if name not in earlier or name not in ctx.run.steps:
        return "this step does not come after a single step of that name"
    step = ctx.run.steps[name]
    kept = reports.kept_for(step, runs.load_events(journal.uow.conn, journal.number, name))
    if kept and kept.artifact:
        return unpacked(journal.uow.payload(journal.number, kept.artifact))
    if step.purged:
        return "an erasure or retention has removed it"
    if step.evidence.manual_references:
        return "it is known only by a manual receipt, so Counterfoil does not have it"
    return "it was not kept" if step.evidence.references else "that step made none"
