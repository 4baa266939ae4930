"""A metric: how many questions the agent asked."""

from negotiation.core.episode import Metric

QUESTIONS = Metric(
    "questions", "Questions asked", "lower", lambda episode: sum("?" in turn.text for turn in episode.turns)
)
