"""Deciders, which pick the act, and their prompts. A decider may know private facts, so nothing it writes goes out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from negotiation.agents.acts.json_acts import ask_for_act, described
from negotiation.agents.acts.seat import strategies_for
from negotiation.core.dialogue import Act, Dialogue
from negotiation.core.protocols import ChatMessage, Model, Request
from negotiation.core.seeds import derive_seed
from negotiation.game.observation import Figures, in_points
from negotiation.game.seats import SHARES, Rule, Seats, View
from negotiation.language.answers import LETTERS, Option, read_answer
from negotiation.tasks.task import Task
from negotiation.tasks.templates import transcript, with_request

DECIDING_PROMPTS = ("decide", "figures", "move", "options", "argue")
_KINDS = ("offer", "accept", "leave", "talk")


@dataclass(frozen=True)
class Decision:
    """What a decider has chosen.

    `act` is unchecked, and None where no answer could be read. `words` are the decider's own for this act, where
    no model that knows a private fact wrote them; a `cue` is a fixed phrase of the task's.
    """

    act: Act | None
    strategy: str | None = None
    choice: str | None = None
    words: str = ""
    cue: str = ""
    plan: tuple[str, ...] = ()
    thoughts: str = ""


class Decider(Protocol):
    """A policy under binding acts: it picks the act, and leaves the words to a voice."""

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision: ...


@dataclass(frozen=True)
class ByRule:
    """A decider that follows a coded rule."""

    rule: Rule

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        return Decision(self.rule(view.seats).act)


def moves_prompt(task: Task, view: View | Seats) -> list[ChatMessage]:
    """The one prompt of pairs, training and acting on moves. It holds the figures, and no words of the dialogue."""
    return [ChatMessage(role="user", content=task.prompt("moves", figures=in_words(view.figures)))]


@dataclass(frozen=True)
class Prompted:
    """A model with the brief, the transcript and the figures before it. `note` is advice for this turn."""

    task: Task
    model: Model
    temperature: float
    persona: str = field(default="", kw_only=True)
    note: str = field(default="", kw_only=True)

    def briefed(self, dialogue: Dialogue, view: View) -> list[ChatMessage]:
        task = self.task
        values = {**task.briefing(dialogue.scenario, task.agent), "persona": self.persona}
        chat = [
            ChatMessage(role="user", content=task.prompt("decide", transcript=transcript(dialogue.messages), **values))
        ]
        for part in filter(None, (task.prompt("figures", **shown_in_points(view.figures)), self.note)):
            chat = with_request(chat, part)
        return chat

    def strategy_prompt(self, dialogue: Dialogue, view: View, act: Act) -> list[ChatMessage]:
        task, meanings = self.task, self.task.meanings(dialogue.scenario)
        sentence = task.deal.sentence(act, view.own.offer, dialogue.scenario)
        chat = with_request(self.briefed(dialogue, view), task.prompt("argue", sentence=sentence))
        return self._with_options(chat, [meanings[name] for name in strategies_for(task, act, view)])

    async def strategy(self, dialogue: Dialogue, view: View, act: Act, seed: int) -> str | None:
        if len(fitting := strategies_for(self.task, act, view)) < 2:
            return next(iter(fitting), None)
        return await self._pick(self.strategy_prompt(dialogue, view, act), fitting, derive_seed(seed, "strategy"))

    def _with_options(self, chat: list[ChatMessage], options: Sequence[str]) -> list[ChatMessage]:
        return with_request(chat, self.task.prompt("options", options=list(zip(LETTERS, options, strict=False))))

    async def _pick(self, chat: list[ChatMessage], names: Sequence[str], seed: int) -> str | None:
        abilities = self.model.abilities
        letters = list(LETTERS[: len(names)]) if abilities.steerable else []
        response = await self.model.complete(
            Request(chat, seed, abilities.answer_tokens, self.temperature, choices=letters)
        )
        index = read_answer(response.answers[0], [Option.named(name, name) for name in names])
        return None if index is None else names[index]


@dataclass(frozen=True)
class Choosing(Prompted):
    """A model that picks a letter of the menu and, if it `argues`, a strategy. A policy sees the `figures_only`."""

    argues: bool = False
    figures_only: bool = False

    def prompt(self, dialogue: Dialogue, view: View) -> list[ChatMessage]:
        if self.figures_only:
            chat = moves_prompt(self.task, view)
            return with_request(chat, self.note) if self.note else chat
        options = []
        for move, act in view.menu().items():
            terms = self.task.deal.phrase(act.terms, dialogue.scenario) if act.terms else ""
            options.append(self.task.prompt("move", move=move, terms=terms, percent=round(100 * SHARES.get(move, 0))))
        return self._with_options(self.briefed(dialogue, view), options)

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        menu = view.menu()
        if (move := await self._pick(self.prompt(dialogue, view), list(menu), seed)) is None:
            return Decision(None)
        return Decision(
            menu[move], await self.strategy(dialogue, view, menu[move], seed) if self.argues else None, move
        )

    async def prior(self, dialogue: Dialogue, view: View, seed: int, votes: int) -> Mapping[str, float] | None:
        """The prior over the legal moves: by log-probabilities, or else by votes with add-one smoothing."""
        moves, chat, abilities = list(view.menu()), self.prompt(dialogue, view), self.model.abilities
        if abilities.estimator == "logprobs":
            tokens = (await self.model.complete(Request(chat, seed, 1, 1.0, logprobs=True))).first_token
            masses = [sum(math.exp(each) for token, each in tokens.items() if token.strip() == own) for own in LETTERS]
            # The letters beyond a server's likeliest tokens are unlikely, and not impossible.
            weights = [mass + 0.01 * sum(masses) for mass in masses[: len(moves)]]
        else:
            response = await self.model.complete(Request(chat, seed, abilities.answer_tokens, 1.0, n=votes))
            read = [read_answer(text, [Option.named(move, move) for move in moves]) for text in response.answers]
            weights = [read.count(index) + any(each is not None for each in read) for index in range(len(moves))]
        total = sum(weights)
        return {move: weight / total for move, weight in zip(moves, weights, strict=True)} if total else None


@dataclass(frozen=True)
class NamingTerms(Prompted):
    """A model that names terms of its own, as JSON."""

    argues: bool = False

    async def decide(self, dialogue: Dialogue, view: View, seed: int) -> Decision:
        task, issues, scenario = self.task, view.position.issues, dialogue.scenario
        worst = {name: interest.worst for name, interest, _ in view.position.parts}
        ends = {"best": task.deal.phrase(view.position.opening, scenario), "worst": task.deal.phrase(worst, scenario)}
        request = task.prompt("name_terms", issues={issue.name: described(issue) for issue in issues}, **ends)
        chat = with_request(self.briefed(dialogue, view), request)
        if (answer := await ask_for_act(self.model, chat, _KINDS, issues, seed, self.temperature)) is None:
            return Decision(None)
        legal = view.legal(act := Act(*answer))  # type: ignore[arg-type]
        return Decision(act, await self.strategy(dialogue, view, legal, seed) if legal and self.argues else None)


_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def shown_in_points(figures: Figures) -> dict[str, object]:
    """The figures in whole points, for a prompt."""
    shares = {name: getattr(figures, name) for name in ("room", "own", "conceded", "theirs")}
    points = {name: None if share is None else in_points(share) for name, share in shares.items()}
    return figures._asdict() | points | {"moves": [round(100 * each) for each in figures.moves]}


def in_words(figures: Figures) -> str:
    """The figures as words, for a language model that is to learn its moves. From digits it learns a constant move.

    "five three minus one stalled" gives the turns left, its own offer and theirs in tenths of the range, and whether
    they last moved.
    """
    words = [_word(figures.max_turns - figures.turn), _tenths(figures.room if figures.own is None else figures.own)]
    if figures.theirs is not None:
        words.append(_tenths(figures.theirs))
    if figures.moves:
        words.append("moving" if round(100 * figures.moves[0]) > 0 else "stalled")
    return " ".join(words + ["last"] * figures.last_word)


def _tenths(share: float) -> str:
    return _word(round(10 * share)) if share >= 0 else f"minus {_word(max(1, round(-10 * share)))}"


def _word(number: int) -> str:
    return _NUMBERS[number] if number < len(_NUMBERS) else "many"
