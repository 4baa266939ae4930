"""Alembic's script directory. A released revision never changes."""
