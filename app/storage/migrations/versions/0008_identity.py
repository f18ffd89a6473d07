"""Add the store's identity and location, breakers, rates, lanes, turns, batches and key UUIDs."""

import hashlib
import json
import time
import uuid

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    _add_token_limits_and_invitations()
    _add_batches()
    _add_identity()
    _add_scheduling()
    _add_bulk_states()
    _add_turns()
    _add_hourly_calls()
    _list_receipts()
    _add_key_uuids()
    _update_worklist()
    _add_causes()
    _sort_run_ids_by_bytes()
    # A review gives each waiting step the time at which its wait becomes too long, and lets a doubt
    # use a lookup that was added after it.
    op.execute(
        """UPDATE steps SET review_at = changed_at WHERE ending IS NULL AND category IS NOT NULL
        AND (state IN ('accepted', 'duplicated', 'unknown') OR facts LIKE '%"limited"%')"""
    )


def _sort_run_ids_by_bytes() -> None:
    """Let the unique index find ids by a prefix. PostgreSQL rebuilds it, but not the table."""
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("runs", "id", type_=sa.Text(collation="C"))


def _update_worklist() -> None:
    """Count an effect that is owed a decision as a dead letter, and index each step's state."""
    op.drop_index("steps_on_worklist", "steps")
    op.execute(
        """UPDATE steps SET dead = (next_at IS NULL),
        moved_at = (SELECT max(moved_at) FROM steps AS sibling WHERE sibling.run = steps.run)
        WHERE category = 'compensation_incomplete' AND ending IS NOT NULL"""
    )
    columns = [
        "category", "dead", "deadline_near", "retryable", "direction", "family",
        "reason_family", "actor_family", "actor", "dispatch",
        "reason", "state", "moved_at", "changed_at", "urgency", "deadline", "run", "position",
    ]  # fmt: skip
    where = sa.text("category IS NOT NULL")
    op.create_index(
        "steps_on_worklist", "steps", columns, sqlite_where=where, postgresql_where=where
    )


def _list_receipts() -> None:
    """Give each step the event ids of its manual receipts, so that they can be retracted."""
    conn, receipts = op.get_bind(), dict[tuple[int, str], list[int]]()
    found = sa.text("SELECT run, step, id FROM events WHERE kind = 'Vouched' ORDER BY run, id")
    for run, name, event in conn.execute(found):
        receipts.setdefault((run, name), []).append(event)
    where = "WHERE run = :run AND name = :name"
    for (run, name), ids in receipts.items():
        step = {"run": run, "name": name}
        facts = json.loads(conn.scalar(sa.text(f"SELECT facts FROM steps {where}"), step))
        text = json.dumps({**facts, "receipts": ids}, separators=(",", ":"))
        conn.execute(sa.text(f"UPDATE steps SET facts = :facts {where}"), {**step, "facts": text})


def _add_token_limits_and_invitations() -> None:
    op.add_column("tokens", sa.Column("expires_at", sa.Double(), nullable=True))
    op.add_column("tokens", sa.Column("workflows", sa.Text(), nullable=True))
    op.add_column("sign_in_links", sa.Column("is_invitation", sa.Boolean(), nullable=True))


def _add_causes() -> None:
    for name, kind in (("cause", sa.Text()), ("offers", sa.Text()), ("calls_from", sa.Double())):
        op.add_column("steps", sa.Column(name, kind, nullable=True))
    find = "instr" if op.get_bind().dialect.name == "sqlite" else "strpos"
    # A review gives each open step its offers, and the names of the rules that hold it.
    op.execute(
        f"""UPDATE steps SET cause = substr(reason, 1, {find}(reason || ': ', ': ') - 1),
        review_at = CASE WHEN ending IS NULL THEN changed_at ELSE review_at END
        WHERE category IS NOT NULL AND category <> 'accepted_risk'"""
    )
    columns = ["adapter", "state", "cause", "dead", "offers", "calls_from", "category"]
    columns += ["doubted_at", "moved_at", "reason", "run"]
    where = sa.text("cause IS NOT NULL")
    op.create_index("steps_by_cause", "steps", columns, sqlite_where=where, postgresql_where=where)


def _add_batches() -> None:
    op.add_column("runs", sa.Column("batch", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("fulfilled", sa.Boolean(), nullable=True))
    where = sa.text("batch IS NOT NULL")
    op.create_index(
        "runs_by_batch", "runs", ["batch", "number"], sqlite_where=where, postgresql_where=where
    )


def _add_identity() -> None:
    op.add_column("store", sa.Column("identity", sa.Text(), nullable=False, server_default=""))
    op.add_column("store", sa.Column("upgraded_at", sa.Double(), nullable=True))
    op.add_column(
        "store", sa.Column("is_separate", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("store", sa.Column("location", sa.Text(), nullable=True))
    op.add_column("store", sa.Column("copied_at", sa.Double(), nullable=True))
    op.add_column("store", sa.Column("copied_definitions", sa.Text(), nullable=True))
    op.add_column("store", sa.Column("replaced_file", sa.Text(), nullable=True))
    conn = op.get_bind()
    salt, definitions = conn.execute(sa.text("SELECT salt, definitions FROM store")).one()
    # From the salt, so that a store and each of its older backups arrive at the same identity.
    identity = hashlib.sha256(f"identity {salt}".encode()).hexdigest()[:32]
    latest = "SELECT max(learned_at) FROM events UNION ALL SELECT max(at) FROM audit"
    upgraded_at = max(time.time(), *(at or 0.0 for at in conn.scalars(sa.text(latest))))
    conn.execute(
        sa.text("UPDATE store SET identity = :identity, upgraded_at = :upgraded_at"),
        {"identity": identity, "upgraded_at": upgraded_at if definitions else None},
    )


def _add_bulk_states() -> None:
    op.add_column(
        "bulks", sa.Column("state", sa.Text(), nullable=False, server_default="previewed")
    )
    op.add_column("bulks", sa.Column("ended_at", sa.Double(), nullable=True))
    for name in ("cancelled_by", "role", "token"):
        op.add_column("bulks", sa.Column(name, sa.Text(), nullable=True))
    for name in ("group_id", "command"):
        op.add_column("bulk_steps", sa.Column(name, sa.Text(), nullable=True))
    op.create_index("bulks_by_state", "bulks", ["state"])
    op.create_index("bulk_steps_by_outcome", "bulk_steps", ["bulk", "outcome", "place"])
    # Its author may have left one half done on purpose, so it must not start running.
    op.execute(
        """UPDATE bulks SET state = CASE
            WHEN EXISTS (SELECT 1 FROM bulk_steps WHERE bulk = bulks.id AND outcome = 'pending')
            THEN 'interrupted' ELSE 'finished'
        END WHERE confirmed_at IS NOT NULL"""
    )


def _add_hourly_calls() -> None:
    op.create_table(
        "hourly_calls",
        sa.Column("adapter", sa.Text(), primary_key=True),
        sa.Column("slot", sa.BigInteger(), primary_key=True),
        sa.Column("outcome", sa.Text(), primary_key=True),
        sa.Column("hour", sa.BigInteger(), nullable=False),
        sa.Column("attempts", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
    )


def _add_turns() -> None:
    number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column(
        "runs", sa.Column("renewals", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.create_table(
        "turns",
        sa.Column("run", number, sa.ForeignKey("runs.number"), primary_key=True),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("turn", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
    )
    op.create_index("turns_by_queue", "turns", ["queue", "turn", "run"])
    is_due = sa.text("due_at IS NOT NULL")
    op.create_index("turns_due", "turns", ["due_at"], sqlite_where=is_due, postgresql_where=is_due)


def _add_key_uuids() -> None:
    number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    table = op.create_table(
        "key_uuids",
        sa.Column("uuid", sa.Text(), primary_key=True),
        sa.Column("run", number, sa.ForeignKey("runs.number"), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )
    conn, namespace = op.get_bind(), uuid.UUID("b6f1f0a4-7c0e-4f55-9d3a-6c1f0e2a9c41")
    # These words are in the definition of every adapter that sends a key_uuid.
    words = ("key_uuid", '"sign"', '"smtp"', '"command"', '"external"')
    adapters = {
        name
        for name, document in conn.execute(sa.text("SELECT name, document FROM versions"))
        if ":" not in name and any(word in document for word in words)
    }
    reading = sa.text(
        """SELECT run, id, name, steps.facts FROM steps JOIN runs ON number = run
        WHERE run > :after AND run <= :after + 1000 AND adapter IN :adapters"""
    ).bindparams(sa.bindparam("adapters", [*adapters], expanding=True))
    last = conn.scalar(sa.text("SELECT max(number) FROM runs")) if adapters else None
    for after in range(0, last or 0, 1000):
        rows = []
        for run, run_id, name, facts in conn.execute(reading, {"after": after}):
            for version in range(1, json.loads(facts).get("input_version", 1) + 1):
                key = f"{run_id}/{name}-v{version}"
                rows.append({"uuid": str(uuid.uuid5(namespace, key)), "run": run, "key": key})
        if rows:
            conn.execute(table.insert(), rows)


def _add_scheduling() -> None:
    op.add_column("adapters", sa.Column("breaker", sa.Text(), nullable=True))
    op.add_column("workers", sa.Column("definitions", sa.Text(), nullable=True))
    op.add_column("workers", sa.Column("lacks", sa.Text(), nullable=True))
    op.create_table(
        "counted_calls",
        sa.Column("run", sa.BigInteger(), primary_key=True),
        sa.Column("event", sa.BigInteger(), primary_key=True),
        sa.Column("adapter", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
    )
    op.create_index("counted_calls_by_time", "counted_calls", ["adapter", "until"])
    # The one lane of writes becomes one for repeats, one for deadlines, and one for each workflow.
    op.execute(
        """UPDATE steps SET lane = CASE
            WHEN state = 'unknown' AND facts NOT LIKE '%risk_duplicate%' THEN 'repeat'
            WHEN direction = 'forward' AND deadline IS NOT NULL THEN 'deadline'
            ELSE 'write ' || (SELECT workflow FROM runs WHERE number = run)
        END WHERE lane = 'write'"""
    )
    due_by = sa.text("lane IS NOT NULL AND deadline IS NOT NULL")
    op.create_index(
        "steps_by_deadline",
        "steps",
        ["adapter", "lane", "deadline", "run"],
        sqlite_where=due_by,
        postgresql_where=due_by,
    )
