"""Holding a kept conversation to the task and the cases that the server has today, and not to those that it began
with. A limit that has changed holds at once. A conversation that no longer fits goes to the operator."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from negotiation.core.dialogue import Scenario, Terms
from negotiation.core.errors import UserError
from negotiation.game.issues import BadTerms, valid_terms
from negotiation.serving.kept.people import withdrawn
from negotiation.serving.kept.record import About, Conversation
from negotiation.serving.kept.start import about_of
from negotiation.serving.scene import Chosen
from negotiation.serving.service import Service

_GONE = "Its case is no longer among those that can be served."
_ANOTHER_DEAL = "The public facts of its case have changed."
_OTHER_ISSUES = "The task's issues have changed."
_NO_AGENT = "Its agent is no longer served."
_MOST_KEPT = 4096


@dataclass(frozen=True)
class Revision:
    service: Service
    _known: dict[object, tuple[About | None, str]] = field(default_factory=dict)
    _valid: set[str] = field(default_factory=set)
    """The conversations whose terms are known to be valid under today's issues."""

    def of(self, conversation: Conversation) -> Conversation:
        """The conversation as it stands today. Where nothing is amiss, that is an equal one."""
        before, is_the_agents = conversation.about, conversation.taken_over is None
        # A server for the other side of the task may share the database.
        if not conversation.is_live or self.service.scene.task.seated(before.scenario).agent != before.role:
            return conversation
        about, trouble = self._today(before)
        fits = about is not None and self._has_the_same_issues(conversation, about)
        if is_the_agents and not trouble:
            trouble = _OTHER_ISSUES if not fits else "" if before.model in self.service.agents else _NO_AGENT
        if about is None or (trouble and is_the_agents):
            # Nothing else changes, so that it goes on if the operator has only started the wrong command.
            return replace(conversation, trouble=trouble, frozen=True)
        about = replace(about, model=before.model, approval=before.approval)
        revised = replace(conversation, about=about, trouble=trouble, frozen=False)
        if not fits:
            return self._begun_again(revised)
        terms = (table := revised.table).terms or table.sides[about.role].offer
        # The operator made that offer under a limit which the file no longer gives.
        has_lost_its_row = trouble not in ("", conversation.trouble) and revised.standing.status == "open"
        if terms and (has_lost_its_row or self._is_newly_beyond(terms, revised, before)):
            return self._revoked(revised, terms)
        return revised

    def _today(self, about: About) -> tuple[About | None, str]:
        """Today's facts or else, with the reason, its own. None if today's task cannot play either."""
        key = (about.source, about.scenario.id, about.scenario.listing, *about.scenario.facts.items())
        if key not in self._known:
            if len(self._known) >= _MOST_KEPT:
                self._known.clear()
            scenario, trouble = self._scenario(about)
            scene = self.service.scene
            self._known[key] = about_of("", Chosen(scenario, about.source), scene, False) if scenario else None, trouble
        return self._known[key]

    def _scenario(self, about: About) -> tuple[Scenario | None, str]:
        scene = self.service.scene
        chosen = scene.sample if about.source == "sample" else scene.default
        today = chosen.scenario if chosen and chosen.source == about.source else None
        if about.source == "case":
            today = scene.cases.get(about.scenario.id)
        elif about.source == "caller":
            try:
                today = scene.whole({name: each for name, each in about.scenario.facts.items() if each != ""})
            except UserError as error:
                return self._still_playable(about.scenario), str(error)
        if today and self._is_the_same_deal(about.scenario, today):
            return today, ""
        return self._still_playable(about.scenario), _ANOTHER_DEAL if today else _GONE

    def _still_playable(self, scenario: Scenario) -> Scenario | None:
        with suppress(UserError):
            return self.service.scene.checked(scenario)
        return None

    def _is_the_same_deal(self, then: Scenario, today: Scenario) -> bool:
        """An id may have passed to another row, whose limit is for something else. A description may be mended."""
        return all(
            then.facts.get(name, today.facts.get(name)) == today.facts.get(name)
            for name, fact in self.service.scene.task.spec.facts.items()
            if not fact.private_to and not (fact.optional and fact.type == "text")
        )

    def _has_the_same_issues(self, conversation: Conversation, about: About) -> bool:
        then, today = (
            [(each.name, each.currency, each.step, [value for value, _ in each.options]) for each in version.issues]
            for version in (conversation.about, about)
        )
        if then != today or not today or conversation.id in self._valid:
            return then == today
        issues = self.service.scene.task.deal.position(about.scenario, about.role).issues
        try:
            for each in conversation.entries:
                if each.act and each.act.terms and not each.aside:
                    valid_terms(issues, each.act.terms)
        except BadTerms:
            return False
        if len(self._valid) >= _MOST_KEPT:
            self._valid.clear()
        self._valid.add(conversation.id)
        return True

    def _begun_again(self, conversation: Conversation) -> Conversation:
        """With no offer on the table, for the operator to negotiate today's issues."""
        notices = self.service.notices(conversation.about.scenario)
        void = replace(conversation, entries=tuple(replace(each, aside=True) for each in conversation.entries))
        return withdrawn(void, "operator", notices.say("void"))

    def _is_newly_beyond(self, terms: Terms, conversation: Conversation, before: About) -> bool:
        about, deal = conversation.about, self.service.scene.task.deal
        if deal.position(about.scenario, about.role).allows(terms):
            return False
        # An operator who went beyond the limit as it was has meant those terms.
        earlier = None if conversation.taken_over is None else self._still_playable(before.scenario)
        return earlier is None or deal.position(earlier, about.role).allows(terms)

    def _revoked(self, conversation: Conversation, terms: Terms) -> Conversation:
        scenario, deal = conversation.about.scenario, self.service.scene.task.deal
        revoked = self.service.notices(scenario).say("revoked", deal.phrase(terms, scenario))
        text = f"{revoked} {deal.sentences_of(scenario).talk}"
        return withdrawn(conversation, "agent" if conversation.taken_over is None else "operator", text)
