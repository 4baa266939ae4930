"""Readers for corpora of human dialogues, and for a user's own scenarios and dialogues."""

from negotiation.tasks.corpora.layouts import read_corpus
from negotiation.tasks.corpora.records import Corpus, Record, TrueOutcome, describe
from negotiation.tasks.corpora.vocabulary import Vocabulary

__all__ = ["Corpus", "Record", "TrueOutcome", "Vocabulary", "describe", "read_corpus"]
