"""Reading bare prose into an act."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from negotiation.agents.acts.json_acts import ask_for_act, described
from negotiation.agents.acts.seat import table_in
from negotiation.config import Settings
from negotiation.core.dialogue import Act, Dialogue, Terms
from negotiation.core.errors import ItemStopped
from negotiation.core.protocols import ChatMessage, Model
from negotiation.core.seeds import derive_seed
from negotiation.game.issues import BadTerms, Issue, valid_terms
from negotiation.game.position import Position
from negotiation.language.amounts import amounts_in
from negotiation.language.offers import read_price
from negotiation.language.sentences import figures_in
from negotiation.tasks import Task

UNCLEAR = Act("talk", read=True)
_KINDS = ("offer", "accept", "leave", "withdraw", "talk")
_STATEMENT = re.compile(r"\w[^.!?。！？]*(?:[.!。！](?!\d)|$)")


def needs_a_model(task: Task, settings: Settings) -> bool:
    return settings.models.reader is not None or not task.deal.is_read_by_rule


@dataclass(frozen=True)
class Reader:
    """A reader of messages that came without an act.

    Its `model` sees the message and the standing offer, and no fact. Without one, rules read an English price.
    """

    task: Task
    model: Model | None = None

    async def read(self, dialogue: Dialogue, speaker: str, text: str) -> Act:
        """The act that the text seems to make. `dialogue` is what the task's agent knows before this message."""
        task, scenario, table = self.task, dialogue.scenario, table_in(self.task, dialogue)
        position = task.deal.position(scenario, task.agent)
        own, standing = table.sides[speaker].offer, table.sides[table.other(speaker)].offer
        act = task.deal.act_stated(text, position.issues, scenario)
        if act is None and self.model:
            act = await self._by_model(text, position.issues, own, standing)
        elif act is None and task.deal.is_read_by_rule:
            act = self._by_rule(dialogue, speaker, text, position, standing or own, standing)
        if act is None or (act.kind == "accept" and act.terms != standing):
            return UNCLEAR
        with suppress(BadTerms):
            return replace(act, terms=act.terms and valid_terms(position.issues, act.terms), read=True)
        return UNCLEAR

    def _by_rule(
        self,
        dialogue: Dialogue,
        speaker: str,
        text: str,
        position: Position,
        latest: Terms | None,
        standing: Terms | None,
    ) -> Act:
        ((name, interest, _),) = position.parts
        usual = self.task.deal.usual_price(dialogue.scenario) or (latest and float(latest[name]))
        direction = interest.direction if speaker == self.task.agent else -interest.direction
        near = usual or max(amounts_in(text), default=1.0)
        return read_price(text, name, near, direction, float(standing[name]) if standing else None)

    async def _by_model(self, text: str, issues: Sequence[Issue], own: Terms | None, standing: Terms | None) -> Act:
        assert self.model
        prompt = self.task.prompt(
            "reading",
            issues={issue.name: described(issue) for issue in issues},
            standing=json.dumps(standing, ensure_ascii=False) if standing else "none",
            message=json.dumps(" ".join(text.split()), ensure_ascii=False),
        )
        chat, answer = [ChatMessage(role="user", content=prompt)], None
        with suppress(ItemStopped):
            answer = await ask_for_act(self.model, chat, _KINDS, issues, derive_seed(text), temperature=0.0)
        kind, named = answer or ("talk", {})
        if kind == "accept":
            return Act("accept", standing) if standing and _could_accept(text, standing) else UNCLEAR
        if kind == "offer" and (said := _said(named, text, issues)):
            # What a message leaves out stays as its speaker had it, or else as the listener has.
            return Act("offer", {**(standing or {}), **(own or {}), **said})
        return Act("leave") if kind == "leave" else Act("talk", withdraws=kind == "withdraw")


async def with_acts(dialogue: Dialogue, reader: Reader) -> Dialogue:
    """The dialogue with an act read into each message that has none, until the table closes."""
    heard = replace(dialogue, messages=())
    for message in dialogue.messages:
        if message.act is None and table_in(reader.task, heard).status == "open":
            message = replace(message, act=await reader.read(heard, message.speaker, message.text))
        heard = heard.then(message)
    return heard


def _could_accept(text: str, standing: Terms) -> bool:
    """Whatever a model makes of them, a question and a yes that names other figures are not an accept."""
    figures = {abs(each) for each in standing.values() if not isinstance(each, str)}
    return bool(_STATEMENT.search(text)) and all(readings & figures for readings in figures_in(text))


def _said(named: Mapping[str, Any], text: str, issues: Sequence[Issue]) -> dict[str, Any]:
    """The named terms that stand in the message, so that a model cannot make up a figure."""
    figures = {*amounts_in(text), *(each for readings in figures_in(text) for each in readings)}
    known = {issue.name: named[issue.name] for issue in issues if issue.name in named}
    return {name: each for name, each in known.items() if not isinstance(each, int | float) or abs(each) in figures}
