"""A step's record: what was meant, sent, seen and concluded, and what is missing."""

from collections.abc import Collection, Sequence

from app.api.projections.summaries import text_of_payload
from app.engine.journal import Journal
from app.policy import artifacts, facts, guarantees, redaction
from app.policy.case import Case, bound_to
from app.policy.facts import Event, role_of
from app.policy.frozen import replace
from app.policy.gaps import gaps
from app.policy.vocabulary import EventRole, Kind
from app.values import Json
from app.wording import calls
from app.wording.restoring import REMOVED
from app.wording.terms import say
from app.wording.timeline import text_of

_REMOVED: Json = {"method": "", "url": REMOVED, "headers": {}, "body": None}


def events_about(case: Case, events: Sequence[Event]) -> list[Event]:
    """The step's own, the run's, and the start and the end of its withdrawals and releases."""
    links = {link.name for link in case.run.links(case.step)}
    return [
        event
        for event in events
        if event.step in (None, case.step.name)
        or (event.step in links and _marks_a_link(event.fact))
    ]


def timeline(case: Case, events: Sequence[Event]) -> list[Json]:
    shown = {event.id for event in events}
    return [
        {**entry(event, case), "caused_by": event.caused_by if event.caused_by in shown else None}
        for event in events
    ]


def entry(event: Event, case: Case) -> Json:
    text = text_of(event, case)
    if event.step not in (None, case.step.name) and isinstance(event.fact, facts.Concluded):
        text = f"Step {event.step}. {text}"
    return {**vars(event), "role": role_of(event.fact), "text": text}


def evidence(journal: Journal, case: Case, outcome: str, own: Sequence[Event]) -> Json:
    by_role = {role: [e for e in own if role_of(e.fact) is role] for role in EventRole}
    kept = artifacts.kept_for(case.step, own)
    return {
        "intent": _intent(journal, case, outcome),
        "requests": _requests(journal, case, own),
        "observations": [_observation(e, case) for e in by_role[EventRole.OBSERVATION]],
        "receipts": [_receipt(event, case) for event in by_role[EventRole.RECEIPT]],
        "gaps": [{"code": gap, "text": say(gap, case)} for gap in gaps(case)],
        "artifact": kept and {"digest": kept.references[0], "bytes": kept.artifact_bytes},
    }


def attempts(events: Sequence[Event]) -> list[Json]:
    """With their raw diagnostics."""
    found: dict[int, Json] = {}
    for event in events:
        match event.fact:
            case facts.Began(attempt):
                found[attempt.lease] = {**vars(attempt), "worker": event.source, "late": False}
            case facts.LeaseExpired(attempt, lease_until):
                found[attempt.lease]["expired_at"] = lease_until
            case facts.Observed(attempt, seen, late):
                found[attempt.lease] |= {**vars(seen), "late": late}
    return list(found.values())


def input_versions(case: Case, events: Sequence[Event], shown: Collection[int]) -> list[Json]:
    """The attempts under each key, with what its last write showed."""
    digests: list[str | None] = [None]
    for event in events:
        match event.fact:
            case (
                facts.Revised(digest)
                | facts.InputCorrected(digest, new_key=True)
                | facts.Rechecked(digest, new_key=True)
            ):
                digests.append(digest)
            case facts.InputBuilt(digest) | facts.InputCorrected(digest) | facts.Rechecked(digest):
                digests[-1] = digest
    made, found = attempts(events), []
    for version, digest in enumerate(digests, 1):
        key = case.run.key(replace(case.step, input_version=version))
        own = [each for each in made if each["key"] == key]
        writes = [each for each in own if each["kind"] is Kind.WRITE]
        last = writes[-1] if writes else {}
        found.append(
            {
                "version": version,
                "key": key,
                "input_digest": digest,
                "writes": len(writes),
                "queries": len(own) - len(writes),
                "leases": [each["lease"] for each in own if each["lease"] in shown],
                "outcome": last.get("outcome"),
                "code": last.get("code"),
            }
        )
    return found


def _marks_a_link(fact: facts.Fact) -> bool:
    return isinstance(fact, facts.Linked) or (
        isinstance(fact, facts.Concluded) and bool(fact.ending)
    )


def _intent(journal: Journal, case: Case, outcome: str) -> Json:
    step, contract = case.step, case.contract
    given = journal.payload(step.input) if step.input else None
    return {
        "outcome": outcome,
        "effect": contract.effect,
        "initiator": case.run.initiator,
        "adapter": step.adapter,
        "contract_version": contract.version,
        "workflow_version": case.run.version,
        "guarantees": _guarantees(journal, case),
        "key": case.key,
        "key_ends_at": guarantees.key_ends_at(case),
        "input": given,
        "input_text": text_of_payload(given, case.run) if step.input else None,
        "input_digest": step.input,
        "input_version": step.input_version,
    }


def _guarantees(journal: Journal, case: Case) -> list[str]:
    """Of the call that the step is bound to, under the contract that now holds for it."""
    desk, binding = journal.desk, bound_to(case.step)
    adapter = desk.definitions.adapters.get(case.step.adapter)
    if binding:
        adapter = desk.catalog.binding(binding).adapter
    return calls.of_adapter(replace(adapter, contract=case.contract)) if adapter else []


def _requests(journal: Journal, case: Case, events: Sequence[Event]) -> list[Json]:
    """One for each attempt. The content is given once, with the first that had it."""
    found, first = [], dict[str, int]()
    for event in events:
        if not isinstance(event.fact, facts.Began) or event.fact.attempt.request is None:
            continue
        attempt, digest = event.fact.attempt, event.fact.attempt.request
        request = {**(kept if isinstance(kept := journal.payload(digest), dict) else _REMOVED)}
        request["headers"] = {
            name: redaction.header(name, value) for name, value in request["headers"].items()
        }
        if digest in first:
            request |= {"headers": None, "body": None, "same_as": first[digest]}
        first.setdefault(digest, attempt.lease)
        named = {"attempt": attempt.lease, "kind": attempt.kind, "key": attempt.key}
        found.append({**entry(event, case), "same_as": None, **request, **named, "digest": digest})
    return found


def _observation(event: Event, case: Case) -> Json:
    found = entry(event, case)
    match event.fact:
        case facts.Observed(attempt, seen, late):
            found |= {**vars(seen), "attempt": attempt.lease, "kind": attempt.kind, "late": late}
        case facts.LeaseExpired(attempt):
            found |= {"attempt": attempt.lease, "kind": attempt.kind, "code": "lease_expired"}
    return found


def _receipt(event: Event, case: Case) -> Json:
    fact, found = event.fact, entry(event, case)
    if isinstance(fact, facts.Concluded):
        return {**found, "type": fact.ending}
    if isinstance(fact, facts.Cleared):
        return {**found, "type": "replayed_rejection" if fact.by_replay else "lookup_absence"}
    found |= {"author": event.source}
    if isinstance(fact, facts.Vouched):
        return {**found, **vars(fact), "type": f"manual_{fact.kind}"}
    kinds = {
        facts.RiskAccepted: "accepted_risk",
        facts.UncertaintyAccepted: "accepted_doubt",
        facts.Waived: "waiver",
    }
    return {**found, **vars(fact), "type": kinds[type(fact)]}
