"""Settings of `negotiate audit`."""

from negotiation.config.section import Section


class AuditSettings(Section):
    ratings: str | None = None
