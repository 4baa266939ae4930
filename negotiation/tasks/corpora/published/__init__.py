"""Readers for published corpora, each in its own layout."""
