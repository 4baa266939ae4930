"""The tables as the latest migration leaves them. Their names leave room for others in a shared database."""

from sqlalchemy import JSON, Column, Double, Index, Integer, MetaData, String, Table

METADATA = MetaData()
VERSION_TABLE = "negotiation_version"

# A conversation is one row, so that it is read and changed whole. In JSON, PostgreSQL takes any character.
CONVERSATIONS = Table(
    "negotiation_conversations",
    METADATA,
    Column("id", String(32), primary_key=True),
    Column("task", String, nullable=False),
    Column("listed_under", String, nullable=False),
    Column("version", Integer, nullable=False),
    Column("updated", Double, nullable=False, index=True),
    Column("head", JSON, nullable=False),
    Column("entries", JSON, nullable=False),
    Index("ix_negotiation_conversations_listed", "task", "listed_under", "updated"),
)

# The cases that have a deal. A row outlives `serve.keep_days`, or the case would be sold again.
CLOSED_CASES = Table(
    "negotiation_closed_cases",
    METADATA,
    Column("digest", String(32), primary_key=True),
    Column("conversation", String(32), nullable=False, index=True),
)

DIGESTS = Table(
    "negotiation_digests",
    METADATA,
    Column("digest", String(32), primary_key=True),
    Column("strategy", String),
    Column("updated", Double, nullable=False, index=True),
)
