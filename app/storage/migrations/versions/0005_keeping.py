"""Add restores, and allow retention to remove text from a purged run's events."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"
_FIXED = ("run", "id", "step", "kind", "source", "caused_by", "happened_at", "learned_at")


def upgrade() -> None:
    op.create_table(
        "restores",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("lifted_at", sa.Double(), nullable=True),
        sa.Column("definitions", sa.Text(), nullable=True),
    )
    old, new = (", ".join(f"{row}.{name}" for name in _FIXED) for row in ("OLD", "NEW"))
    is_purged = (
        "EXISTS (SELECT 1 FROM events WHERE run = OLD.run AND id > OLD.id AND kind = 'Purged')"
    )
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP TRIGGER events_refuse_update")
        op.execute(
            "CREATE TRIGGER events_refuse_update BEFORE UPDATE ON events "
            f"WHEN NOT (({old}) IS ({new}) AND {is_purged}) "
            "BEGIN SELECT RAISE(ABORT, 'events are append-only'); END"
        )
        return
    op.execute(
        "CREATE FUNCTION refuse_unless_purged() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"IF ({old}) IS NOT DISTINCT FROM ({new}) AND {is_purged} THEN RETURN NEW; END IF; "
        "RAISE integrity_constraint_violation USING MESSAGE = 'events are append-only'; END $$"
    )
    op.execute("DROP TRIGGER events_refuse_update ON events")
    op.execute(
        "CREATE TRIGGER events_refuse_update BEFORE UPDATE ON events "
        "FOR EACH ROW EXECUTE FUNCTION refuse_unless_purged()"
    )
