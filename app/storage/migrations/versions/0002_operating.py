"""The audit list, single sign-on, and what the metrics read."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"
_PART = 5000


def upgrade() -> None:
    _create_audit()
    op.add_column("accounts", sa.Column("identity", sa.Text(), nullable=True))
    op.create_index("accounts_by_identity", "accounts", ["identity"], unique=True)
    op.add_column(
        "workers", sa.Column("claims", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    op.create_table(
        "attempt_counts",
        sa.Column("adapter", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("outcome", sa.Text(), primary_key=True),
        sa.Column("bucket", sa.Text(), primary_key=True),
        sa.Column("attempts", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
    )
    op.add_column("steps", sa.Column("doubted_at", sa.Double(), nullable=True))
    _date_the_doubts()
    known = sa.text("doubted_at IS NOT NULL")
    op.create_index(
        "steps_in_doubt", "steps", ["doubted_at"], sqlite_where=known, postgresql_where=known
    )


def _create_audit() -> None:
    op.create_table(
        "audit",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=False),
    )
    op.create_index("audit_by_kind", "audit", ["kind", "number"])
    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER audit_refuse_{change} BEFORE {change} ON audit "
                "BEGIN SELECT RAISE(ABORT, 'the audit list is append-only'); END"
            )
        return
    op.execute(
        "CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "RAISE integrity_constraint_violation USING MESSAGE = 'the audit list is append-only'; "
        "END $$"
    )
    op.execute(
        "CREATE TRIGGER audit_refuse_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit "
        "FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse()"
    )


def _date_the_doubts() -> None:
    conn, place = op.get_bind(), {"run": -1, "position": 0}
    reading = sa.text(
        "SELECT run, position, facts FROM steps WHERE state = 'unknown' "
        f"AND (run, position) > (:run, :position) ORDER BY run, position LIMIT {_PART}"
    )
    dating = sa.text("UPDATE steps SET doubted_at = :at WHERE run = :run AND position = :position")
    while rows := conn.execute(reading, place).all():
        dated = [{"run": run, "position": n, "at": _doubted_at(facts)} for run, n, facts in rows]
        conn.execute(dating, dated)
        place = {"run": rows[-1].run, "position": rows[-1].position}


def _doubted_at(facts: str) -> float | None:
    step = json.loads(facts)
    quiet = [doubt["quiet_at"] for doubt in step.get("evidence", {}).get("doubts", ())]
    return step.get("writes", {}).get("first_sent_at") or min(quiet, default=None)
