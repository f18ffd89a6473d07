"""From a command's fields to the facts that it adds, or to errors by field."""

from collections.abc import Mapping
from typing import Any

from app import values
from app.definitions import input_schema
from app.engine.journal import Journal
from app.engine.refusals import Invalid
from app.policy import commands, facts, receipts
from app.policy.case import Case
from app.policy.facts import Entry
from app.policy.receipts import Flaw, Testimony
from app.policy.vocabulary import ActionName, Mode
from app.storage import runs
from app.wording.terms import say

Fields = Mapping[str, Any]


def entries_for(
    journal: Journal, action: ActionName, name: str | None, given: Fields
) -> list[Entry]:
    if action is ActionName.STOP:
        return [(None, facts.Stopped())]
    if name is None:
        is_confirm = action is ActionName.CONFIRM
        return commands.confirm(journal.run, journal.desk.world) if is_confirm else []
    case = journal.case(name)
    match action:
        case ActionName.REVISE:
            return _revise(journal, case, given["input"])
        case ActionName.ATTACH_RECEIPT:
            return _attach(journal, case, given)
        case ActionName.APPROVE:
            return commands.approve(case)
        case ActionName.WITHDRAW:
            _refuse(case, commands.withdrawal_flaws(case, given["reference"]))
            return commands.withdraw(case, given["reference"])
        case ActionName.RISK_DUPLICATE:
            return [(name, facts.RiskAccepted(given["reason"]))]
        case ActionName.ACCEPT_UNCERTAINTY:
            return commands.accept_uncertainty(case, given["reason"], given["proceed"])
        case ActionName.WAIVE:
            return commands.waive(case, given["reason"], given["proceed"])
    return []


def _revise(journal: Journal, case: Case, changes: Fields) -> list[Entry]:
    old = journal.payload(case.step.input or "")
    _refuse(case, commands.revision_flaws(case, old, changes))
    new, workflow = {**old, **changes}, journal.workflow
    _check_value("input", new)
    # The schema describes the run's input, so it binds a step that takes that input as it is.
    validator = workflow.validator if workflow.inputs[case.step.name].forward is None else None
    if validator and (errors := input_schema.errors(validator, new)):
        raise Invalid(errors)
    revised = facts.Revised(journal.keep(new), commands.changed_fields(old, changes))
    return [(case.step.name, revised)]


def _attach(journal: Journal, case: Case, given: Fields) -> list[Entry]:
    result = given.get("result")
    said = Testimony(**{name: value for name, value in given.items() if name != "result"})
    holder = _other_holder(journal, case, said.reference)
    _refuse(case, receipts.flaws(case, said, holder is not None), holder=holder or "")
    _check_value("result", result)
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


def _check_value(field: str, value: Any) -> None:
    for path, flaw in values.flaws(value):
        raise Invalid({f"{field}{path}": [flaw]})


def _refuse(case: Case, flaws: Mapping[str, Flaw], **terms: str) -> None:
    if flaws:
        raise Invalid({field: [say(flaw, case, **terms)] for field, flaw in flaws.items()})
