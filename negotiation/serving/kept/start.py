"""A conversation before anyone has spoken."""

import re
from collections.abc import Mapping

from negotiation.core.dialogue import Dialogue, Fact, Message, Scenario
from negotiation.language.sentences import written_figure
from negotiation.serving.conduct.notices import Notices
from negotiation.serving.kept.record import About, Author, Conversation, Entry, IssueForm
from negotiation.serving.scene import Chosen, Scene
from negotiation.tasks import Task


def started(name: str, model: str, chosen: Chosen, scene: Scene, notices: Notices, approval: bool) -> Conversation:
    task, about = notices.task, about_of(model, chosen, scene, approval)
    lines = scene.opening(chosen.scenario)
    first = next((each for each in lines if each.speaker == task.agent), None)
    entries = []
    for line in lines:
        text = _with_sums_formatted(line.text, task, about)
        entries.append(
            entry_of("opening", line, notices, notices.introduced(text, approval) if line is first else text)
        )
    return Conversation(name, about, entries=tuple(entries))


def about_of(model: str, chosen: Chosen, scene: Scene, approval: bool) -> About:
    task, scenario = scene.task.seated(chosen.scenario), chosen.scenario
    issues, visible = _issues(task, scenario), task.view(Dialogue(scenario), task.agent).scenario.facts
    unshown = (scene.own_words, task.spec.agent_fact, task.spec.opener_fact, task.has_a_deal and task.deal.language)
    facts = _written(task, scenario, {name: each for name, each in visible.items() if name not in unshown}, issues)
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
    """A task's own `money` is for prompts, and may not group digits."""
    if callable(money := task.outcome.functions(about.scenario).get("money")):
        for name in (name for name in about.shown if task.spec.facts[name].type == "amount"):
            parts = re.split(rf"{re.escape(money(about.scenario.facts[name]))}(?![.,]?\d)", text)
            text = about.shown[name].join(parts)
    return text


def entry_of(author: Author, message: Message, notices: Notices, shown: str | None = None) -> Entry:
    """`shown` is its text with code's notices."""
    act = message.act
    written = notices.task.deal.phrase(act.terms, notices.scenario) if act and act.terms else ""
    return Entry(author, message.speaker, shown or message.text, message.text, act, written, message.strategy)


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


def _written(
    task: Task, scenario: Scenario, facts: Mapping[str, Fact], issues: tuple[IssueForm, ...]
) -> dict[str, str]:
    language = task.deal.language_of(scenario) if task.has_a_deal else "en"
    currency = next((each.currency for each in issues if each.currency), None)
    numbers = [name for name, fact in task.spec.facts.items() if fact.type == "number"]
    return {
        name: each if isinstance(each, str) else written_figure(each, language, None if name in numbers else currency)
        for name, each in facts.items()
    }
