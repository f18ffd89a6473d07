"""Add the outbox of alerts and callbacks, their throttles, and the console's URL."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "notices",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("run", sa.BigInteger, nullable=False),
        sa.Column("topic", sa.Text, nullable=False),
        sa.Column("about", sa.Text, nullable=False),
        sa.Column("arose_at", sa.Double, nullable=False),
        sa.Column("tell_by", sa.Double, nullable=False),
    )
    op.create_index("notices_by_topic", "notices", ["topic", "tell_by"])
    op.create_table(
        "paces",
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("told_at", sa.Double, nullable=False),
        sa.Column("quiet", sa.Double, nullable=False),
    )
    op.create_table("console", sa.Column("url", sa.Text, primary_key=True))
    own = sa.text("category IS NOT NULL AND substr(adapter, 1, 12) = 'counterfoil:'")
    op.create_index(
        "steps_of_our_own",
        "steps",
        ["adapter", "dead", "category"],
        sqlite_where=own,
        postgresql_where=own,
    )
