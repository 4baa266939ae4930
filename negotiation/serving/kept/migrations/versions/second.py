"""The cases that have a deal; and everyone who showed danger is listed until an operator has dealt with it."""

from alembic import op
from sqlalchemy import JSON, Column, String, column, select, table

from negotiation.core.seeds import digest

revision, down_revision = "2", "1"


def upgrade() -> None:
    closed_cases = op.create_table(
        "negotiation_closed_cases",
        Column("digest", String(32), primary_key=True),
        Column("conversation", String(32), nullable=False, index=True),
    )
    kept = table("negotiation_conversations", *map(column, ("id", "listed_under", "updated")), column("head", JSON))
    closed: dict[str, str] = {}
    for name, head in op.get_bind().execute(select(kept.c.id, kept.c.head).order_by(kept.c.updated)).all():
        about, standing = head["about"], head["standing"]
        if standing["flag"] == "crisis":
            op.execute(kept.update().where(kept.c.id == name).values(listed_under="flagged"))
        if standing["status"] == "agreed" and about["source"] == "case":
            closed.setdefault(digest(about["task"], about["role"], about["scenario"]["id"]), name)
    op.bulk_insert(closed_cases, [{"digest": case, "conversation": name} for case, name in closed.items()])
