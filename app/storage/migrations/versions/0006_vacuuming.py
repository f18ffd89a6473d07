"""Make PostgreSQL vacuum `runs` and `steps` after a fixed number of changes.

By default it waits until a fifth of a table has changed. Until then every claim reads past the
queue's dead entries, and the space of dead rows is not reused.
"""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        for table in ("runs", "steps"):
            op.execute(
                f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0, "
                "autovacuum_vacuum_threshold = 10000, vacuum_index_cleanup = on)"
            )
