"""A restored store has lost an interval, in which any step that could be sent may have been.

The rule is asked of a step whenever it could be written: it stays in doubt until evidence shows no
effect through the restore. So it also meets a withdrawal that is first asked for months later.
"""

from app.policy import facts, keys
from app.policy.attempt import Attempt
from app.policy.case import Case, Loss, World, bound_to, case_of
from app.policy.frozen import replace
from app.policy.run import OWN
from app.policy.step import Doubt, Lost, Queries, Step
from app.policy.vocabulary import Direction, Mode, RunState


def is_held(world: World) -> bool:
    return any(loss.lifted_at is None for loss in world.losses)


def is_paused(case: Case) -> bool:
    """Until an admin lifts the pause, and for as long as a step has yet to be given its doubt."""
    return _is_a_write(case) and (is_held(case.world) or _unweighed(case) is not None)


def due(case: Case) -> facts.LeaseExpired | facts.MayHaveSent | None:
    step, loss = case.step, _unweighed(case)
    if loss is None:
        return None
    if step.flight:  # Its worker belonged to the store that was lost.
        return facts.LeaseExpired(step.flight, min(case.now, step.lease_until or case.now))
    other_key = _may_differ(case, loss) and not _was_halted(case, loss)
    contract = loss.contracts.get(step.adapter, "")
    lost = Lost(loss.number, loss.since, loss.at, contract, other_key, _old_key(case, loss))
    return facts.MayHaveSent(lost, case.key, loss.at + case.contract.timeout)


def lost_of(step: Step) -> Lost | None:
    return next((doubt.lost for doubt in step.evidence.doubts if doubt.lost), None)


def with_loss(step: Step, fact: facts.MayHaveSent) -> Step:
    """The key's life counts from the earliest possible send, and absence from the latest."""
    evidence, writes, chain = step.evidence, step.writes, -fact.lost.number
    if not bound_to(step):
        writes = replace(writes, binding=None, request=None)
    first_sent_at = min(writes.first_sent_at or fact.lost.since, fact.lost.since)
    account = writes.accounts[-1] if writes.accounts else ""
    # A write under the same key is the same question as one already open, so they are one doubt.
    others = [doubt for doubt in evidence.doubts if doubt.key != fact.key]
    *earlier, doubt = [doubt for doubt in evidence.doubts if doubt.key == fact.key] or [
        Doubt(chain, (), fact.quiet_at, fact.key, writes.binding or "", account)
    ]
    doubt = replace(
        doubt,
        leases=(*doubt.leases, chain),  # No report of an attempt of ours can take it away.
        quiet_at=max(doubt.quiet_at, fact.quiet_at),
        lost=_both(doubt.lost, fact.lost),
    )
    evidence = replace(
        evidence,
        doubts=(*others, *earlier, doubt),
        loose=evidence.loose[: len(others) + len(earlier)],
        answered=tuple(each for each in evidence.answered if each != doubt.chain),
    )
    return replace(
        step,
        revision=step.revision + 1,
        evidence=evidence,
        writes=replace(writes, first_sent_at=first_sent_at),
        queries=Queries(wait_until=step.queries.wait_until),
        errand=replace(step.errand, overtaken=True) if step.errand else None,
    )


def bound_by(step: Step, attempt: Attempt) -> Step:
    """Nothing says where a lost write went, so the first attempt after it binds the step."""
    writes = step.writes
    accounts = writes.accounts or (attempt.account,)
    doubts = tuple(
        doubt if doubt.binding else replace(doubt, binding=attempt.binding, account=accounts[-1])
        for doubt in step.evidence.doubts
    )
    writes = replace(writes, binding=attempt.binding, accounts=accounts)
    return replace(step, writes=writes, evidence=replace(step.evidence, doubts=doubts))


def _both(old: Lost | None, new: Lost) -> Lost:
    if old is None:
        return new
    contract = new.contract if new.contract == old.contract else ""
    other_key = old.other_key or new.other_key
    since, old_key = min(old.since, new.since), old.old_key or new.old_key
    return replace(new, since=since, contract=contract, other_key=other_key, old_key=old_key)


def _old_key(case: Case, loss: Loss) -> str | None:
    """A run that is submitted again has new keys, but may first have run before the upgrade."""
    if not loss.old_keys or case.run.key_seed is None:
        return None
    return keys.key_for(case.run.id, case.step.name, case.step.input_version, None)


def _is_a_write(case: Case) -> bool:
    """Alerts go on: the team needs them now, and a second copy does no harm."""
    return case.contract.mode is Mode.WRITE and not case.run.initiator.startswith(OWN)


def _unweighed(case: Case) -> Loss | None:
    step = case.step
    # What a `record` step makes is in the store, and was lost with it.
    if step.ending or step.evidence.references or case.contract.records or not _is_a_write(case):
        return None
    weighed = max((doubt.lost.number for doubt in step.evidence.doubts if doubt.lost), default=0)
    later = (loss for loss in case.world.losses if loss.number > weighed)
    return next((loss for loss in later if _may_have_sent(case, loss)), None)


def _may_have_sent(case: Case, loss: Loss) -> bool:
    step = case.step
    if loss.lifted_at is not None and case.run.started_at > loss.lifted_at:
        return False
    if step.evidence.cleared_through > loss.at:
        return False
    if step.parent is not None and _was_made_since(case.run.steps[step.parent], loss):
        return False
    return bool(step.flight or step.evidence.doubts) or not _was_halted(case, loss)


def _was_made_since(parent: Step, loss: Loss) -> bool:
    """Nobody can have withdrawn an effect that was shown absent, and only then made."""
    evidence = parent.evidence
    is_sent_since = parent.writes.ended_at > evidence.cleared_through > loss.at
    return is_sent_since and len(evidence.references) == 1


def _was_halted(case: Case, loss: Loss) -> bool:
    """For good, before the interval. A pause, a block or a rejection may have been got past."""
    step, run = case.step, case.run
    if step.evidence.refused:
        return False  # It is weighed only once refused, so its halt may be newer than the loss.
    if step.rulings.stopped or step.rulings.waived:
        return True
    if step.parent is not None:
        return False
    is_unconfirmed = run.state in (RunState.PROPOSED, RunState.EXPIRED)
    ends_at = run.confirm_by if is_unconfirmed else run.deadline
    return run.stopped or (ends_at is not None and ends_at <= loss.since)


def _may_differ(case: Case, loss: Loss) -> bool:
    """Whether the lost write may be one that this step's key and lookup would not meet."""
    run, lookup = case.run, case.contract.lookup
    # A run that is submitted again takes today's workflow, whose steps may have other names.
    # Of one that the backup lacks, nothing says how it was first written.
    is_edited = loss.workflows.get(run.workflow) != run.version
    if (is_edited and run.started_at >= loss.since) or _may_have_another_key(case):
        return True
    if loss.old_keys and (case.planned.computes or case.contract.computes):
        return True  # The earlier release may have worked out another amount.
    if lookup is None or not lookup.by_input:
        return False
    # An input that holds an earlier step's key differs with the form of that key.
    reads_keys = _old_key(case, loss) is not None and bool(case.planned.draws_on)
    return reads_keys or _may_have_other_input(case)


def _may_have_other_input(case: Case) -> bool:
    """A read or a computation that is done again may give something else."""
    sources = {*case.planned.draws_on}
    for name in reversed([*case.run.steps]):  # A step comes after those that it draws on.
        if name in sources and (source := case_of(case.run, name, case.world)).step.ending is None:
            if source.contract.mode is not Mode.WRITE or source.planned.may_change:
                return True
            sources.update(source.planned.draws_on)
    return False


def _may_have_another_key(case: Case) -> bool:
    """Revised input has a new key, and links are numbered in the order in which they were made."""
    step = case.step
    if step.direction is Direction.FORWARD:
        return case.planned.may_change
    made = case.run.steps[step.parent or ""].evidence
    return len(made.references) + len(made.refused) > 1
