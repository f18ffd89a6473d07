"""Build the API's view of a run: a plain summary for everyone, and evidence for operators."""

from collections import defaultdict
from collections.abc import Sequence

from app.api.projections import actions
from app.api.projections.diagram import diagram_of
from app.api.projections.outline import Paging, group_of, rank_of
from app.api.projections.summaries import (
    awaited_outage,
    corrections_of,
    current_summary,
    outcome_of,
    result_of,
    text_of_payload,
)
from app.engine.core.journal import Journal
from app.engine.masking.reader import mask_in
from app.engine.masking.reveal import hidden_fields
from app.policy.access import Actor
from app.policy.actions.recovery import asks_for_a_correction
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, RunState
from app.policy.model.plan import planned_name
from app.policy.model.step import Step
from app.policy.rules import dependencies
from app.policy.rules.compensation import outlasts_a_stop, owed_decisions, unreleased_references
from app.policy.rules.corrections import initiators_fields
from app.policy.rules.doubt import is_reported_in_doubt
from app.policy.rules.step_state import gaps
from app.policy.rules.transitions import keeping_open
from app.policy.rules.workflows import flow, signals
from app.policy.worklist import is_moving
from app.storage.runtime import turns
from app.values import Json
from app.wording import adoption, initiator, outages, states
from app.wording.corrections import consequences
from app.wording.flow import TO_BE_WITHDRAWN, of_others_open, of_turn, of_wait
from app.wording.placeholders import fill, say
from app.wording.step_lists import by_item

_MOST_IN_BRIEF, _MOST_KEEPING_OPEN = 10, 3


def run_view(journal: Journal, actor: Actor) -> Json:
    """Return the view that lists every step."""
    view = _without_steps(journal, actor)
    forward = journal.run.forward
    names = _in_order(journal) if actor.sees_evidence else [step.name for step in forward]
    return {**view, "steps": _steps(journal, actor, names)}


def brief_view(journal: Journal, actor: Actor, paging: Paging) -> Json:
    """Return the view for a page. Its size does not grow with the number of items."""
    run, view = journal.run, _without_steps(journal, actor)
    question = view["plain"]["question"]
    asked_about = [question["step"]] if question and question["step"] else []
    if not actor.sees_evidence:
        names = [step.name for step in run.forward if not step.item or step.name in asked_about]
        return {**view, "steps": _steps(journal, actor, names)}
    groups = [group_of(journal, step, paging) for step in run.planned_steps]
    plan, held = view["recovery_plan"], view["held"]
    effects = plan["effects"] if plan else []
    if len(effects) > _MOST_IN_BRIEF:  # Those that still need a decision come first.
        effects = sorted(effects, key=lambda each: (not each["owed"], not each["withdrawable"]))
    lacks = sorted(view["keeps_open"], key=lambda each: rank_of(journal, run.steps[each["step"]]))
    planned = effects[:_MOST_IN_BRIEF]
    names = [name for group in groups for name in (*group["first"], *group["others"])]
    names += [*asked_about, *(effect["step"] for effect in planned)]
    return {
        **view,
        "steps": _steps(journal, actor, [*dict.fromkeys(names)]),
        "keeps_open": lacks[:_MOST_IN_BRIEF],
        "held": held[:_MOST_IN_BRIEF],
        "recovery_plan": plan and {**plan, "effects": planned},
        "outline": {
            "groups": groups,
            "diagram": diagram_of(journal.workflow.plan, {g["name"]: g["counts"] for g in groups}),
            "keeps_open_left_out": len(lacks[_MOST_IN_BRIEF:]),
            "held_left_out": len(held[_MOST_IN_BRIEF:]),
            "effects_left_out": len(effects) - len(planned),
        },
    }


def _without_steps(journal: Journal, actor: Actor) -> Json:
    run, uow = journal.run, journal.uow
    contexts = [journal.context(step.name) for step in run.forward]
    given = journal.payload(run.current_input)
    view = {
        **vars(run),
        "revision": run.revision,
        "outcome": outcome_of(uow, journal.number, run),
        "input": given,
        "input_text": text_of_payload(given, run),
        "input_digest": run.current_input,
        "corrections": corrections_of(journal),
        "sensitive": [*hidden_fields(journal, mask_in(journal), None)],
        "moving": any(is_moving(journal.context(name)) for name in run.steps),
        "waits": _waits(journal, contexts, actor),
        "fulfilled": dependencies.is_fulfilled(run),
        "handled": run.handled_by is not None,
        "plain": _plain(journal, contexts),
        "actions": actions.of_run(journal, actor),
    }
    if not actor.sees_evidence:
        return {**view, "handled_by": None}
    return {
        **view,
        "held": [
            {"step": ctx.step.name, "effect": ctx.contract.effect, "references": references}
            for ctx in contexts
            if (references := unreleased_references(ctx))
        ],
        "keeps_open": _keeps_open(journal),
        "recovery_plan": actions.recovery_plan(journal),
    }


def _steps(journal: Journal, actor: Actor, names: Sequence[str]) -> list[Json]:
    if not actor.sees_evidence:
        return [{"name": n, "text": _plain_step(journal, journal.context(n))} for n in names]
    journal.fetch_payloads(journal.run.steps[name].evidence.result for name in names)
    return [_step(journal, name) for name in names]


def _keeps_open(journal: Journal) -> list[Json]:
    """Say what keeps the run open. Of a list, only the most pressing items are named."""
    run, by_list = journal.run, defaultdict[str, list[Step]](list)
    for step in keeping_open(run, journal.uow.global_state):
        is_of_item = run.steps[step.parent or step.name].item
        by_list[planned_name(step.name) if is_of_item else step.name].append(step)
    found: list[Json] = []
    for name, steps in by_list.items():
        named = sorted(steps, key=lambda step: rank_of(journal, step))[:_MOST_KEEPING_OPEN]
        found += [{"step": s.name, "text": _why_open(journal.context(s.name))} for s in named]
        if more := len(steps) - len(named):
            found[-1]["text"] += f" {of_others_open(name, more)}"
    return found


def _waits(journal: Journal, contexts: Sequence[StepContext], actor: Actor) -> list[Json]:
    """List what the run waits for. The items of a list share one entry."""
    found: dict[str | None, Json] = {}
    for ctx in contexts:
        kind, signal = flow.wait_of(ctx), ctx.planned.signal
        step = None if kind is flow.WaitKind.TURN else planned_name(ctx.step.name)
        if kind is None or step in found:
            continue
        text, is_signal = of_wait(ctx), kind is flow.WaitKind.SIGNAL
        if step is None and actor.sees_evidence:  # The other run may be another initiator's.
            text = of_turn(turns.holder_before(journal.uow.conn, journal.number))
        found[step] = {
            "kind": kind,
            "step": step,
            "signal": signal.name if signal and is_signal else None,
            "until": ctx.step.flow.waits_until if step else None,
            "text": text,
            "may_signal": is_signal and signals.may_send(actor, ctx),
        }
    return [*found.values()]


def _in_order(journal: Journal) -> list[str]:
    run = journal.run
    return [each.name for step in run.forward for each in (step, *run.compensations(step))]


def _step(journal: Journal, name: str) -> Json:
    ctx = journal.context(name)
    outage = awaited_outage(journal, name)
    return {
        **current_summary(journal, name),
        "text": f"{outages.claim(ctx)} {outages.outlook(ctx, outage)}"
        if outage
        else " ".join(filter(None, (states.claim(ctx), adoption.notice(ctx)))),
        "milestone": ctx.planned.milestone,
        **result_of(journal, name),
    }


def _why_open(ctx: StepContext) -> str:
    said = " ".join(say(gap, ctx) for gap in gaps(ctx)) or states.claim(ctx)
    return f"{said} {TO_BE_WITHDRAWN}" if ctx.run.rolls_back and owed_decisions(ctx) else said


def _plain_step(journal: Journal, ctx: StepContext) -> str:
    waits = awaited_outage(journal, ctx.step.name)
    return outages.for_initiator(ctx) if waits else initiator.of_step(ctx)


def _plain(journal: Journal, contexts: Sequence[StepContext]) -> Json:
    run = journal.run
    heading, text = initiator.of_run(run, contexts)
    done = [step for step in run.planned_steps if dependencies.reached_milestone(run, step)]
    question = _question(journal, contexts)
    waiting = next((ctx for ctx in contexts if awaited_outage(journal, ctx.step.name)), None)
    if waiting and question is None:
        about_another = [] if text == initiator.of_step(waiting) else [text]
        text = " ".join([*about_another, outages.for_initiator(waiting), outages.NOTHING_NEEDED])
    return {
        "heading": initiator.NEEDS_A_CORRECTION if question and question["step"] else heading,
        "text": text,
        "milestones": [
            milestone
            for step in done
            if (milestone := journal.context(step.name).planned.milestone)
        ],
        "steps": by_item((ctx, _plain_step(journal, ctx)) for ctx in contexts),
        "must_act": question is not None,
        "question": question,
        "warning": initiator.DO_NOT_RESUBMIT if is_reported_in_doubt(run) else None,
        "cannot_cancel": [
            *dict.fromkeys(fill("{The_effect}", ctx) for ctx in contexts if _will_stay(ctx))
        ],
    }


def _will_stay(ctx: StepContext) -> bool:
    return outlasts_a_stop(ctx) and not (ctx.run.rolls_back and ctx.planned.withdraw)


def _question(journal: Journal, contexts: Sequence[StepContext]) -> Json | None:
    """Return the one question that the initiator has to answer, if there is one."""
    run = journal.run
    if run.state is RunState.PROPOSED:
        return {
            "action": ActionName.CONFIRM,
            "step": None,
            "revision": run.revision,
            "text": initiator.CONFIRM,
        }
    for ctx in contexts:
        if asks_for_a_correction(ctx):
            return {
                "action": ActionName.REVISE,
                "step": ctx.step.name,
                "revision": ctx.step.revision,
                "text": initiator.correction(ctx),
                "will": consequences(ctx),
                "form": actions.revision_form(journal, ctx, initiators_fields(ctx)),
            }
    return None
