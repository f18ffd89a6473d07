"""Give the store an identity, from which new keys are derived, and a record of its location."""

import hashlib
import time

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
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
