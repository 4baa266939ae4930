"""Supervised tuning of a chat model: the warm-up that comes before mining, and the `joint` baseline."""
