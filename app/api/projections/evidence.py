"""Builds a step's evidence: its intent, requests, observations, receipts and gaps."""

import dataclasses
from collections.abc import Collection, Sequence

from app.api.projections.summaries import text_of_payload
from app.engine.core.journal import Journal
from app.policy.actions.receipts import shared_references
from app.policy.actions.retraction import state_without
from app.policy.events import (
    AbsenceConfirmed,
    AttemptReported,
    AttemptStarted,
    CompensationCreated,
    Event,
    EventData,
    InputBuilt,
    InputCorrected,
    InputRechecked,
    InputRevised,
    KeyRenewed,
    LeaseExpired,
    ManualReceipt,
    ReceiptRetracted,
    RiskAccepted,
    StateChanged,
    UncertaintyAccepted,
    Waived,
    role_of,
)
from app.policy.model.context import StepContext, bound_to
from app.policy.model.enums import EventRole, Kind
from app.policy.model.frozen import replace
from app.policy.model.reasons import Reason
from app.policy.privacy import redaction
from app.policy.rules import reports, retry_safety
from app.policy.rules.step_state import gaps
from app.values import Json
from app.wording import calls, undoing
from app.wording.placeholders import say
from app.wording.states import HEADLINES
from app.wording.store import REMOVED
from app.wording.timeline import text_of

_REMOVED: Json = {"method": "", "url": REMOVED, "headers": {}, "body": None}


def events_about(ctx: StepContext, events: Sequence[Event]) -> list[Event]:
    """Return the events of the step and its run, and the start and end of each compensation."""
    compensations = {compensation.name for compensation in ctx.run.compensations(ctx.step)}
    return [
        event
        for event in events
        if event.step in (None, ctx.step.name)
        or (event.step in compensations and _starts_or_ends_compensation(event.data))
    ]


def timeline(ctx: StepContext, events: Sequence[Event]) -> list[Json]:
    shown = {event.id for event in events}
    return [
        {**entry(event, ctx), "caused_by": event.caused_by if event.caused_by in shown else None}
        for event in events
    ]


def entry(event: Event, ctx: StepContext) -> Json:
    text = text_of(event, ctx)
    if event.step not in (None, ctx.step.name) and isinstance(event.data, StateChanged):
        text = f"Step {event.step}. {text}"
    return {**vars(event), "role": role_of(event.data), "text": text}


def evidence(journal: Journal, ctx: StepContext, outcome: str, own: Sequence[Event]) -> Json:
    by_role = {role: [e for e in own if role_of(e.data) is role] for role in EventRole}
    kept = reports.kept_for(ctx.step, own)
    return {
        "intent": _intent(journal, ctx, outcome),
        "requests": _requests(journal, ctx, own),
        "observations": [_observation(e, ctx) for e in by_role[EventRole.OBSERVATION]],
        "receipts": [_receipt(event, ctx) for event in by_role[EventRole.RECEIPT]],
        "gaps": [{"code": gap, "text": say(gap, ctx)} for gap in gaps(ctx)],
        "artifact": kept and {"digest": kept.references[0], "bytes": kept.artifact_bytes},
    }


def effects(ctx: StepContext, own: Sequence[Event]) -> list[Json]:
    """Describe each reference: whether its effect is still in place, and where it came from."""
    return [
        {"reference": reference, "standing": undoing.standing(ctx, reference), "origin": origin}
        for reference, origin in undoing.origins(ctx, own).items()
    ]


def receipt_labels(ctx: StepContext, events: Sequence[Event]) -> dict[str, str]:
    """Describe each receipt that can be retracted, and what the step would be without it."""
    return {
        str(event.id): f"{text_of(event, ctx)} (Event {event.id}. Without it: "
        f"{HEADLINES[state_without(ctx, events, event.id)]}.)"
        for event in events
        if event.id in ctx.step.receipts
    }


def reference_warnings(ctx: StepContext) -> dict[str, str]:
    """Return what to tell a person who gives one of these references in a receipt."""
    return {
        reference: say(Reason.SHARED_REFERENCE, ctx, holder=holder)
        for reference, holder in shared_references(ctx).items()
    }


def attempts(events: Sequence[Event]) -> list[Json]:
    """Return the attempts in these events, with their raw diagnostics."""
    found: dict[int, Json] = {}
    for event in events:
        match event.data:
            case AttemptStarted(attempt):
                found[attempt.lease] = {**vars(attempt), "worker": event.source, "late": False}
            case LeaseExpired(attempt, lease_until):
                found[attempt.lease]["expired_at"] = lease_until
            case AttemptReported(attempt, observation, late):
                found[attempt.lease] |= {**vars(observation), "late": late}
    return list(found.values())


def input_versions(ctx: StepContext, events: Sequence[Event], shown: Collection[int]) -> list[Json]:
    """Return each version of the input, with its key, its attempts and its last write's outcome."""
    digests: list[str | None] = [None]
    for event in events:
        match event.data:
            case (
                InputRevised(digest)
                | InputCorrected(digest, new_key=True)
                | InputRechecked(digest, new_key=True)
            ):
                digests.append(digest)
            case KeyRenewed():
                digests.append(digests[-1])
            case InputBuilt(digest) | InputCorrected(digest) | InputRechecked(digest):
                digests[-1] = digest
    made, found = attempts(events), []
    for version, digest in enumerate(digests, 1):
        key = ctx.run.key(replace(ctx.step, input_version=version))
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


def _starts_or_ends_compensation(data: EventData) -> bool:
    return isinstance(data, CompensationCreated) or (
        isinstance(data, StateChanged) and bool(data.ending)
    )


def _intent(journal: Journal, ctx: StepContext, outcome: str) -> Json:
    step, contract = ctx.step, ctx.contract
    given = journal.payload(step.input) if step.input else None
    return {
        "outcome": outcome,
        "effect": contract.effect,
        "initiator": ctx.run.initiator,
        "adapter": step.adapter,
        "contract_version": contract.version,
        "workflow_version": ctx.run.version,
        "guarantees": _guarantees(journal, ctx),
        "key": ctx.key,
        "key_ends_at": retry_safety.key_ends_at(ctx),
        "input": given,
        "input_text": text_of_payload(given, ctx.run) if step.input else None,
        "input_digest": step.input,
        "input_version": step.input_version,
    }


def _guarantees(journal: Journal, ctx: StepContext) -> list[str]:
    """Describe the guarantees of the step's bound adapter, under the contract that now applies."""
    uow, binding = journal.uow, bound_to(ctx.step)
    adapter = uow.definitions.adapters.get(ctx.step.adapter)
    if binding:
        adapter = uow.catalog.binding(binding).adapter
    if adapter is None:
        return []
    has_statement = ctx.step.adapter in uow.definitions.statements
    return calls.of_adapter(dataclasses.replace(adapter, contract=ctx.contract), has_statement)


def _requests(journal: Journal, ctx: StepContext, events: Sequence[Event]) -> list[Json]:
    """Return each attempt's request. Repeated content is given only with its first attempt."""
    found, first = [], dict[str, int]()
    for event in events:
        if not isinstance(event.data, AttemptStarted) or event.data.attempt.request is None:
            continue
        attempt, digest = event.data.attempt, event.data.attempt.request
        request = {**(kept if isinstance(kept := journal.payload(digest), dict) else _REMOVED)}
        request["headers"] = {
            name: redaction.header(name, value) for name, value in request["headers"].items()
        }
        if digest in first:
            request |= {"headers": None, "body": None, "same_as": first[digest]}
        first.setdefault(digest, attempt.lease)
        named = {"attempt": attempt.lease, "kind": attempt.kind, "key": attempt.key}
        found.append({**entry(event, ctx), "same_as": None, **request, **named, "digest": digest})
    return found


def _observation(event: Event, ctx: StepContext) -> Json:
    found = entry(event, ctx)
    match event.data:
        case AttemptReported(attempt, observation, late):
            found |= {
                **vars(observation),
                "attempt": attempt.lease,
                "kind": attempt.kind,
                "late": late,
            }
        case LeaseExpired(attempt):
            found |= {"attempt": attempt.lease, "kind": attempt.kind, "code": "lease_expired"}
    return found


def _receipt(event: Event, ctx: StepContext) -> Json:
    data, found = event.data, entry(event, ctx)
    if isinstance(data, StateChanged):
        return {**found, "type": data.ending}
    if isinstance(data, AbsenceConfirmed):
        return {**found, "type": "replayed_rejection" if data.by_replay else "lookup_absence"}
    found |= {"author": event.source}
    if isinstance(data, ManualReceipt):
        is_retracted = event.id not in ctx.step.receipts
        is_unconfirmed = not is_retracted and data.reference in ctx.step.evidence.manual_references
        warning = reference_warnings(ctx).get(data.reference or "") if is_unconfirmed else None
        found |= {"retracted": is_retracted, "warning": warning}
        return {**found, **vars(data), "type": f"manual_{data.kind}"}
    kinds = {
        RiskAccepted: "accepted_risk",
        UncertaintyAccepted: "accepted_doubt",
        Waived: "waiver",
        ReceiptRetracted: "retraction",
    }
    return {**found, **vars(data), "type": kinds[type(data)]}
