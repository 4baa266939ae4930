"""The settings of an evaluation and its report."""

from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveInt,
)

from negotiation.config.section import PluginName, Section, listed

MOST_TURNS = 200


class EvalSettings(Section):
    """Evaluation."""

    episodes: PositiveInt | None = None
    """Episodes an agent. By default one a scenario."""
    seed: int = 0
    """It fixes the test set: the order of the cases, their opponents and random draws. Runs that share it can be
    compared. A run folder keeps to the one that it was made with."""
    metrics: Annotated[tuple[PluginName, ...], BeforeValidator(listed)] = ()
    """[Your own metrics](research.md#plug-ins)."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for `eval.metrics`."""
    split: Literal["test", "valid"] = "test"
    """`valid` is for choosing settings."""
    max_turns: int | None = Field(None, ge=1, le=MOST_TURNS)
    """The turn cap. By default the task's."""
    threshold: float = Field(0.5, ge=0, lt=1)
    """What the probability of success, or in `support` the score, must exceed."""
    quality: bool = True
    """Rate each of the agent's messages, at a call for each aspect."""
    guard_rewrites: NonNegativeInt = 2
    """Under `acts=text`, rewrites of a message beyond the limit, before it is withheld."""
    chains: PositiveInt = 8
    """How many sequences of episodes a coached agent plays side by side. Its coach learns within each sequence."""
    show: str | None = None
    """An agent among `agents`, whose first success is played again with a model's wording and printed after the
    table."""
    corpus_turns: NonNegativeInt = 0
    """Labelled messages of the test corpus that each agent predicts: a seeded sample, not merged."""
    bertscore_model: str | None = None
    """An encoder for BERTScore on those, such as `roberta-large`."""


class ReportSettings(Section):
    """The report."""

    private: bool = False
    """Show servers' addresses, local paths, and the private facts of your own scenarios."""
