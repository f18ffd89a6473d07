"""A run: its plain view for everyone who may see it, and its steps' evidence for operators."""

from collections.abc import Sequence

from app.api.projections import actions
from app.api.projections.summaries import (
    corrections_of,
    current_summary,
    outcome_of,
    result_of,
    text_of_payload,
)
from app.engine.journal import Journal
from app.engine.masked_desk import mask_in
from app.engine.revealing import hidden_fields
from app.policy import order
from app.policy.access import Actor
from app.policy.actions import asks_for_a_correction
from app.policy.case import Case
from app.policy.consequences import keeping_open
from app.policy.corrections import initiators_fields
from app.policy.gaps import gaps
from app.policy.vocabulary import ActionName, RunState
from app.policy.worklist import standing
from app.values import Json
from app.wording import claims, plain
from app.wording.corrections import consequences
from app.wording.terms import fill, say


def run_view(journal: Journal, actor: Actor) -> Json:
    run, desk = journal.run, journal.desk
    cases = [journal.case(step.name) for step in run.forward]
    given = journal.payload(run.current_input)
    view = {
        **vars(run),
        "revision": run.revision,
        "outcome": outcome_of(desk, journal.number, run),
        "input": given,
        "input_text": text_of_payload(given, run),
        "input_digest": run.current_input,
        "corrections": corrections_of(journal),
        "sensitive": [*hidden_fields(mask_in(journal), None)],
        "moving": any(standing(journal.case(name)).next_at is not None for name in run.steps),
        "fulfilled": order.is_fulfilled(run),
        "handled": run.handled_by is not None,
        "plain": _plain(journal, cases),
        "actions": actions.of_run(journal, actor),
    }
    if not actor.sees_evidence:
        steps = [{"name": case.step.name, "text": plain.of_step(case)} for case in cases]
        return {**view, "steps": steps, "handled_by": None}
    return {
        **view,
        "steps": [_step(journal, name) for name in _in_order(journal)],
        "held": [
            {"step": case.step.name, "effect": case.contract.effect, "references": references}
            for case in cases
            if (references := order.held(case))
        ],
        "keeps_open": [
            {"step": step.name, "text": _lack(journal.case(step.name))}
            for step in keeping_open(run, desk.world)
        ],
        "recovery_plan": actions.recovery_plan(journal),
    }


def _in_order(journal: Journal) -> list[str]:
    run = journal.run
    return [each.name for step in run.forward for each in (step, *run.links(step))]


def _step(journal: Journal, name: str) -> Json:
    case = journal.case(name)
    return {
        **current_summary(journal, name),
        "text": claims.claim(case),
        "milestone": case.planned.milestone,
        **result_of(journal, name),
    }


def _lack(case: Case) -> str:
    return " ".join(say(gap, case) for gap in gaps(case)) or claims.claim(case)


def _plain(journal: Journal, cases: Sequence[Case]) -> Json:
    run = journal.run
    heading, text = plain.of_run(run, cases)
    done = [case for case in cases if order.did_its_work(case.step)]
    question = _question(journal, cases)
    in_doubt = any(case.step.evidence.in_doubt for case in cases)
    return {
        "heading": plain.NEEDS_A_CORRECTION if question and question["step"] else heading,
        "text": text,
        "milestones": [case.planned.milestone for case in done if case.planned.milestone],
        "steps": [plain.of_step(case) for case in cases],
        "must_act": question is not None,
        "question": question,
        "warning": plain.DO_NOT_RESUBMIT if in_doubt else None,
        "cannot_cancel": [
            fill("{The_effect}", case) for case in cases if order.outlasts_a_stop(case)
        ],
    }


def _question(journal: Journal, cases: Sequence[Case]) -> Json | None:
    """The one thing that the initiator is asked."""
    run = journal.run
    if run.state is RunState.PROPOSED:
        return {
            "action": ActionName.CONFIRM,
            "step": None,
            "revision": run.revision,
            "text": plain.CONFIRM,
        }
    for case in cases:
        if asks_for_a_correction(case):
            return {
                "action": ActionName.REVISE,
                "step": case.step.name,
                "revision": case.step.revision,
                "text": plain.correction(case),
                "will": consequences(case),
                "form": actions.revision_form(journal, case, initiators_fields(case)),
            }
    return None
