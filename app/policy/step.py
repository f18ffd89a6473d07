"""What a step's events add up to."""

from app.policy.attempt import Attempt
from app.policy.frozen import frozen
from app.policy.vocabulary import ActionName, Direction, Ending, ErrorCode, Outcome, State


@frozen
class Lost:
    """A write that may have been sent in the interval that a restore lost."""

    number: int  # The restore's.
    since: float
    until: float
    contract: str  # The adapter's version when the interval began.
    other_key: bool = False  # It may have gone under a key that this store never saw.
    old_key: str | None = None  # The key of the old form, if it may have gone under that.


@frozen
class Doubt:
    """One effect that may exist, and the writes that may have made it."""

    chain: int
    leases: tuple[int, ...]
    quiet_at: float  # Until when one of them could still have been sending.
    key: str
    binding: str
    account: str
    risked: bool = False
    closed: bool = False
    lost: Lost | None = None


@frozen
class Evidence:
    references: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    answered: tuple[int, ...] = ()  # Chains whose effect is known: named by a reply, or refused.
    loose: tuple[str, ...] = ()  # References, even refused, that answer one doubt or another.
    vouched: tuple[str, ...] = ()  # References that rest on a person's word alone.
    queued: tuple[str, ...] = ()  # References whose business result is open.
    refused: tuple[str, ...] = ()  # References that were queued and came to nothing.
    refused_through: int = 0  # Attempts up to this lease began before the latest refusal.
    cleared_through: float = 0.0  # Absence is shown for whatever was sent until then.
    proof: Ending | None = None
    result: str | None = None

    @property
    def in_doubt(self) -> bool:
        return len(self.doubts) > len(self.loose)

    @property
    def unsettled(self) -> bool:
        """In doubt, and no person has accepted that."""
        return self.in_doubt and not all(
            doubt.closed or (doubt.risked and self.references) for doubt in self.doubts
        )


@frozen
class Writes:
    count: int = 0
    lease: int = 0  # That of the latest under this key.
    spent: int = 0  # Those under this key that count against `retry.attempts`.
    granted: int = 0  # A person's retry can raise the limit to this.
    limited: int = 0  # Rate limits in a row.
    first_sent_at: float | None = None
    ended_at: float = 0.0
    wait_until: float = 0.0
    outcome: Outcome | None = None
    binding: str | None = None
    request: str | None = None
    accounts: tuple[str, ...] = ()  # The secrets that were used, or approved as the same.
    held: bool = False  # The next one is for a person to ask for.
    partial: ErrorCode | None = None  # Why a mail that missed some recipients is in doubt.
    changed: bool = False  # The request no longer renders as it was sent.


@frozen
class Queries:
    """Lookups and polls since the last write."""

    count: int = 0
    began_at: float = 0.0
    ended_at: float = 0.0
    wait_until: float = 0.0
    age: float = 0.0  # How old the latest answer could be.
    limited: int = 0  # Rate limits in a row. They are not counted above.


@frozen
class Demand:
    """A policy rule that applies to the step's input, or that could not be evaluated."""

    rule: str
    version: str
    deny: bool
    fault: str | None = None


@frozen
class Clearance:
    screened: tuple[str, str] | None = None  # The rules' version, and the input's digest.
    demands: tuple[Demand, ...] = ()
    approvals: tuple[tuple[str, str], ...] = ()  # A rule's version, and the input's digest.
    other_account: str | None = None


@frozen
class Rulings:
    """What people have decided."""

    stopped: bool = False
    waived: bool = False
    excused: tuple[str, ...] = ()  # References that may stay.
    proceed: bool | None = None


@frozen
class Errand:
    """A check or a send that a person asked for and no worker has begun."""

    action: ActionName
    operation: str
    asked_at: float
    event: int
    overtaken: bool = False  # A receipt came after it.


@frozen
class Step:
    name: str
    adapter: str
    direction: Direction = Direction.FORWARD
    parent: str | None = None
    target: str | None = None
    claim: State = State.PENDING  # Never `running`: a write in flight claims nothing new.
    ending: Ending | None = None
    revision: int = 1
    input: str | None = None  # Its digest.
    input_version: int = 1
    unbuilt_with: int | None = None  # How much the run knew when the input failed to render.
    error: ErrorCode | None = None
    detail: str | None = None
    leases: int = 0
    flight: Attempt | None = None
    lease_until: float | None = None
    errand: Errand | None = None
    writes: Writes = Writes()
    queries: Queries = Queries()
    evidence: Evidence = Evidence()
    clearance: Clearance = Clearance()
    rulings: Rulings = Rulings()
    purged: bool = False  # Retention has removed its input.
    corrections: int = 0  # How many of its run's corrections its input takes in.
