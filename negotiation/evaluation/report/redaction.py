"""Leaving out of a report what should not be passed on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from negotiation.core.dialogue import Fact
from negotiation.core.episode import Episode, Turn
from negotiation.evaluation.stage.stored import Subject

_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]*://([^\s/#'\")]*)[^\s#'\")]*")
_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")
_PATH = re.compile(r"(?<![\w/<.-])(?:~|\.\.?)?(?:/[^\s/'\"(),;:]+){2,}/?|(?<![\w/<.])(?:~|\.\.?)/[^\s/'\"(),;:]+")
# These are paths even where they are relative, or hold spaces.
_FILE_SETTINGS = re.compile(
    r"out|weights|task|data\.(train|valid|test|pairs)|audit\.(ratings|choices)|table\.sheets|protocol\.scenarios"
)
_SECRET_SETTINGS = re.compile(r"serve\..*|.*\.(extra_body|arguments)\..*")
_EXTRA_BODY = re.compile(r" with extra_body=\{.*\}")
_ERRORS_WORDS = re.compile(r"(raised, in episode \d+: \w+).*?( \([^()]*, line \d+\))?$", re.S)


@dataclass(frozen=True)
class Redaction:
    """Removes addresses, paths and private facts from a report.

    With `private`, it removes only passwords. `folders` are the relative paths that name models.
    """

    subject: Subject
    private: bool
    folders: Sequence[str] = ()
    _hosts: dict[str, str] = field(default_factory=dict)

    @property
    def hides_facts(self) -> bool:
        return self.subject.is_the_users and not self.private

    def text(self, text: str) -> str:
        if self.private:
            return _PASSWORD.sub("", text)
        text = _EXTRA_BODY.sub(" with further fields", _ERRORS_WORDS.sub(r"\1\2", text) if self.hides_facts else text)
        text = _ADDRESS.sub(lambda found: self._hosts.setdefault(found[1], f"server-{len(self._hosts) + 1}"), text)
        for host, alias in self._hosts.items():
            text = re.sub(rf"(?<![\w.-]){re.escape(host)}(?![\w-])", alias, text) if re.search(r"[.:]", host) else text
        for folder in self.folders:
            text = text.replace(folder, PurePosixPath(folder).name)
        return _PATH.sub(lambda found: PurePosixPath(found[0]).name, text)

    def data(self, value: Any, name: str = "") -> Any:
        """Redacts plain data, with its keys. `name` is its dotted place."""
        if isinstance(value, Mapping):
            places = {key: f"{name}.{key}".lstrip(".") for key in value}
            shown = [key for key in value if self.private or not _SECRET_SETTINGS.fullmatch(places[key])]
            return {self.name(key): self.data(value[key], places[key]) for key in shown}
        if isinstance(value, list | tuple):
            return [self.data(each, name) for each in value]
        if not isinstance(value, str):
            return value
        is_a_file = not self.private and (_FILE_SETTINGS.fullmatch(name) or value.startswith(("/", "~/")))
        return PurePosixPath(value).name if is_a_file else self.text(value)

    def name(self, agent: Any) -> Any:
        """Redacts a name. Two agents at one server keep two, since each has its model after the address."""
        return self.text(agent) if isinstance(agent, str) else agent

    def facts(self, facts: Mapping[str, Fact]) -> dict[str, Fact]:
        return {name: each for name, each in facts.items() if not self.hides_facts or name in self.subject.public}

    def episode(self, episode: Episode) -> Episode:
        episode = replace(episode, persona=self.text(episode.persona), persona_type=self.text(episode.persona_type))
        if not self.hides_facts:
            return episode
        scenario = replace(episode.opening.scenario, facts=self.facts(episode.opening.scenario.facts))
        return replace(
            episode, opening=replace(episode.opening, scenario=scenario), turns=(*map(_discreet, episode.turns),)
        )


def _discreet(turn: Turn) -> Turn:
    """The turn without what may give the limit away: a move's share of the gap and, in prose, what was not sent."""
    if turn.act:
        return replace(turn, thoughts="", choice=None, plan=())
    return replace(turn, thoughts="", blocked=(), drafts=tuple(each for each in turn.drafts if each.text == turn.text))
