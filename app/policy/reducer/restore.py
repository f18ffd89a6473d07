"""Puts a step in doubt after a restore."""

from app.policy.events import MayHaveSent
from app.policy.model.attempt import Attempt
from app.policy.model.context import bound_to
from app.policy.model.frozen import replace
from app.policy.model.step import Doubt, PossiblySent, Queries, Step


def with_possible_send(step: Step, data: MayHaveSent) -> Step:
    """Add a doubt for a write that may have been sent in the interval that a restore lost.

    To be safe, the key's lifetime counts from the earliest possible send, and the wait for proof of
    absence counts from the latest.
    """
    evidence, writes, first_lease = step.evidence, step.writes, -data.possibly_sent.number
    if not bound_to(step):
        writes = replace(writes, binding=None, request=None)
    first_sent_at = min(writes.first_sent_at or data.possibly_sent.since, data.possibly_sent.since)
    account = writes.accounts[-1] if writes.accounts else ""
    # Writes under one key have at most one effect, so they share a doubt that is already open.
    others = [doubt for doubt in evidence.doubts if doubt.key != data.key]
    *earlier, doubt = [doubt for doubt in evidence.doubts if doubt.key == data.key] or [
        Doubt(first_lease, (), data.may_send_until, data.key, writes.binding or "", account)
    ]
    doubt = replace(
        doubt,
        # The lease is negative, so no real attempt's report can remove it.
        leases=(*doubt.leases, first_lease),
        may_send_until=max(doubt.may_send_until, data.may_send_until),
        possibly_sent=_merged(doubt.possibly_sent, data.possibly_sent),
    )
    evidence = replace(
        evidence,
        doubts=(*others, *earlier, doubt),
        unmatched_references=evidence.unmatched_references[: len(others) + len(earlier)],
        answered=tuple(each for each in evidence.answered if each != doubt.first_lease),
    )
    return replace(
        step,
        revision=step.revision + 1,
        evidence=evidence,
        writes=replace(writes, first_sent_at=first_sent_at),
        queries=Queries(wait_until=step.queries.wait_until),
        requested_action=replace(step.requested_action, overtaken=True)
        if step.requested_action
        else None,
    )


def with_binding_of(step: Step, attempt: Attempt) -> Step:
    """Take the binding of the first attempt after a restore, as the lost write's is unknown."""
    writes = step.writes
    accounts = writes.accounts or (attempt.account,)
    doubts = tuple(
        doubt if doubt.binding else replace(doubt, binding=attempt.binding, account=accounts[-1])
        for doubt in step.evidence.doubts
    )
    writes = replace(writes, binding=attempt.binding, accounts=accounts)
    return replace(step, writes=writes, evidence=replace(step.evidence, doubts=doubts))


def _merged(old: PossiblySent | None, new: PossiblySent) -> PossiblySent:
    if old is None:
        return new
    contract = new.contract if new.contract == old.contract else ""
    other_key = old.other_key or new.other_key
    since, old_key = min(old.since, new.since), old.old_key or new.old_key
    return replace(new, since=since, contract=contract, other_key=other_key, old_key=old_key)
