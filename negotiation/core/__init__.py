"""Frozen records and protocols, which every part shares."""
