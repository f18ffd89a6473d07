"""Decides which calls may go on a connection that an earlier call has used."""

from app.policy.model.attempt import Attempt
from app.policy.model.contract import Contract
from app.policy.model.enums import Kind


def may_reuse_connection(contract: Contract, attempt: Attempt) -> bool:
    """Allow reuse only if a lost reply would be settled without a person.

    A server may close an idle connection just as a request is written to it, as in a graceful
    reload. That cannot be told from a lost reply. A new connection fails before the send instead.
    """
    if attempt.kind is not Kind.WRITE or attempt.harmless:
        return True
    # A later attempt may be the last one that its budget or its key allows.
    if attempt.lease > 1 or contract.retry.attempts < 2:
        return False
    wait = _wait_before_resend(contract)
    return wait is not None and (
        attempt.send_by is None or attempt.began_at + wait < attempt.send_by
    )


def _wait_before_resend(contract: Contract) -> float | None:
    """Return how long a first write that was lost may wait to be sent again, if it ever is."""
    # The write and a lookup may each take their timeout, and each is followed by a backoff.
    wait = 2 * contract.timeout + 4 * contract.retry.backoff
    if contract.holds_for is not None and wait + contract.timeout < contract.holds_for:
        return wait
    lookup = contract.lookup
    if lookup is None or not lookup.attempts or lookup.absent_after is None:
        return None
    return wait + lookup.absent_after
