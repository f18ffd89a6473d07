"""Whether a person's evidence is enough for a manual receipt."""

import re
from dataclasses import dataclass
from enum import StrEnum, auto

from app.policy.events import ManualReceipt, ReceiptKind
from app.policy.model.context import StepContext
from app.policy.rules import retry_safety
from app.policy.rules.step_state import is_writing, receipt_kinds

CLOCK_TOLERANCE = 5.0
_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{64})")
FIELDS = {
    ReceiptKind.EFFECT: ("reference",),
    ReceiptKind.ABSENCE: (),
    ReceiptKind.ARTIFACT: ("content_digest",),
    ReceiptKind.WITHDRAWAL: ("reference", "target", "resulting_state"),
    ReceiptKind.BUSINESS_RESULT: ("reference", "business_result"),
}


class Flaw(StrEnum):
    """What is wrong with one field of a command."""

    REQUIRED = auto()
    NOT_IN_DOUBT = auto()
    OTHER_INPUT = auto()
    IN_FUTURE = auto()
    TOO_EARLY = auto()
    STILL_SENDING = auto()
    ABSENT_WITH_REFERENCE = auto()
    NOT_A_DIGEST = auto()
    OTHER_TARGET = auto()
    ALREADY_KNOWN = auto()
    NOT_QUEUED = auto()
    HELD_ELSEWHERE = auto()
    NOT_WITHDRAWABLE = auto()
    NOT_REVISABLE = auto()
    UNCHANGED = auto()


@dataclass(frozen=True)
class ReceiptForm:
    """A receipt as a person submits it."""

    finding: str
    input_digest: str
    source: str
    observed_at: float
    reason: str
    reference: str | None = None
    limitation: str | None = None
    content_digest: str | None = None
    target: str | None = None
    resulting_state: str | None = None
    business_result: str | None = None


def absent_from(ctx: StepContext) -> float:
    """From when a person's "it is not there" can count."""
    return retry_safety.visible_from(ctx) or retry_safety.may_send_until(ctx)


def compared_input(ctx: StepContext) -> str:
    """The run's stands in for one that a restore or retention has left unbuilt."""
    return ctx.step.input or ctx.run.current_input


def flaws(ctx: StepContext, said: ReceiptForm, held_elsewhere: bool) -> dict[str, Flaw]:
    if said.finding == "absent":
        found = _absence_flaws(ctx, said)
    else:
        found = _presence_flaws(ctx, said, held_elsewhere)
    if _digest(said.input_digest) != compared_input(ctx):
        found["input_digest"] = Flaw.OTHER_INPUT
    if said.observed_at > ctx.now + CLOCK_TOLERANCE:
        found["observed_at"] = Flaw.IN_FUTURE
    return found


def receipt(ctx: StepContext, said: ReceiptForm, result: str | None) -> ManualReceipt:
    kind = ReceiptKind.ABSENCE if said.finding == "absent" else receipt_kinds(ctx)[0]
    queues = ctx.contract.queues and kind is not ReceiptKind.ABSENCE
    return ManualReceipt(
        kind,
        _digest(said.content_digest or "") if kind is ReceiptKind.ARTIFACT else said.reference,
        compared_input(ctx),
        said.source,
        min(said.observed_at, ctx.now),
        said.reason,
        said.limitation,
        ctx.step.adapter,
        ctx.contract.version,
        queued=queues and said.business_result is None,
        refused=queues and said.business_result == "rejected",
        resulting_state=said.resulting_state,
        result=result,
    )


def _absence_flaws(ctx: StepContext, said: ReceiptForm) -> dict[str, Flaw]:
    found = {"reference": Flaw.ABSENT_WITH_REFERENCE} if said.reference else {}
    if ReceiptKind.ABSENCE not in receipt_kinds(ctx):
        found["finding"] = Flaw.NOT_IN_DOUBT
    elif is_writing(ctx.step):
        found["observed_at"] = Flaw.STILL_SENDING
    elif min(said.observed_at, ctx.now) < absent_from(ctx):
        found["observed_at"] = Flaw.TOO_EARLY
    return found


def _presence_flaws(ctx: StepContext, said: ReceiptForm, held_elsewhere: bool) -> dict[str, Flaw]:
    kind, evidence = receipt_kinds(ctx)[0], ctx.step.evidence
    found = {name: Flaw.REQUIRED for name in FIELDS[kind] if not getattr(said, name)}
    if kind is ReceiptKind.ARTIFACT and said.content_digest and not _digest(said.content_digest):
        found["content_digest"] = Flaw.NOT_A_DIGEST
    if kind is ReceiptKind.WITHDRAWAL and said.target and said.target != ctx.step.target:
        found["target"] = Flaw.OTHER_TARGET
    if not said.reference:
        return found
    if kind is ReceiptKind.BUSINESS_RESULT:
        if said.reference not in evidence.queued:
            found["reference"] = Flaw.NOT_QUEUED
    elif said.reference in (*evidence.references, *evidence.refused):
        found["reference"] = Flaw.ALREADY_KNOWN
    elif held_elsewhere:
        found["reference"] = Flaw.HELD_ELSEWHERE
    return found


def _digest(text: str) -> str | None:
    found = _DIGEST.fullmatch(text.lower())
    return f"sha256:{found[1]}" if found else None
