"""What the readers of files are told of a task."""

from collections.abc import Iterator

from negotiation.config import DataSettings
from negotiation.tasks import Task
from negotiation.tasks.corpora import Vocabulary
from negotiation.tasks.outcomes.terms import TermsOutcome


def vocabulary_of(task: Task, data: DataSettings) -> Vocabulary:
    spec, outcome = task.spec, task.outcome
    priced = task.deal.priced_issues if task.has_a_deal else {}
    if isinstance(outcome, TermsOutcome):
        ends = list(_ends(outcome))
        limits = [fact for fact, _, is_limit in ends if is_limit]
        currencies = {fact: priced[issue] for fact, issue, _ in ends if issue in priced}
        steps = [step for each in outcome.issues.values() for step in (each.step, *each.options)]
        thousandths = any(isinstance(step, float) and round(step, 2) != step for step in steps)
    else:
        limits = [fact for fact in (*outcome.names.amounts, *outcome.names.drawn) if spec.facts[fact].optional]
        currencies = {fact: currency for fact in outcome.names.amounts for currency in priced.values()}
        thousandths = False
    figures = {name: fact for name, fact in spec.facts.items() if fact.type != "text" and name not in limits}
    needed = [name for name, fact in figures.items() if not fact.optional and fact.private_to != task.counterpart]
    return Vocabulary(
        data,
        {name: fact.type for name, fact in spec.facts.items()},
        (task.agent, task.counterpart),
        task.strategies,
        limits={fact: role for fact in limits if (role := spec.facts[fact].private_to)},
        needed=frozenset(needed),
        agent_fact=spec.agent_fact,
        currencies=currencies,
        # A built-in task has no file in which its user could name a currency.
        currency_fact=outcome.names.anchor if task.is_built_in else None,
        thousandths=thousandths,
    )


def _ends(outcome: TermsOutcome) -> Iterator[tuple[str, str, bool]]:
    """Each fact that is a best or a limit, with its issue, and whether it is a limit."""
    for own in outcome.interests.values():
        for issue, interest in own.by_issue.items():
            for figure, is_limit in ((interest.best, False), (interest.limit, True)):
                if isinstance(figure, str):
                    yield figure, issue, is_limit
