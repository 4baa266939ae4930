"""A kind of outcome: the other side comes to a meeting, and the sooner the better."""

from dataclasses import replace
from typing import ClassVar

from negotiation.core.episode import Metric
from negotiation.language.answers import Option
from negotiation.tasks.outcomes import Outcome


class Meeting(Outcome):
    days: tuple[str, ...]

    questions: ClassVar = {"meeting": "Have they agreed to meet?", "day": "On which day?"}
    score_names = ("wait",)
    metrics = (Metric("wait", "Days to wait", "lower", lambda episode: episode.scores.get("wait"), headline=True),)

    async def verdict(self, judge, dialogue, seed):
        deal = await judge.agreement(judge.prompt("meeting"), seed)
        if deal is None or deal.status != "success":
            return deal
        day = await judge.choose(judge.prompt("day"), [Option.named(day, day) for day in self.days], seed)
        return day and replace(deal, score=1 - day.likeliest / len(self.days))

    def worth(self, scenario, role, verdict):
        return verdict.score

    def scores(self, scenario, role, deal):
        return {"wait": len(self.days) * (1 - (deal.score if deal else 0))}
