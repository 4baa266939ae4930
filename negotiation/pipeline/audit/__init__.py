"""`negotiate audit`: the judge against true outcomes, known cases and people's ratings, and blind A/B tests."""

from negotiation.pipeline.audit.command import audit, audit_calls

__all__ = ["audit", "audit_calls"]
