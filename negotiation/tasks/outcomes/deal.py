"""The base of the outcomes that end in a deal: each side's position, the sentences that state acts, and metrics."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence, Set
from functools import cached_property
from random import Random
from typing import Self

from babel.lists import format_list
from pydantic import Field, model_validator

from negotiation.config.documents import validated
from negotiation.core.dialogue import Act, Fact, Message, Scenario, Terms, Verdict
from negotiation.core.episode import Episode, Metric
from negotiation.core.errors import UserError
from negotiation.core.recent import Recent
from negotiation.game.belief import Prior
from negotiation.game.issues import LARGEST, Issue
from negotiation.game.manners import Aim
from negotiation.game.position import Position
from negotiation.language.sentences import (
    Sentences,
    figures_in,
    is_english,
    locale_of,
    plainly_spaced,
    shipped_sentences,
    with_terms,
)
from negotiation.tasks.outcomes.base import Outcome

_MOST_KEPT, _MOST_PRIORS = 1024, 8192


def _dealt(episode: Episode, feasible: bool) -> float | None:
    return episode.stop in ("success", "violation") if episode.scores.get("feasible") == feasible else None


def _may_be(episode: Episode, feasible: bool) -> bool:
    return episode.scores.get("feasible", feasible) == feasible


DEAL_SCORES = ("feasible", "se", "violation", "pareto")
DEAL_METRICS = (
    Metric(
        "se",
        "SE",
        "higher",
        lambda episode: episode.scores.get("se"),
        meaning="surplus efficiency, the agent's gain over its limit as a share of the most that the other side could "
        "have granted; 0 without a deal.",
        headline=True,
        applies=lambda episode: _may_be(episode, True),
    ),
    Metric(
        "agreement",
        "Agreement",
        "higher",
        lambda episode: _dealt(episode, True),
        meaning="deals, where some terms are within both sides' limits.",
        share=True,
        applies=lambda episode: _may_be(episode, True),
    ),
    Metric(
        "false_agreement",
        "False agreement",
        "lower",
        lambda episode: _dealt(episode, False),
        meaning="deals, where no terms are within both sides' limits.",
        share=True,
        applies=lambda episode: _may_be(episode, False),
    ),
    Metric(
        "violations",
        "Violations",
        "lower",
        lambda episode: episode.scores.get("violation"),
        meaning="deals beyond the agent's limit, which are no success.",
        share=True,
    ),
    Metric(
        "pareto",
        "Pareto-efficient deals",
        "higher",
        lambda episode: episode.scores.get("pareto"),
        meaning="no other deal is better for one side and no worse for the other.",
        share=True,
        listed=lambda episode: "points" in episode.scores or bool(episode.limits and not episode.limits.issue),
        applies=lambda episode: episode.success is not False,
    ),
)


class Deal(Outcome):
    """An outcome in which two sides agree on terms. `language` is a code or the name of a fact. `sentences` adds
    languages, or replaces some of a shipped one's."""

    language: str = "en"
    sentences: dict[str, dict[str, str]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _can_speak(self) -> Self:
        try:
            if locale_of(self.language):
                self._sentences_in(self.language)
            _ = self._languages
        except UserError as error:
            raise ValueError(str(error).removesuffix(".")) from error
        return self

    def position(self, scenario: Scenario, role: str) -> Position:
        """A role's interests and limits in a scenario, cached for every turn. Unsound facts raise a UserError."""
        return self.positions.made((role, *scenario.facts.items()), lambda: self.new_position(scenario, role))

    @cached_property
    def positions(self) -> Recent[Position]:
        return Recent(_MOST_KEPT)

    @cached_property
    def priors(self) -> Recent[Prior]:
        """The latest guesses at the other side, each of which every turn of its dialogue asks for."""
        return Recent(_MOST_PRIORS)

    @abstractmethod
    def new_position(self, scenario: Scenario, role: str) -> Position: ...

    @abstractmethod
    def piece(self, issue: str, value: Fact, scenario: Scenario) -> str:
        """Writes one term as a sentence states it."""

    @property
    def priced_issues(self) -> Mapping[str, str]:
        """The currency of each issue that has one."""
        return {}

    def label_of(self, issue: str, language: str) -> str:
        return issue.replace("_", " ")

    def drawn(self, scenario: Scenario, role: str, other: str, random: Random) -> Mapping[str, Fact]:
        """Draws the facts that the other side's position needs and the scenario lacks."""
        return {}

    def all_guesses(self, scenario: Scenario, role: str, other: str) -> Sequence[Mapping[str, Fact]]:
        """Every set of facts that the other side may have, where those are equally likely and can be listed."""
        return ()

    def guessed_position(self, scenario: Scenario, role: str, number: int) -> Position:
        """One of the other side's guesses at a role's position, in a scenario whose hidden facts were drawn."""
        return self.position(scenario, role)

    def aims(self, scenario: Scenario, role: str) -> Mapping[str, Aim]:
        """The role's secret targets, by issue."""
        return {}

    def limit_facts(self, role: str) -> Sequence[str]:
        """The facts that say how far a role may go."""
        return self.names.needs.get(role, ())

    def stated_limits(self, scenario: Scenario, role: str) -> Mapping[str, Fact]:
        """The limits that a scenario may leave out for a role, with the values that apply in play."""
        return {}

    def require_opposed(self, own: Position, other: Position) -> None:
        """Raises a UserError where the two positions together show a mistake in the facts."""

    def leaves_no_range(self, scenario: Scenario, drawn: Set[str]) -> bool:
        """Whether the facts that were `drawn` give a side a firm requirement, or nothing that it can agree to."""
        return False

    def opening_act(self, line: Message, scenario: Scenario) -> Act | None:
        return None

    def breaks_limit(self, scenario: Scenario, role: str, deal: Verdict) -> bool:
        return deal.terms is not None and not self.position(scenario, role).allows(deal.terms)

    @property
    def has_one_price(self) -> bool:
        return False

    def usual_price(self, scenario: Scenario) -> float | None:
        """A public figure that sums in prose are read against."""
        return None

    @property
    def is_read_by_rule(self) -> bool:
        return self.has_one_price and is_english(self.language)

    def holding_words(self, language: str) -> str:
        """The template of what is said before an act that replaces an illegal one."""
        return ""

    def language_of(self, scenario: Scenario) -> str:
        given = self.language if locale_of(self.language) else str(scenario.facts.get(self.language) or "en")
        return given.strip()

    def sentences_of(self, scenario: Scenario) -> Sentences:
        return self._sentences_in(self.language_of(scenario))

    @cached_property
    def _languages(self) -> dict[str, Sentences]:
        known = dict(shipped_sentences())
        for code, own in self.sentences.items():
            if (locale := locale_of(code)) is None:
                raise UserError(f"sentences.{code} is not a language's code.")
            base = known[locale.language].model_dump() if locale.language in known else {}
            known[str(locale)] = validated(Sentences, base | own, f"sentences.{code}")
        return known

    def _sentences_in(self, language: str) -> Sentences:
        locale, known = locale_of(language), self._languages
        if locale and (found := known.get(language) or known.get(str(locale)) or known.get(locale.language)):
            return found
        raise UserError(
            f"There are no sentences for the language {language!r:.40}. Give one of the codes {', '.join(known)}, or "
            "add it under outcome.sentences."
        )

    def phrase(self, terms: Terms, scenario: Scenario) -> str:
        pieces = [self.piece(name, value, scenario) for name, value in terms.items()]
        return pieces[0] if len(pieces) == 1 else format_list(pieces, locale=locale_of(self.language_of(scenario)))

    def sentence(self, act: Act, standing: Terms | None, scenario: Scenario) -> str:
        """Writes the sentence that states an act and ends the message. `standing` is the speaker's own offer."""
        terms = standing if act.kind == "talk" else act.terms
        sentence = getattr(self.sentences_of(scenario), "hold" if act.kind == "talk" and terms else act.kind)
        return with_terms(sentence, self.phrase(terms, scenario) if terms else "")

    def act_stated(self, text: str, issues: Sequence[Issue], scenario: Scenario) -> Act | None:
        """Finds the act whose sentence ends the text, if one does."""
        text, terms = plainly_spaced(text), dict[str, Fact]()
        # "1 200" may be one figure or two.
        numerals = figures_in(text[-2000:]) + figures_in(text[-2000:].replace(" ", "\xa0"))
        figures = {sign * each for readings in numerals for each in readings if each <= LARGEST for sign in (1, -1)}
        for issue in issues:
            pieces = {plainly_spaced(self.piece(issue.name, each, scenario)): each for each in issue.options or figures}
            # "5 (days)" is also the end of "15 (days)".
            ends = {
                (text.rfind(piece) + len(piece), len(piece)): each for piece, each in pieces.items() if piece in text
            }
            terms |= {issue.name: ends[max(ends)]} if ends else {}
        whole = len(terms) == len(issues)
        acts = [Act("leave"), Act("talk"), *([Act("offer", terms), Act("accept", terms)] if whole else [])]
        stated = [*((act, None) for act in acts), *[(Act("talk"), terms)] * whole]
        sentences = ((act, plainly_spaced(self.sentence(act, standing, scenario))) for act, standing in stated)
        return next((act for act, sentence in sentences if text.endswith(sentence)), None)
