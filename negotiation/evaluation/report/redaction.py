"""Leaving out of a report what should not be passed on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, Self

from pydantic import BaseModel

from negotiation.config import DataSettings
from negotiation.core.dialogue import Fact
from negotiation.core.episode import Episode, Turn
from negotiation.language.amounts import written_sum
from negotiation.language.sentences import written_figure
from negotiation.tasks import Task


class Subject(BaseModel):
    """What a report must know of its task. The defaults are for an unknown one.

    If some scenarios are the user's, only the `public` facts may be passed on. `amounts` are the facts, and `issues`
    the issues, that are sums in the `currency`.
    """

    is_the_users: bool = True
    public: list[str] = []
    amounts: list[str] = []
    issues: list[str] = []
    currency: str | None = None
    listings: str = "scenarios"

    @classmethod
    def of(cls, task: Task, data: DataSettings) -> Self:
        currencies = task.deal.priced_issues if task.has_a_deal else {}
        currency = next(iter(currencies.values()), None)
        return cls(
            is_the_users=not task.is_built_in or any((data.train, data.valid, data.test)),
            public=[name for name, owner in task.spec.owners.items() if owner is None],
            amounts=[
                name
                for name in task.spec.owners
                if name not in task.spec.facts or task.spec.facts[name].type == "amount"
            ],
            issues=[issue for issue, own in currencies.items() if own == currency],
            currency=currency,
            listings="listings" if "list_price" in task.spec.facts and task.is_built_in else "scenarios",
        )

    def written(self, value: float, name: str = "price") -> str:
        """Writes the value of a fact or an issue."""
        if self.currency and name in (*self.amounts, *self.issues):
            return written_figure(float(value), "en", self.currency)
        return written_sum(value, grouping=",")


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
