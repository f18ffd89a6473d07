"""Builds the detail view of one step."""

from collections.abc import Sequence

from app.api.projections import actions, evidence
from app.api.projections.destinations import is_among_doubts
from app.api.projections.inspect_links import inspect_links
from app.api.projections.rows import retry_of, with_history
from app.api.projections.summaries import (
    awaited_outage,
    corrections_of,
    current_summary,
    outcome_of,
    result_of,
)
from app.api.projections.timeline_page import timeline_page_of
from app.engine.core.journal import Journal
from app.engine.masking.reader import mask_in
from app.engine.masking.reveal import hidden_fields
from app.policy.access import Actor
from app.policy.events import Event, NoteAdded, RunQuarantined, StateChanged, role_of
from app.policy.model.enums import EventRole
from app.policy.worklist import worklist_status
from app.storage.queries import listings
from app.values import Json
from app.wording import outages, states


def detail(
    journal: Journal,
    name: str,
    actor: Actor,
    before: int | None = None,
    is_whole: bool = False,
) -> Json:
    uow, ctx = journal.uow, journal.context(name)
    events = evidence.events_about(ctx, uow.events(journal.number))
    own = [event for event in events if event.step == name]
    outcome = outcome_of(uow, journal.number, journal.run)
    page = timeline_page_of(events, before, is_whole)
    shown, leases = [event for event in page.events if event.step == name], page.leases
    offered, plan = actions.of_step(journal, ctx, actor, own), actions.recovery_plan(journal)
    if plan and any(action["primary"] for action in offered):
        plan["primary"] = False  # At most one thing is recommended.
    outage = awaited_outage(journal, name)
    history = listings.histories(uow.conn, [journal.number])[journal.number]
    return {
        **with_history(current_summary(journal, name), history),
        **retry_of(ctx),
        "outcome": outcome,
        "corrections": corrections_of(journal),
        "claim": outages.claim(ctx) if outage else states.claim(ctx),
        "outlook": outages.outlook(ctx, outage)
        if outage
        else states.outlook(ctx, worklist_status(ctx)),
        "justified_by": _justification(own),
        **result_of(journal, name),
        "purged": journal.run.purged,
        "sensitive": [*hidden_fields(journal, mask_in(journal), name)],
        "evidence": evidence.evidence(journal, ctx, outcome, shown),
        "effects": evidence.effects(ctx, own),
        "inspect": inspect_links(journal, ctx),
        "among_doubts": is_among_doubts(uow, ctx),
        "actions": offered,
        "recovery_plan": plan,
        "timeline": evidence.timeline(ctx, page.events),
        "left_out": page.left_out,
        "notes_left_out": page.notes_left_out,
        "attempts": [each for each in evidence.attempts(own) if each["lease"] in leases],
        "input_versions": evidence.input_versions(ctx, own, leases),
        "faults": [e.data.trace for e in events if isinstance(e.data, RunQuarantined)][-1:],
        "links": [
            current_summary(journal, compensation.name)
            for compensation in ctx.run.compensations(ctx.step)
        ],
        "notes": [
            {
                "id": event.id,
                "author": event.source,
                "text": event.data.text,
                "operation_id": event.data.operation,
                "at": event.learned_at,
            }
            for event in shown
            if isinstance(event.data, NoteAdded)
        ],
    }


def _justification(events: Sequence[Event]) -> int | None:
    """Return the id of the observation or receipt that caused the latest change of state."""
    by_id = {event.id: event for event in events}
    found = next((e for e in reversed(events) if isinstance(e.data, StateChanged)), None)
    while found is not None:
        is_evidence = role_of(found.data) in (EventRole.OBSERVATION, EventRole.RECEIPT)
        if is_evidence and not isinstance(found.data, StateChanged):
            return found.id
        found = by_id.get(found.caused_by or 0)
    return None
