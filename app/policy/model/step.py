"""The state of a step, which the reducer derives from its events."""

from app.policy.model.attempt import Attempt
from app.policy.model.enums import ActionName, Direction, Ending, ErrorCode, Outcome, State
from app.policy.model.frozen import frozen
from app.policy.model.keys import version_in
from app.policy.model.stored import Holds, stored


@frozen
class PossiblySent:
    """A write that may have been sent in the interval that a restore lost."""

    number: int = stored("number")  # The number of the restore.
    since: float = stored("since")
    until: float = stored("until")
    contract: str = stored("contract", Holds.OURS)  # The adapter's version when the interval began.
    # It may have been sent with a key that this store never saw.
    other_key: bool = stored("other_key", default=False)
    # The key in the form of release 0.3.0, if it may have been sent with that.
    old_key: str | None = stored("old_key", Holds.OURS, default=None)


@frozen
class Doubt:
    """One effect that may exist, and the writes that may have made it."""

    first_lease: int = stored("chain")
    leases: tuple[int, ...] = stored("leases")
    # The latest time at which one of these writes could still have been sending.
    may_send_until: float = stored("quiet_at")
    key: str = stored("key", Holds.OURS)
    binding: str = stored("binding", Holds.OURS)
    account: str = stored("account", Holds.OURS)
    risked: bool = stored("risked", default=False)
    closed: bool = stored("closed", default=False)
    possibly_sent: PossiblySent | None = stored("lost", default=None)


@frozen
class Reversal:
    """An effect that later failed or was returned."""

    reference: str = stored("reference", Holds.REFERENCE)
    version: int = stored(
        "version"
    )  # The version of the step's input, and so the key, that made it.


@frozen
class Evidence:
    references: tuple[str, ...] = stored("references", Holds.REFERENCE, default=())
    doubts: tuple[Doubt, ...] = stored("doubts", default=())
    # The first lease of each write whose result is known, from a reply or a refusal.
    answered: tuple[int, ...] = stored("answered", default=())
    # References, including refused ones, that each explain one doubt, though it is not known which.
    unmatched_references: tuple[str, ...] = stored("loose", Holds.REFERENCE, default=())
    # References whose only evidence is a manual receipt.
    manual_references: tuple[str, ...] = stored("vouched", Holds.REFERENCE, default=())
    # References of queued work whose result is not known yet.
    queued: tuple[str, ...] = stored("queued", Holds.REFERENCE, default=())
    # References of queued work that the destination later refused.
    refused: tuple[str, ...] = stored("refused", Holds.REFERENCE, default=())
    # Their references are among the refused ones too, unless a later key made one again.
    reversals: tuple[Reversal, ...] = stored("reversals", default=())
    # Attempts up to this lease began before the latest refusal.
    refused_through: int = stored("refused_through", default=0)
    # Writes that were sent up to this time are known to have no further effect.
    cleared_through: float = stored("cleared_through", default=0.0)
    proof: Ending | None = stored("proof", default=None)
    result: str | None = stored("result", Holds.DIGEST, default=None)

    def was_reversed(self, reference: str | None, key: str) -> bool:
        """Tell whether a report about this reference and key is about a reversed effect."""
        return any(
            each.reference == reference and each.version >= (version_in(key) or 0)
            for each in self.reversals
        )

    def is_gone(self, reference: str) -> bool:
        """Tell whether the effect was reversed, and no later key has made it again."""
        is_listed = any(each.reference == reference for each in self.reversals)
        return is_listed and reference not in self.references

    @property
    def in_doubt(self) -> bool:
        return len(self.doubts) > len(self.unmatched_references)

    @property
    def unsettled(self) -> bool:
        """Whether the step has a doubt that no person has accepted."""
        return self.in_doubt and not all(
            doubt.closed or (doubt.risked and self.references) for doubt in self.doubts
        )


@frozen
class Writes:
    count: int = stored("count", default=0)
    lease: int = stored("lease", default=0)  # The lease of the latest write under this key.
    # The writes under this key that count against `retry.attempts`.
    attempts_used: int = stored("spent", default=0)
    # A manual retry can raise the limit on attempts to this.
    attempts_allowed: int = stored("granted", default=0)
    limited: int = stored("limited", default=0)  # Rate limits in a row.
    first_sent_at: float | None = stored("first_sent_at", default=None)
    ended_at: float = stored("ended_at", default=0.0)
    wait_until: float = stored("wait_until", default=0.0)
    outcome: Outcome | None = stored("outcome", default=None)
    binding: str | None = stored("binding", Holds.OURS, default=None)
    request: str | None = stored("request", Holds.DIGEST, default=None)
    # Fingerprints of the secrets that were used, or were approved as the same account.
    accounts: tuple[str, ...] = stored("accounts", Holds.OURS, default=())
    # The next write is sent only if a person asks for it.
    needs_manual_retry: bool = stored("held", default=False)
    # Set once a reversal takes the step's last effect: the withdrawn references that were left.
    left_by_reversal: tuple[str, ...] | None = stored(
        "left_by_reversal", Holds.REFERENCE, default=None
    )
    # Why a mail that missed some recipients, or may have, is in doubt.
    partial: ErrorCode | None = stored("partial", default=None)
    # The request no longer renders as it was sent.
    changed: bool = stored("changed", default=False)
    # The adapter version that an admin adopted after these writes.
    adopted: str | None = stored("adopted", Holds.OURS, default=None)
    # `binding` came from an adoption, and is not the one that they were sent with.
    rebound: bool = stored("rebound", default=False)


@frozen
class Queries:
    """Lookups and polls since the last write."""

    count: int = stored("count", default=0)
    began_at: float = stored("began_at", default=0.0)
    ended_at: float = stored("ended_at", default=0.0)
    wait_until: float = stored("wait_until", default=0.0)
    age: float = stored("age", default=0.0)  # How old the latest answer could be.
    limited: int = stored("limited", default=0)  # Rate limits in a row. They are not counted above.
    # Of the count, those that met an outage or an expired token. They use up no attempts.
    excused: int = stored("excused", default=0)
    # The version of the lookup that is counted here, if it is newer than the write.
    later_lookup: str | None = stored("later_lookup", Holds.OURS, default=None)
    distrusted: bool = stored("distrusted", default=False)  # That lookup failed one of its tests.


@frozen
class KeptReply:
    """An unclear reply that is stored until its doubt is settled."""

    lease: int = stored("lease")
    digest: str = stored("digest", Holds.DIGEST)


@frozen
class RuleMatch:
    """A policy rule that applies to the step's input, or that could not be evaluated."""

    rule: str = stored("rule", Holds.OURS)
    version: str = stored("version", Holds.OURS)
    deny: bool = stored("deny")
    fault: str | None = stored("fault", Holds.RULE_ERROR, default=None)


@frozen
class Approvals:
    # The rules' version, and the input's digest.
    evaluated: tuple[str, str] | None = stored("screened", Holds.DIGEST, default=None)
    matches: tuple[RuleMatch, ...] = stored("demands", default=())
    # A rule's version, and the input's digest.
    granted: tuple[tuple[str, str], ...] = stored("approvals", Holds.DIGEST, default=())
    other_account: str | None = stored("other_account", Holds.OURS, default=None)


@frozen
class OperatorDecisions:
    """What people have decided."""

    stopped: bool = stored("stopped", default=False)
    waived: bool = stored("waived", default=False)
    # References that may stay.
    excused: tuple[str, ...] = stored("excused", Holds.REFERENCE, default=())
    proceed: bool | None = stored("proceed", default=None)


@frozen
class RequestedAction:
    """A check or a send that a person asked for and no worker has begun."""

    action: ActionName = stored("action")
    operation: str = stored("operation", Holds.OURS)
    asked_at: float = stored("asked_at")
    event: int = stored("event")
    overtaken: bool = stored("overtaken", default=False)  # A receipt came after it.


@frozen
class ItemsSummary:
    """What the items of a step with `for_each` come to, once the forward work of all has ended."""

    let_proceed: bool = stored("let_proceed")
    fell_short: bool = stored("fell_short")  # One of them was required, and has no effect.


@frozen
class Flow:
    """Where a step stands with its `when`, `for_each`, `delay`, `wait_for` and `on_rejected`."""

    is_needed: bool | None = stored("needed", default=None)  # None until `when` is evaluated.
    item_count: int | None = stored("items", default=None)  # None until the list is fixed.
    summary: ItemsSummary | None = stored("summary", default=None)
    is_waiting: bool = stored("waiting", default=False)  # Its delay or its wait has begun.
    waits_until: float | None = stored("until", default=None)
    signal_id: str | None = stored("signal", Holds.REFERENCE, default=None)
    signal_data: str | None = stored("data", Holds.DIGEST, default=None)
    moved_at: float = stored("moved_at", default=0.0)  # When any of this last changed.
    # The latest restore in whose lost interval `when` or `for_each` may have given something else.
    unsure_gap: int = stored("unsure_gap", default=0)
    accepted_gap: int = stored("accepted_gap", default=0)  # The latest that an admin has accepted.
    doubted_gap: int = stored("doubted_gap", default=0)  # The latest whose doubt its items took.
    unauthorized_lease: int = stored("unauthorized", default=0)  # A write that got a 401 or 403.


@frozen
class Step:
    name: str = stored("name", Holds.OURS)
    adapter: str = stored("adapter", Holds.OURS)
    direction: Direction = stored("direction", default=Direction.FORWARD)
    parent: str | None = stored("parent", Holds.OURS, default=None)
    target: str | None = stored("target", Holds.REFERENCE, default=None)
    # Never `running`, because a write in flight is not evidence yet. See `shown_state`.
    state: State = stored("claim", default=State.PENDING)
    ending: Ending | None = stored("ending", default=None)
    revision: int = stored("revision", default=1)
    input: str | None = stored("input", Holds.DIGEST, default=None)  # Its digest.
    input_version: int = stored("input_version", default=1)
    # The value of `known_values` when the input last failed to render.
    unbuilt_with: int | None = stored("unbuilt_with", default=None)
    error: ErrorCode | None = stored("error", default=None)
    detail: str | None = stored("detail", Holds.REPLY, default=None)
    leases: int = stored("leases", default=0)
    in_flight: Attempt | None = stored("flight", default=None)
    lease_until: float | None = stored("lease_until", default=None)
    requested_action: RequestedAction | None = stored("errand", default=None)
    writes: Writes = stored("writes", default=Writes())
    queries: Queries = stored("queries", default=Queries())
    evidence: Evidence = stored("evidence", default=Evidence())
    approvals: Approvals = stored("clearance", default=Approvals())
    decisions: OperatorDecisions = stored("rulings", default=OperatorDecisions())
    # The event ids of its manual receipts, less those that were retracted.
    receipts: tuple[int, ...] = stored("receipts", default=())
    purged: bool = stored("purged", default=False)  # Retention has removed its input.
    # How many of the run's corrections its input includes.
    corrections: int = stored("corrections", default=0)
    rechecked: bool = stored("rechecked", default=False)  # Only in a run of release 0.3.0.
    is_list: bool = stored("list", default=False)  # It has `for_each`, so only its items are sent.
    item: str | None = stored("item", Holds.DIGEST, default=None)  # The digest of an item's value.
    flow: Flow = stored("flow", default=Flow())
    replies: tuple[KeptReply, ...] = stored("replies", default=())
    # The workflow versions that it adopted. The last one builds its input.
    workflows: tuple[str, ...] = stored("workflows", Holds.OURS, default=())
