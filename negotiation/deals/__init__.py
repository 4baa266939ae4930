"""Deals that rest on acts, and not on a reading of prose."""
