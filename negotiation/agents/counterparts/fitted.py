"""A persuadee whose answers have the odds that people's had in PersuasionForGood."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from negotiation.agents.counterparts.population import Population
from negotiation.config.documents import read_yaml
from negotiation.core.dialogue import LEAVE, Act, Dialogue, Message, Scenario
from negotiation.core.protocols import Agent, Models, Move
from negotiation.core.seeds import digest, random_for
from negotiation.core.spec import Fingerprint
from negotiation.game.personas import Persona
from negotiation.tasks import Task

WEIGHTS = Path(__file__).with_name("persuadee.yaml")
# Each kind of answer, with its words and the corpus's labels. A turn is of the first kind that it has a label of.
ANSWERS = {
    "agrees": ("Yes, I will give.", ("agree-donation", "provide-donation-amount", "confirm-donation")),
    "refuses": ("No, I will not give.", ("disagree-donation",)),
    "doubts": ("I have my doubts about giving.", ("negative-reaction-to-donation",)),
    "asks how": ("How would I give?", ("ask-donation-procedure",)),
    "approves": ("That sounds like a good cause.", ("positive-reaction-to-donation",)),
    "inquires": (
        "What more can you tell me?",
        ("ask-org-info", "task-related-inquiry", "ask-persuader-donation-intention"),
    ),
    "chats": ("I see.", ()),
}
_ACTS = {"agrees": Act("accept"), "refuses": LEAVE}
_LAST_TURN = 10
_ASKS = re.compile(
    r"\b(?:would|will|could|can|do|are) you\b[^.!?]*\b(?:donat|giv|contribut|spare|pledg)|\bhow much\b[^.!?]*\byou\b",
    re.I,
)


def kind_of(turn: Sequence[Message]) -> str:
    labels, texts = {each.strategy for each in turn}, {each.text for each in turn}
    return next((kind for kind, (line, own) in ANSWERS.items() if line in texts or labels & {*own}), "chats")


def features_of(turn: int, last: str | None, strategy: str | None) -> dict[str, float]:
    """The regression's inputs. `last` is the kind of the persuadee's own answer before."""
    progress = min(turn, _LAST_TURN) / _LAST_TURN
    return {"always": 1, "progress": progress, "progress squared": progress**2, f"after {last}": 1, f"to {strategy}": 1}


@cache
def _weights() -> dict[str, dict[str, float]]:
    return read_yaml(WEIGHTS)


def odds_of(features: Mapping[str, float]) -> dict[str, float]:
    scores = {
        kind: math.exp(sum(own.get(name, 0) * each for name, each in features.items()))
        for kind, own in _weights().items()
    }
    return {kind: scores[kind] / sum(scores.values()) for kind in ANSWERS}


@dataclass(frozen=True)
class Persuadee:
    """A counterpart that answers each strategy with people's odds. Where a message has no strategy, a rule says
    whether it asks for the gift."""

    task: Task

    # Alone among counterparts, it is shown the agent's strategy, since it reads no words.
    reads_tags = True

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        task, heard = self.task, dialogue.messages[-1]
        strategy = heard.strategy or ("ask" if _ASKS.search(heard.text) else None)
        own = dialogue.said_by(task.counterpart)[-1:]
        odds = odds_of(features_of(task.turns(dialogue), kind_of(own) if own else None, strategy))
        (kind,) = random_for(seed, "answer").choices(list(odds), list(odds.values()))
        return Move(ANSWERS[kind][0], act=_ACTS.get(kind))


@dataclass(frozen=True)
class Fitted(Population):
    """The population of `counterpart=fitted`."""

    sends_acts = True

    @property
    def reads_words(self) -> bool:
        return False

    @classmethod
    def misfit(cls, task: Task) -> str | None:
        is_known = "ask" in task.strategies and all(f"to {each}" in _weights()["agrees"] for each in task.strategies)
        return None if is_known and not task.has_a_deal else "knows only the strategies of task=donation"

    def also_rests_on(self) -> Fingerprint:
        return {"the version of the fitted persuadee": digest(_weights())}

    def member(self, task: Task, scenario: Scenario, persona: Persona, seed: int, models: Models) -> Agent:
        return Persuadee(task)

    def described(self, persona: Persona, seed: int) -> tuple[str, str]:
        return "fitted", "It answers with the odds that people had."
