"""Everything about one step."""

from collections.abc import Sequence

from app.api.projections import actions, evidence
from app.api.projections.rows import history_of, retry_of
from app.api.projections.stretch import stretch_of
from app.api.projections.summaries import corrections_of, current_summary, outcome_of, result_of
from app.engine.journal import Journal
from app.engine.masked_desk import mask_in
from app.engine.revealing import hidden_fields
from app.policy import facts
from app.policy.access import Actor
from app.policy.facts import Event, role_of
from app.policy.vocabulary import EventRole
from app.policy.worklist import standing
from app.storage import listings
from app.values import Json
from app.wording import claims


def detail(
    journal: Journal,
    name: str,
    actor: Actor,
    before: int | None = None,
    is_whole: bool = False,
) -> Json:
    desk, case = journal.desk, journal.case(name)
    events = evidence.events_about(case, desk.events(journal.number))
    own = [event for event in events if event.step == name]
    outcome = outcome_of(desk, journal.number, journal.run)
    stretch = stretch_of(events, before, is_whole)
    shown, leases = [event for event in stretch.events if event.step == name], stretch.leases
    offered, plan = actions.of_step(journal, case, actor, own), actions.recovery_plan(journal)
    if plan and any(action["primary"] for action in offered):
        plan["primary"] = False  # At most one thing is recommended.
    return {
        **current_summary(journal, name),
        **history_of(listings.histories(desk.link, [journal.number])[journal.number], name),
        **retry_of(case),
        "outcome": outcome,
        "corrections": corrections_of(journal),
        "claim": claims.claim(case),
        "outlook": claims.outlook(case, standing(case)),
        "justified_by": _justification(own),
        **result_of(journal, name),
        "purged": journal.run.purged,
        "sensitive": [*hidden_fields(mask_in(journal), name)],
        "evidence": evidence.evidence(journal, case, outcome, shown),
        "actions": offered,
        "recovery_plan": plan,
        "timeline": evidence.timeline(case, stretch.events),
        "left_out": stretch,
        "attempts": [each for each in evidence.attempts(own) if each["lease"] in leases],
        "input_versions": evidence.input_versions(case, own, leases),
        "faults": [e.fact.trace for e in events if isinstance(e.fact, facts.Crashed)][-1:],
        "links": [current_summary(journal, link.name) for link in case.run.links(case.step)],
        "notes": [
            {
                "id": event.id,
                "author": event.source,
                "text": event.fact.text,
                "at": event.learned_at,
            }
            for event in own
            if isinstance(event.fact, facts.Noted)
        ],
    }


def _justification(events: Sequence[Event]) -> int | None:
    """The observation or the receipt from which the latest conclusion was drawn."""
    by_id = {event.id: event for event in events}
    found = next((e for e in reversed(events) if isinstance(e.fact, facts.Concluded)), None)
    while found is not None:
        is_evidence = role_of(found.fact) in (EventRole.OBSERVATION, EventRole.RECEIPT)
        if is_evidence and not isinstance(found.fact, facts.Concluded):
            return found.id
        found = by_id.get(found.caused_by or 0)
    return None
