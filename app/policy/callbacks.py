"""Rules 3 and 6 for what a destination reports unasked. A callback names a key, and no attempt."""

from app.policy import evidence as rules
from app.policy import facts, keys, reports, restoring
from app.policy.case import Case
from app.policy.claims import is_writing
from app.policy.facts import CalledBack
from app.policy.frozen import replace
from app.policy.run import Run
from app.policy.step import Step
from app.policy.vocabulary import Ending


def subject(run: Run, name: str, adapter: str, key: str) -> Step | None:
    """The step that has, or had, this key. A destination speaks for its own adapter only."""
    step = run.steps.get(name)
    if step is None or step.adapter != adapter:
        return None
    lost = restoring.lost_of(step)
    version = keys.version_in(key) or 0
    forms = [run.key_seed, None] if lost and lost.old_key else [run.key_seed]
    if key not in (keys.key_for(run.id, name, version, seed) for seed in forms):
        return None
    if lost and lost.other_key:
        return step
    if step.input is None and not (lost or step.evidence.cleared_through):
        return None
    return step if 1 <= version <= step.input_version else None


def weighed(case: Case, told: CalledBack) -> CalledBack:
    """With what it settles, which is stored, since that rests on the contract of the day."""
    queues = case.contract.queues
    if not told.rejected:
        return replace(told, queues=queues)
    # It may be about a write that was shown absent, or that a restore lost, and not the last one.
    may_be_old = case.step.evidence.cleared_through > 0
    binds = not may_be_old and (_refuses_queued(case, told) or _is_sole(case, told))
    return replace(told, queues=queues, binds=binds)


def _refuses_queued(case: Case, told: CalledBack) -> bool:
    """After one refusal the same reference may be queued afresh, and this may be old news."""
    evidence = case.step.evidence
    is_open = told.reference in evidence.queued or (
        told.reference in evidence.references and evidence.proof is Ending.MANUAL_RECEIPT
    )
    return case.contract.queues and is_open and not evidence.refused_through


def _is_sole(case: Case, told: CalledBack) -> bool:
    """Rule 3: a rejection speaks for one attempt, so it ends a doubt only if there was just one."""
    step, evidence = case.step, case.step.evidence
    is_open = bool(evidence.doubts) or is_writing(step)
    is_unproven = {*evidence.references} <= {*evidence.vouched}
    is_one = step.writes.count == 1 and not restoring.lost_of(step)
    return is_one and told.key == case.key and is_open and is_unproven


def called_back(step: Step, fact: facts.CalledBack) -> Step:
    before = step.evidence
    if not fact.rejected:
        step = _with_effect(step, fact)
    elif fact.binds:
        step = _with_refusal(step, fact)
    return replace(step, revision=step.revision + (step.evidence.references != before.references))


def _with_effect(step: Step, fact: CalledBack) -> Step:
    evidence, reference = step.evidence, fact.reference or ""
    is_new = reference not in (*evidence.references, *evidence.loose)
    # It answers one write under its own key that has no answer yet, even one still in flight.
    chains = {doubt.chain for doubt in evidence.doubts if doubt.key == fact.key}
    if step.flight and is_writing(step) and step.flight.key == fact.key:
        chains.add(step.flight.chain)
    if is_new and len(chains) > len(evidence.loose):
        evidence = replace(evidence, loose=(*evidence.loose, reference))
    keeps_result = evidence.result and reference not in evidence.queued
    evidence = rules.with_completion(evidence, reference, None if keeps_result else fact.result)
    return replace(step, evidence=evidence)


def _with_refusal(step: Step, fact: CalledBack) -> Step:
    evidence, writes = step.evidence, step.writes
    if fact.queues and fact.reference in evidence.references:
        evidence = rules.with_refusal(evidence, fact.reference)
    else:
        evidence = rules.without_vouched(evidence, evidence.vouched)
        evidence = replace(evidence, doubts=(), loose=(), answered=(writes.lease,))
        if fact.queues and fact.reference:
            evidence = rules.with_refusal(evidence, fact.reference)
    if step.flight and is_writing(step) and writes.first_sent_at is None:
        # Its own report will be old news, and the key's life is counted from this send.
        writes = replace(writes, first_sent_at=step.flight.began_at)
    return reports.refused(replace(step, evidence=evidence, writes=writes), fact.detail)
