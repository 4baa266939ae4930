"""Alembic runs this on the connection that `Database.upgrade` gives it, inside that one's transaction."""

from alembic import context

from negotiation.serving.kept.store import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
