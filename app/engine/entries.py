"""From a command's fields to the facts that it adds, or to errors by field."""

from collections.abc import Mapping
from typing import Any

from app.engine.journal import Journal
from app.engine.mask import Mask, mask_of
from app.engine.refusals import refuse, refuse_bad_value, refuse_the_mask
from app.engine.revising import revise
from app.policy import commands, facts, receipts
from app.policy.access import Actor
from app.policy.case import Case
from app.policy.echoes import DIGEST
from app.policy.facts import Entry
from app.policy.receipts import Testimony
from app.policy.vocabulary import ActionName, Mode
from app.storage import runs

Fields = Mapping[str, Any]


def entries_for(
    journal: Journal, actor: Actor, action: ActionName, name: str | None, given: Fields
) -> list[Entry]:
    if action is ActionName.STOP:
        return [(None, facts.Stopped())]
    if name is None:
        is_confirm = action is ActionName.CONFIRM
        return commands.confirm(journal.run, journal.desk.world) if is_confirm else []
    case, mask = journal.case(name), mask_of(journal.desk, journal.number, journal.run)
    shown = mask.case(case) if mask else case
    given = _as_meant(mask, given, action) if mask else given
    match action:
        case ActionName.REVISE:
            return revise(journal, actor, shown, mask, given["input"])
        case ActionName.ATTACH_RECEIPT:
            return _attach(journal, case, shown, given)
        case ActionName.APPROVE:
            return commands.approve(case)
        case ActionName.WITHDRAW:
            refuse(shown, commands.withdrawal_flaws(case, given["reference"]))
            return commands.withdraw(case, given["reference"])
        case ActionName.RISK_DUPLICATE:
            return [(name, facts.RiskAccepted(given["reason"]))]
        case ActionName.ACCEPT_UNCERTAINTY:
            return commands.accept_uncertainty(case, given["reason"], given["proceed"])
        case ActionName.WAIVE:
            return commands.waive(case, given["reason"], given["proceed"])
    return []


def _as_meant(mask: Mask, given: Fields, action: ActionName) -> Fields:
    """Stand-ins become what they stand for. A right guess at one fares as a wrong one does."""
    meant = {**given}
    for field in ("reference", "target", "input_digest"):
        if text := given.get(field):
            is_new = (action, field) == (ActionName.ATTACH_RECEIPT, "reference")
            spelled = (
                DIGEST + text.lower().removeprefix(DIGEST) if field == "input_digest" else text
            )
            is_guess = field == "input_digest" or (not is_new and mask.exposure.hides(text))
            meant[field] = mask.original(spelled) or ("?" if is_guess else text)
    for field in ("reference", "result"):
        refuse_the_mask(field, meant.get(field))
    return meant


def _attach(journal: Journal, case: Case, shown: Case, given: Fields) -> list[Entry]:
    result = given.get("result")
    said = Testimony(**{name: value for name, value in given.items() if name != "result"})
    holder = _other_holder(journal, case, said.reference)
    refuse(shown, receipts.flaws(case, said, holder is not None), holder=holder or "")
    refuse_bad_value("result", result)
    digest = None if result is None else journal.keep(result)
    return [(case.step.name, receipts.receipt(case, said, digest))]


def _other_holder(journal: Journal, case: Case, reference: str | None) -> str | None:
    if not reference or case.contract.mode is not Mode.WRITE:
        return None
    desk = journal.desk
    for number, name in runs.holders(desk.link, case.step.adapter, reference):
        run = desk.journal(number).run
        is_own = (number, name) == (journal.number, case.step.name)
        if not is_own and reference in run.steps[name].evidence.references:
            return f"{run.id}/{name}"
    return None
