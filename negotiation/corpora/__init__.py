"""Readers for corpora of human dialogues, and for scenario files."""

from negotiation.corpora.layouts import read_corpus
from negotiation.corpora.records import Corpus, Record, TrueOutcome, describe

__all__ = ["Corpus", "Record", "TrueOutcome", "describe", "read_corpus"]
