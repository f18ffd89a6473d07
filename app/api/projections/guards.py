"""Build the API's answer to an external job's guard."""

from collections.abc import Callable
from functools import partial
from typing import Any

from app import values
from app.adapters.call import key_uuid
from app.engine.core.journal import Journal
from app.engine.inbound.external_jobs import Guard
from app.engine.masking.mask import mask_of
from app.policy.access import Actor
from app.policy.model.attempt import Attempt
from app.policy.model.context import StepContext
from app.policy.rules import external_jobs
from app.policy.rules.doubt import is_reported_in_doubt
from app.policy.rules.external_jobs import GuardDecision, GuardVerdict
from app.policy.rules.step_state import shown_state
from app.policy.worklist import worklist_status
from app.values import Json
from app.wording import initiator, states
from app.wording.guards import SPENT


def answer(
    guard: Guard, journal: Journal, name: str, decision: GuardDecision, attempt: Attempt | None
) -> Json:
    ctx, mask = journal.context(name), mask_of(journal.uow, journal.number, journal.run)
    step, now = ctx.step, ctx.now
    masked = mask.context(ctx) if mask else ctx
    is_spent = decision.verdict is GuardVerdict.SPENT
    view: Json = {
        "verdict": decision.verdict,
        "run": ctx.run.id,
        "step": name,
        "key": ctx.key,
        "state": shown_state(step),
        "ending": step.ending,
        "in_doubt": is_reported_in_doubt(ctx.run, guarded_step=name),
        "reason": decision.why,
        "message": SPENT if is_spent else _message(masked, guard.actor),
    }
    match decision.verdict:
        case GuardVerdict.SEND if attempt:
            # These are durations, so that the job's clock need not agree with ours.
            view["call"] = {
                "key_uuid": key_uuid(attempt.key),
                "attempt": attempt.lease,
                "input": values.with_decimals(journal.payload(step.input or "")),
                "timeout": attempt.timeout,
                "send_within": external_jobs.send_by(attempt) - now,
                "notice_in": external_jobs.first_notice_at(attempt) - now,
            }
        case GuardVerdict.DONE:
            if mask and not external_jobs.sees_its_report(
                guard.worker_identity.name, name, mask.events
            ):
                view |= _done(masked, partial(mask.payload, read=journal.payload))
            else:
                view |= _done(ctx, journal.payload)
        case GuardVerdict.WAIT if decision.until is not None:
            view |= {"until": decision.until, "wait": max(decision.until - now, 0.0)}
        case GuardVerdict.REJECTED:
            view["rejection"] = masked.step.detail
    return view


def _done(ctx: StepContext, payload: Callable[[str], Any]) -> Json:
    references, digest = external_jobs.usable_references(ctx), external_jobs.usable_result(ctx)
    return {"references": references, "result": payload(digest) if digest else None}


def _message(ctx: StepContext, actor: Actor) -> str:
    if not actor.sees_evidence:
        return initiator.of_step(ctx)
    return " ".join(filter(None, (states.claim(ctx), states.outlook(ctx, worklist_status(ctx)))))
