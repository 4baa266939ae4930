"""Conversations, and digests of what was said on the stateless route."""

from alembic import op
from sqlalchemy import JSON, Column, Double, Integer, String

revision, down_revision = "1", None


def upgrade() -> None:
    op.create_table(
        "negotiation_conversations",
        Column("id", String(32), primary_key=True),
        Column("task", String, nullable=False),
        Column("listed_under", String, nullable=False),
        Column("version", Integer, nullable=False),
        Column("updated", Double, nullable=False, index=True),
        Column("head", JSON, nullable=False),
        Column("entries", JSON, nullable=False),
    )
    op.create_index(
        "ix_negotiation_conversations_listed", "negotiation_conversations", ["task", "listed_under", "updated"]
    )
    op.create_table(
        "negotiation_digests",
        Column("digest", String(32), primary_key=True),
        Column("strategy", String),
        Column("updated", Double, nullable=False, index=True),
    )
