"""What is stored of how an episode went: its scores, its offers, and the limits that they are shown against."""

from dataclasses import replace

from negotiation.core.dialogue import Dialogue, Message, Terms
from negotiation.core.episode import Episode, Limits
from negotiation.game.position import Position
from negotiation.game.room import Room
from negotiation.tasks import Task


def scored(task: Task, episode: Episode) -> Episode:
    scenario, ended = episode.opening.scenario, episode.success is not None
    deal = episode.turns[-1].verdict if episode.stop in ("success", "violation") else None
    scores = dict(task.outcome.scores(scenario, task.agent, deal if episode.success else None)) if ended else {}
    if task.has_a_deal and ended:
        scores["violation"] = float(episode.stop == "violation")
    if not task.binding:
        return replace(episode, scores=scores)
    own, other = (task.deal.position(scenario, role) for role in (task.agent, task.counterpart))
    room, terms, issue = Room(own, other), deal.terms if deal else None, _one_figure(own)
    if ended:
        efficiency = room.efficiency(terms)
        scores |= {"feasible": 0.0} if efficiency is None else {"feasible": 1.0, "se": efficiency}
        scores |= {"pareto": room.is_efficient(terms)} if terms and len(own.parts) > 1 else {}
    opening = {
        "own" if each.speaker == task.agent else "other": _level(own, each.act.terms)
        for each in episode.opening.messages
        if each.act and each.act.kind == "offer"
    }
    if issue:
        limits = Limits(float(own.parts[0][1].worst), float(other.parts[0][1].worst), issue, opening=opening)
    else:
        limits = Limits(0.0, room.most, None, tuple(room.outline()), room.gains(terms) if terms else None, opening)
    return replace(episode, scores=scores, limits=limits, role=task.agent if task.spec.agent_fact else None)


def _one_figure(position: Position) -> str | None:
    """The name of the issue, if there is only one and it is no choice of words."""
    name, interest, _ = position.parts[0]
    return name if len(position.parts) == 1 and not isinstance(interest.worst, str) else None


def _level(position: Position, terms: Terms) -> float:
    issue = _one_figure(position)
    return float(terms[issue]) if issue else position.margin(terms)


class Offers:
    """Each exchange's two offers, on the scale of the episode's limits."""

    def __init__(self, task: Task, opening: Dialogue) -> None:
        self._task = task
        self._position = task.deal.position(opening.scenario, task.agent) if task.binding else None

    def of(self, dialogue: Dialogue, said: list[Message]) -> dict[str, float | None]:
        if self._position is None:
            return self._task.outcome.readings(dialogue) if len(said) > 1 else {}
        levels = (
            _level(self._position, each.act.terms) if each.act and each.act.kind == "offer" else None for each in said
        )
        return dict(zip(("offer", "reply_offer"), levels, strict=False))
