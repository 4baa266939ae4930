"""Sums, offers, answers and utterances in prose, read by rule."""
