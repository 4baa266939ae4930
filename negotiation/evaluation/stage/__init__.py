"""Evaluation: every agent plays the same scenarios, personas and seeds."""
