"""What a guard is told."""

from collections.abc import Callable
from functools import partial
from typing import Any

from app import values
from app.adapters.call import key_uuid
from app.engine.guarding import Guard
from app.engine.journal import Journal
from app.engine.mask import mask_of
from app.policy import guards
from app.policy.access import Actor
from app.policy.attempt import Attempt
from app.policy.case import Case
from app.policy.claims import is_writing, shown
from app.policy.guards import Ruling, Verdict
from app.policy.worklist import standing
from app.values import Json
from app.wording import claims, plain
from app.wording.guards import SPENT


def answer(
    guard: Guard, journal: Journal, name: str, ruling: Ruling, attempt: Attempt | None
) -> Json:
    case, mask = journal.case(name), mask_of(journal.desk, journal.number, journal.run)
    step, now = case.step, case.now
    seen = mask.case(case) if mask else case
    view: Json = {
        "verdict": ruling.verdict,
        "run": case.run.id,
        "step": name,
        "key": case.key,
        "state": shown(step),
        "ending": step.ending,
        "in_doubt": step.evidence.in_doubt or is_writing(step),
        "reason": ruling.why,
        "message": SPENT if ruling.verdict is Verdict.SPENT else _message(seen, guard.actor),
    }
    match ruling.verdict:
        case Verdict.SEND if attempt:
            # Spans, not times, so that the job's clock need not agree with ours.
            view["call"] = {
                "key_uuid": key_uuid(attempt.key),
                "attempt": attempt.lease,
                "input": values.with_decimals(journal.payload(step.input or "")),
                "timeout": attempt.timeout,
                "send_within": guards.send_by(attempt) - now,
                "notice_in": guards.first_notice_at(attempt) - now,
            }
        case Verdict.DONE:
            if mask and not guards.sees_its_report(guard.hand.name, name, mask.events):
                view |= _done(seen, partial(mask.payload, read=journal.payload))
            else:
                view |= _done(case, journal.payload)
        case Verdict.WAIT if ruling.until is not None:
            view |= {"until": ruling.until, "wait": max(ruling.until - now, 0.0)}
        case Verdict.REJECTED:
            view["rejection"] = seen.step.detail
    return view


def _done(case: Case, payload: Callable[[str], Any]) -> Json:
    references, digest = guards.standing_references(case), guards.standing_result(case)
    return {"references": references, "result": payload(digest) if digest else None}


def _message(case: Case, actor: Actor) -> str:
    if not actor.sees_evidence:
        return plain.of_step(case)
    return " ".join(filter(None, (claims.claim(case), claims.outlook(case, standing(case)))))
