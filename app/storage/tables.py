"""The tables. JSON is kept as text, which both databases return digit for digit."""

from typing import TYPE_CHECKING, ClassVar

from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import (
    BigInteger,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    false,
    orm,
    text,
    true,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# SQLite numbers rows by itself only in a column that is declared as INTEGER.
_SERIAL = BigInteger().with_variant(Integer, "sqlite")
# Text that sorts by bytes, so that its index can find a prefix. SQLite's always does.
_BYTEWISE = Text().with_variant(Text(collation="C"), "postgresql")
_CLUSTERED = {"sqlite_with_rowid": False}
# The columns that the summary groups by, in order, and then the others that it and the worklist's
# sorts read. Both are answered from the index alone, which leaves out steps that never had a
# problem.
_ON_WORKLIST = (
    "category", "dead", "deadline_near", "retryable", "direction", "family",
    "reason_family", "actor_family", "actor", "dispatch",
    "reason", "state", "moved_at", "changed_at", "urgency", "deadline", "run", "position",
)  # fmt: skip
_BY_CAUSE = (
    "adapter", "state", "cause", "dead", "offers",
    "calls_from", "category", "doubted_at", "moved_at", "reason", "run",
)  # fmt: skip
_DUE_BY = "lane IS NOT NULL AND deadline IS NOT NULL"
OUR_OWN = "category IS NOT NULL AND substr(adapter, 1, 12) = 'counterfoil:'"


class _Base(DeclarativeBase):
    __table__: ClassVar[Table]
    registry = orm.registry(type_annotation_map={str: Text, float: Double, int: BigInteger})


db = SQLAlchemy(model_class=_Base, disable_autonaming=True)
if TYPE_CHECKING:
    Model = _Base
else:
    Model = db.Model


def _partial(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


class RunRow(Model):
    """Locking this row locks the run's steps and events too."""

    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_id", "id", unique=True),
        Index("runs_by_initiator", "initiator", "number"),
        _partial("runs_by_batch", "batch", "number", where="batch IS NOT NULL"),
    )

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    id: Mapped[str] = mapped_column(_BYTEWISE)
    workflow: Mapped[str]
    initiator: Mapped[str]
    input: Mapped[str]
    test: Mapped[bool]
    started_at: Mapped[float]
    state: Mapped[str]
    handled: Mapped[bool]
    last_event: Mapped[int]
    facts: Mapped[str]
    renewals: Mapped[int] = mapped_column(server_default="0")  # Of leases, which add no event.
    batch: Mapped[str | None]
    fulfilled: Mapped[bool | None]


class StepRow(Model):
    """`facts` is the step as the reducer built it. The other columns are derived, for queries."""

    __tablename__ = "steps"
    __table_args__ = (
        _partial("steps_due", "adapter", "lane", "next_at", "run", where="lane IS NOT NULL"),
        _partial("steps_by_deadline", "adapter", "lane", "deadline", "run", where=_DUE_BY),
        _partial("steps_to_review", "review_at", where="review_at IS NOT NULL"),
        _partial("steps_on_worklist", *_ON_WORKLIST, where="category IS NOT NULL"),
        _partial("steps_by_cause", *_BY_CAUSE, where="cause IS NOT NULL"),
        _partial("steps_by_reason", "reason", "dead", "category", where="category <> ''"),
        _partial("steps_by_change", "changed_at", "dead", "category", where="category <> ''"),
        _partial("steps_by_move", "moved_at", "dead", "category", where="category <> ''"),
        _partial("steps_linked", "name", "run", "direction", where="direction <> 'forward'"),
        _partial("steps_in_doubt", "doubted_at", where="doubted_at IS NOT NULL"),
        _partial("steps_of_our_own", "adapter", "dead", "category", where=OUR_OWN),
    )

    run: Mapped[int] = mapped_column(ForeignKey("runs.number"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    adapter: Mapped[str]
    direction: Mapped[str]
    state: Mapped[str]
    ending: Mapped[str | None]
    category: Mapped[str | None]
    dead: Mapped[bool]
    error: Mapped[str | None]
    urgency: Mapped[int]
    lane: Mapped[str | None]
    next_at: Mapped[float | None]
    review_at: Mapped[float | None]
    deadline: Mapped[float | None]
    deadline_near: Mapped[bool]
    changed_at: Mapped[float]
    mode: Mapped[str]
    retryable: Mapped[bool]
    reason: Mapped[str | None]
    reason_family: Mapped[str | None]
    actor: Mapped[str]
    actor_family: Mapped[str]
    moved_at: Mapped[float]
    latest_event: Mapped[str | None]
    dispatch: Mapped[str | None]
    attempts: Mapped[int]
    automatic_retries: Mapped[int]
    manual_retries: Mapped[int]
    revivals: Mapped[int]
    family: Mapped[str | None]
    family_event: Mapped[int]
    facts: Mapped[str]
    doubted_at: Mapped[float | None]
    cause: Mapped[str | None]
    offers: Mapped[str | None]
    calls_from: Mapped[float | None]


class EventRow(Model):
    """Append-only: triggers refuse an update or a delete."""

    __tablename__ = "events"

    run: Mapped[int] = mapped_column(ForeignKey("runs.number"), primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    step: Mapped[str | None]
    kind: Mapped[str]
    source: Mapped[str]
    caused_by: Mapped[int | None]
    happened_at: Mapped[float]
    learned_at: Mapped[float]
    fact: Mapped[str]


class PayloadRow(Model):
    """Inputs, requests and results.

    They are kept out of the rows that change, and read on demand.
    """

    __tablename__ = "payloads"

    run: Mapped[int] = mapped_column(ForeignKey("runs.number"), primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class ReferenceRow(Model):
    __tablename__ = "effects"
    __table_args__ = (_CLUSTERED,)

    reference: Mapped[str] = mapped_column(primary_key=True)
    adapter: Mapped[str] = mapped_column(primary_key=True)
    run: Mapped[int] = mapped_column(ForeignKey("runs.number"), primary_key=True)
    step: Mapped[str] = mapped_column(primary_key=True)


class KeyUuidRow(Model):
    """The key behind each `key_uuid` that may have been sent, for callbacks that name only that."""

    __tablename__ = "key_uuids"
    __table_args__ = (_CLUSTERED,)

    uuid: Mapped[str] = mapped_column(primary_key=True)
    run: Mapped[int] = mapped_column(ForeignKey("runs.number"))
    key: Mapped[str]


key_uuids = KeyUuidRow.__table__


class OperationRow(Model):
    __tablename__ = "operations"

    id: Mapped[str] = mapped_column(primary_key=True)
    run: Mapped[int] = mapped_column(ForeignKey("runs.number"))
    record: Mapped[str]


class BulkRow(Model):
    __tablename__ = "bulks"
    __table_args__ = (Index("bulks_by_state", "state"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    previewed_at: Mapped[float]
    confirmed_at: Mapped[float | None]
    record: Mapped[str]
    state: Mapped[str] = mapped_column(server_default="previewed")
    ended_at: Mapped[float | None]
    cancelled_by: Mapped[str | None]
    # The role with which it was confirmed, and the digest of the token if one was used.
    role: Mapped[str | None]
    token: Mapped[str | None]


class BulkStepRow(Model):
    """A step as it was previewed. `outcome` is a copy of its operation's."""

    __tablename__ = "bulk_steps"
    __table_args__ = (Index("bulk_steps_by_outcome", "bulk", "outcome", "place"), _CLUSTERED)

    bulk: Mapped[str] = mapped_column(ForeignKey("bulks.id"), primary_key=True)
    place: Mapped[int] = mapped_column(primary_key=True)
    run: Mapped[str]
    step: Mapped[str]
    revision: Mapped[int]
    outcome: Mapped[str]
    group_id: Mapped[str | None]
    command: Mapped[str | None]


class VersionRow(Model):
    """Every definitions file, adapter, workflow and binding that was ever in use."""

    __tablename__ = "versions"

    version: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    document: Mapped[str]


class StoreRow(Model):
    """One row. `stamp` changes with anything that policy reads besides a run."""

    __tablename__ = "store"

    salt: Mapped[str] = mapped_column(primary_key=True)
    stamp: Mapped[str]
    signing_key: Mapped[str]
    definitions: Mapped[str | None]
    identity: Mapped[str] = mapped_column(server_default="")  # New keys are derived from it.
    upgraded_at: Mapped[float | None]  # Until then, it may have given runs keys of the old form.
    # See `GlobalState.is_separate`.
    is_separate: Mapped[bool] = mapped_column(server_default=false())
    location: Mapped[str | None]  # Where it was last opened. See `Backend.location`.
    # While it is held as a copy: the last event's time and the definitions when the copy was
    # detected.
    copied_at: Mapped[float | None]
    copied_definitions: Mapped[str | None]
    # An outdated definitions file that a process was started with.
    replaced_file: Mapped[str | None]


class AdapterRow(Model):
    """Kept after an adapter is deleted, since its steps may still be polled."""

    __tablename__ = "adapters"

    name: Mapped[str] = mapped_column(primary_key=True)
    closed_until: Mapped[float | None]
    breaker: Mapped[str | None]  # Null while it is closed and has nothing to remember.


class CountedCallRow(Model):
    """A call that counts against its adapter's `rate` until a time. `event` began its attempt."""

    __tablename__ = "counted_calls"
    __table_args__ = (Index("counted_calls_by_time", "adapter", "until"),)

    run: Mapped[int] = mapped_column(primary_key=True)
    event: Mapped[int] = mapped_column(primary_key=True)
    adapter: Mapped[str]
    until: Mapped[float]


class TurnRow(Model):
    """A run's place in a queue of `one_at_a_time`."""

    __tablename__ = "turns"
    __table_args__ = (
        Index("turns_by_queue", "queue", "turn", "run"),
        _partial("turns_due", "due_at", where="due_at IS NOT NULL"),
    )

    run: Mapped[int] = mapped_column(ForeignKey("runs.number"), primary_key=True)
    queue: Mapped[str]
    turn: Mapped[str]
    due_at: Mapped[float | None]  # Set from when it gets its turn until it has been advanced.


class PauseRow(Model):
    __tablename__ = "pauses"

    kind: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    paused_by: Mapped[str]
    paused_at: Mapped[float]
    reason: Mapped[str | None]


class RestoreRow(Model):
    """An interval that the store has lost. Writes are paused until `lifted_at` is set."""

    __tablename__ = "restores"

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    since: Mapped[float]
    at: Mapped[float]
    lifted_at: Mapped[float | None]
    definitions: Mapped[str | None]


class WorkerRow(Model):
    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    started_at: Mapped[float]
    seen_at: Mapped[float]
    claims: Mapped[bool] = mapped_column(server_default=true())  # False for a scheduler alone.
    definitions: Mapped[str | None]  # The version that `lacks` was worked out for.
    lacks: Mapped[str | None]  # The names of the settings that it does not have, as JSON.


class AttemptCountRow(Model):
    """Running totals for the metrics. Nothing is decided by them."""

    __tablename__ = "attempt_counts"

    adapter: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    outcome: Mapped[str] = mapped_column(primary_key=True)
    bucket: Mapped[str] = mapped_column(primary_key=True)
    attempts: Mapped[int]
    seconds: Mapped[float]


class HourlyCallsRow(Model):
    """The last day's calls, for the console's charts. `slot` is the hour of the day."""

    __tablename__ = "hourly_calls"

    adapter: Mapped[str] = mapped_column(primary_key=True)
    slot: Mapped[int] = mapped_column(primary_key=True)
    outcome: Mapped[str] = mapped_column(primary_key=True)
    hour: Mapped[int]
    attempts: Mapped[int]
    seconds: Mapped[float]


hourly_calls = HourlyCallsRow.__table__


class NoticeRow(Model):
    """The outbox: a change whose alert or callback has not been started yet."""

    __tablename__ = "notices"
    __table_args__ = (Index("notices_by_topic", "topic", "tell_by"),)

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    run: Mapped[int]
    topic: Mapped[str]
    about: Mapped[str]
    arose_at: Mapped[float]
    tell_by: Mapped[float]


class ThrottleRow(Model):
    __tablename__ = "paces"

    topic: Mapped[str] = mapped_column(primary_key=True)
    told_at: Mapped[float]
    quiet: Mapped[float]


class ConsoleRow(Model):
    """At most one row: the console's URL for links in alerts, as `serve` last set it."""

    __tablename__ = "console"

    url: Mapped[str] = mapped_column(primary_key=True)


class AuditRow(Model):
    """Append-only, like events."""

    __tablename__ = "audit"
    __table_args__ = (Index("audit_by_kind", "kind", "number"),)

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    at: Mapped[float]
    kind: Mapped[str]
    actor: Mapped[str | None]
    subject: Mapped[str | None]
    detail: Mapped[str]


class AccountRow(Model):
    """`role` and `password_hash` are for the console. Each token has a role of its own."""

    __tablename__ = "accounts"
    __table_args__ = (Index("accounts_by_identity", "identity", unique=True),)

    name: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[float]
    disabled_at: Mapped[float | None]
    role: Mapped[str | None]
    password_hash: Mapped[str | None]
    identity: Mapped[str | None]  # The OpenID issuer and subject that it belongs to.


class TokenRow(Model):
    __tablename__ = "tokens"

    digest: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str] = mapped_column(ForeignKey("accounts.name"))
    role: Mapped[str]
    created_at: Mapped[float]
    revoked_at: Mapped[float | None]
    expires_at: Mapped[float | None]
    workflows: Mapped[str | None]  # A JSON list, if it is limited to them.


class SignInRow(Model):
    __tablename__ = "sign_ins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str] = mapped_column(ForeignKey("accounts.name"))
    expires_at: Mapped[float]


class SignInLinkRow(Model):
    __tablename__ = "sign_in_links"

    digest: Mapped[str] = mapped_column(primary_key=True)
    account: Mapped[str | None] = mapped_column(ForeignKey("accounts.name"))
    expires_at: Mapped[float]
    is_invitation: Mapped[bool | None]  # It sets a password, and does not sign in by itself.


class SignInAttemptRow(Model):
    __tablename__ = "sign_in_attempts"

    number: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    name: Mapped[str]
    address: Mapped[str]
    at: Mapped[float]


runs, steps, events = RunRow.__table__, StepRow.__table__, EventRow.__table__
payloads, effects, operations = PayloadRow.__table__, ReferenceRow.__table__, OperationRow.__table__
versions, store, adapters = VersionRow.__table__, StoreRow.__table__, AdapterRow.__table__
pauses, workers, restores = PauseRow.__table__, WorkerRow.__table__, RestoreRow.__table__
accounts, tokens = AccountRow.__table__, TokenRow.__table__
sign_ins, sign_in_links = SignInRow.__table__, SignInLinkRow.__table__
bulks, bulk_steps = BulkRow.__table__, BulkStepRow.__table__
sign_in_attempts = SignInAttemptRow.__table__
audit, attempt_counts = AuditRow.__table__, AttemptCountRow.__table__
notices, paces, console = NoticeRow.__table__, ThrottleRow.__table__, ConsoleRow.__table__
counted_calls, turns = CountedCallRow.__table__, TurnRow.__table__
