"""Rules 4, 5 and 7: what a contract still guarantees for a step in doubt."""

from app.policy.case import Case
from app.policy.reasons import Why


def key_ends_at(case: Case) -> float | None:
    holds_for, first_sent_at = case.contract.holds_for, case.step.writes.first_sent_at
    return None if holds_for is None or first_sent_at is None else first_sent_at + holds_for


def last_repeat_at(case: Case) -> float | None:
    """A repeat must end, not merely begin, while the key holds."""
    ends_at = key_ends_at(case)
    if ends_at is None or untraceable(case) or old_key(case):
        return None
    return ends_at - case.contract.timeout


def old_key(case: Case) -> str | None:
    """Return the key of the old form, if a write that a restore lost may have gone under it."""
    lost = (doubt.lost for doubt in case.step.evidence.doubts if doubt.lost)
    return next((each.old_key for each in lost if each.old_key), None)


def doubts_one_request(case: Case) -> bool:
    """False once a late report has raised a doubt about a request that was since replaced."""
    writes = case.step.writes
    return all(
        (doubt.key, doubt.binding) == (case.key, writes.binding or "")
        and (doubt.account in writes.accounts or not doubt.binding)
        for doubt in case.step.evidence.doubts
    )


def untraceable(case: Case) -> Why | None:
    """Return why a write in doubt may be where neither a lookup nor a repeat would meet it."""
    if case.step.writes.changed:
        return Why.REQUEST_CHANGED
    for doubt in case.step.evidence.doubts:
        if lost := doubt.lost:
            if lost.other_key:
                return Why.MAY_HAVE_OTHER_KEY
            current = case.world.contracts.get(case.step.adapter, case.contract)
            if not lost.contract == case.contract.version == current.version:
                return Why.CHANGED_SINCE_BACKUP
    return None


def against_repeat(case: Case) -> Why | None:
    if not doubts_one_request(case):
        return Why.OTHER_REQUEST
    if why := untraceable(case):
        return why
    if old_key(case):
        return Why.EITHER_KEY
    last_at = last_repeat_at(case)
    if last_at is None:
        return Why.NO_KEY
    if case.now >= last_at:
        return Why.KEY_EXPIRED
    if case.step.clearance.other_account is not None:
        return Why.SECRET_CHANGED
    return None


def quiet_at(case: Case) -> float:
    return max((doubt.quiet_at for doubt in case.step.evidence.doubts), default=0.0)


def absent_from(case: Case) -> float | None:
    """When a lookup may begin if its empty answer is to count."""
    return None if untraceable(case) else visible_from(case)


def visible_from(case: Case) -> float | None:
    """When the destination shows whatever the doubtful writes made."""
    lookup = case.contract.lookup
    if lookup is None or lookup.absent_after is None:
        return None
    return quiet_at(case) + lookup.absent_after
