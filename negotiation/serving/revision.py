"""Starts a kept conversation from the server's task and cases, and holds it to those that the server has today.

A limit that has changed holds at once. A conversation that no longer fits goes to the operator.
"""

import re
from contextlib import suppress
from dataclasses import replace

from negotiation.core.dialogue import Dialogue, Scenario, Terms
from negotiation.core.errors import UserError
from negotiation.core.recent import Recent
from negotiation.game.issues import BadTerms, valid_terms
from negotiation.language.sentences import written_figure
from negotiation.serving.kept.record import About, Conversation, IssueForm
from negotiation.serving.kept.steps import entry_of, withdrawn
from negotiation.serving.scene import Chosen, Scene
from negotiation.serving.service import Service
from negotiation.tasks import Task

_GONE = "Its case is no longer among those that can be served."
_ANOTHER_DEAL = "The public facts of its case have changed."
_OTHER_ISSUES = "The task's issues have changed."
_NO_AGENT = "Its agent is no longer served."


class Revision:
    """Compares kept conversations with the server's task and cases."""

    def __init__(self, service: Service) -> None:
        self.service, self._scene, self._task = service, service.scene, service.scene.task
        # `_valid` has the conversations whose terms are known to be valid under today's issues.
        self._known, self._valid = Recent[tuple[About | None, str]](), Recent[bool]()
        self._known.most = self._valid.most = 4096

    def of(self, conversation: Conversation) -> Conversation:
        """The conversation as it stands today. Where nothing is amiss, that is an equal one."""
        before, is_the_agents = conversation.about, conversation.taken_over is None
        # A server for the other side of the task may share the database.
        if not conversation.is_live or self._task.seated(before.scenario).agent != before.role:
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
            # No offer stays on the table, and the operator negotiates today's issues.
            void = replace(revised, entries=tuple(replace(each, aside=True) for each in revised.entries))
            return withdrawn(void, "operator", self.service.notices(about.scenario).say("void"))
        terms = (table := conversation.table).terms or table.sides[about.role].offer
        # The operator made that offer under a limit which the file no longer gives.
        has_lost_its_row = trouble not in ("", conversation.trouble) and revised.standing.status == "open"
        if terms and (has_lost_its_row or self._is_newly_beyond(terms, revised, before)):
            revoked = self.service.notices(about.scenario).say("revoked", self._task.deal.phrase(terms, about.scenario))
            text = f"{revoked} {self._task.deal.sentences_of(about.scenario).talk}"
            return withdrawn(revised, "agent" if is_the_agents else "operator", text)
        return revised

    def _today(self, about: About) -> tuple[About | None, str]:
        """Today's facts or else, with the reason, its own. None if today's task cannot play either."""
        key = (about.source, about.scenario.id, about.scenario.listing, *about.scenario.facts.items())
        if key not in self._known:
            scenario, trouble = self._scenario(about)
            self._known[key] = _about(Chosen(scenario, about.source), self._scene) if scenario else None, trouble
        return self._known[key]

    def _scenario(self, about: About) -> tuple[Scenario | None, str]:
        scene = self._scene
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
            return self._scene.checked(scenario)
        return None

    def _is_the_same_deal(self, then: Scenario, today: Scenario) -> bool:
        """Whether the public facts are the same, but for descriptions. An id may have passed to another row."""
        return all(
            then.facts.get(name, today.facts.get(name)) == today.facts.get(name)
            for name, fact in self._task.spec.facts.items()
            if not fact.private_to and not (fact.optional and fact.type == "text")
        )

    def _has_the_same_issues(self, conversation: Conversation, about: About) -> bool:
        then, today = (
            [(each.name, each.currency, each.step, [value for value, _ in each.options]) for each in version.issues]
            for version in (conversation.about, about)
        )
        if then != today or not today or conversation.id in self._valid:
            return then == today
        issues = self._task.deal.position(about.scenario, about.role).issues
        try:
            for each in conversation.entries:
                if each.act and each.act.terms and not each.aside:
                    valid_terms(issues, each.act.terms)
        except BadTerms:
            return False
        self._valid[conversation.id] = True
        return True

    def _is_newly_beyond(self, terms: Terms, conversation: Conversation, before: About) -> bool:
        about, deal = conversation.about, self._task.deal
        if deal.position(about.scenario, about.role).allows(terms):
            return False
        # An operator who went beyond the limit as it was has meant those terms.
        earlier = None if conversation.taken_over is None else self._still_playable(before.scenario)
        return earlier is None or deal.position(earlier, about.role).allows(terms)


def started(name: str, model: str, chosen: Chosen, service: Service) -> Conversation:
    """A conversation with only the task's opening, whose first line of the agent's says that it is an AI."""
    notices, about = service.notices(chosen.scenario), _about(chosen, service.scene, model, service.settings.approval)
    lines, entries = service.scene.opening(chosen.scenario), []
    first = next((each for each in lines if each.speaker == about.role), None)
    for line in lines:
        text = _with_sums_formatted(line.text, notices.task, about)
        shown = notices.introduced(text, about.approval) if line is first else text
        entries.append(entry_of("opening", line, notices, shown))
    return Conversation(name, about, entries=tuple(entries))


def _about(chosen: Chosen, scene: Scene, model: str = "", approval: bool = False) -> About:
    task, scenario = scene.task.seated(chosen.scenario), chosen.scenario
    issues, visible = _issues(task, scenario), task.view(Dialogue(scenario), task.agent).scenario.facts
    unshown = (scene.own_words, task.spec.agent_fact, task.spec.opener_fact, task.has_a_deal and task.deal.language)
    language = task.deal.language_of(scenario) if task.has_a_deal else "en"
    currency = next((each.currency for each in issues if each.currency), None)
    numbers = [name for name, fact in task.spec.facts.items() if fact.type == "number"]
    facts = {
        name: each if isinstance(each, str) else written_figure(each, language, None if name in numbers else currency)
        for name, each in visible.items()
        if name not in unshown
    }
    drawn = task.completed(scenario, seed=0).facts
    return About(
        task=task.spec.name,
        model=model,
        role=task.agent,
        other_role=task.counterpart,
        source=chosen.source,
        scenario=scenario,
        setting=scene.setting(scenario),
        shown={name: each for name, each in facts.items() if not task.spec.owners[name]},
        private={name: each for name, each in facts.items() if task.spec.owners[name]},
        issues=issues,
        approval=approval,
        own_words=scene.own_words,
        guessed={
            name: drawn[name]
            for name, fact in task.spec.facts.items()
            if not fact.optional and name not in scenario.facts and name in drawn
        },
    )


def _with_sums_formatted(text: str, task: Task, about: About) -> str:
    """Writes a text's sums as the page shows them. A task's own `money` is for prompts, and may not group digits."""
    if callable(money := task.outcome.functions(about.scenario).get("money")):
        for name in (name for name in about.shown if task.spec.facts[name].type == "amount"):
            parts = re.split(rf"{re.escape(money(about.scenario.facts[name]))}(?![.,]?\d)", text)
            text = about.shown[name].join(parts)
    return text


def _issues(task: Task, scenario: Scenario) -> tuple[IssueForm, ...]:
    if not task.has_a_deal:
        return ()
    deal, language = task.deal, task.deal.language_of(scenario)
    return tuple(
        IssueForm(
            issue.name,
            deal.label_of(issue.name, language),
            deal.priced_issues.get(issue.name),
            issue.step,
            tuple((each, deal.piece(issue.name, each, scenario)) for each in issue.options),
        )
        for issue in deal.position(scenario, task.agent).issues
    )
