"""Alembic's entry point. It runs inside the transaction that app.storage.migrate opened."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="counterfoil_format"
)
context.run_migrations()
