"""The two protocols of a dialogue. They differ in what a move is and in who referees, and so in what can be scored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from negotiation.agents.acts.seat import TableReferee, table_in
from negotiation.core.dialogue import TALK, Act, Dialogue, Message, Scenario, Terms, Verdict
from negotiation.core.episode import Episode, Limits
from negotiation.core.protocols import Agent, Move, Referee
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint
from negotiation.game.frontier import BargainingRange
from negotiation.game.issues import BadTerms, valid_terms
from negotiation.game.position import Position
from negotiation.language.amounts import amounts_in
from negotiation.language.offers import leaves
from negotiation.tasks import Task

# Results rest on how prose is read and refereed: a change to that needs a new version.
TEXT_VERSION = 3


@dataclass(frozen=True)
class Prose:
    """The papers' protocol: a move is a message, and a judge reads the outcome from the dialogue."""

    task: Task

    needs_a_judge = True

    @property
    def fingerprint(self) -> Fingerprint:
        return {"the version of the text protocol": TEXT_VERSION} if self.task.has_a_deal else {}

    @property
    def exact_referee(self) -> Referee:
        """The referee for a dialogue whose outcome stands in its acts."""
        return CounterpartsWord(self.task)

    def sent(self, move: Move) -> Move:
        """The agent's move as it goes out."""
        return replace(move, act=None)

    def answer_of(self, scenario: Scenario, reply: Move) -> Message:
        """The counterpart's move as a message."""
        return Message(self.task.counterpart, reply.text, act=reply.act)

    async def exchange(
        self, dialogue: Dialogue, counterpart: Agent, referee: Referee, seed: int
    ) -> tuple[Dialogue, Verdict | None]:
        """Plays the counterpart's answer to the agent's last message, unless that ended the dialogue, and asks the
        referee how they stand."""
        task = self.task
        if self._walks_away(dialogue):
            return dialogue, Verdict("failure", "exact")
        if self._awaits_an_answer(dialogue):
            heard = dialogue if getattr(counterpart, "reads_tags", False) else task.view(dialogue, task.counterpart)
            reply = await counterpart.act(heard, derive_seed(seed, "counterpart"))
            dialogue = dialogue.then(self.answer_of(dialogue.scenario, reply))
        verdict = await referee.verdict(task.view(dialogue, None), derive_seed(seed, "judge"))
        if verdict and verdict.status == "success" and task.has_a_deal:
            if task.deal.breaks_limit(dialogue.scenario, task.agent, verdict):
                verdict = replace(verdict, status="violation")
        elif verdict and self._walks_away(dialogue):
            verdict = replace(verdict, status="failure")
        return dialogue, verdict

    def _awaits_an_answer(self, dialogue: Dialogue) -> bool:
        return True

    def _walks_away(self, dialogue: Dialogue) -> bool:
        """Whether the last message's words leave a deal, and make no offer."""
        if not self.task.has_a_deal:
            return False
        said, usual = dialogue.messages[-1].text, self.task.deal.usual_price(dialogue.scenario)
        return leaves(said) and not (usual and amounts_in(said, near=usual))

    def readings(self, dialogue: Dialogue, said: Sequence[Message]) -> dict[str, float | None]:
        """The figures of one exchange, such as its two offers."""
        return self.task.outcome.readings(dialogue) if len(said) > 1 else {}

    def scored(self, episode: Episode) -> Episode:
        """The episode with its scores. One that was cut short has none."""
        task, scores = self.task, {}
        if episode.success is not None:
            deal = episode.turns[-1].verdict if episode.success else None
            scores = dict(task.outcome.scores(episode.opening.scenario, task.agent, deal))
            scores |= {"violation": float(episode.stop == "violation")} if task.has_a_deal else {}
        return replace(episode, scores=scores)

    def worth(self, episode: Episode, failure: float) -> float | None:
        """What the end is worth as a reward: `failure` for a price without a deal. None if the outcome is missing."""
        task = self.task
        if episode.agent_failed or episode.stop == "violation":
            return min(failure, task.outcome.least_worth)
        if episode.success is None or (verdict := episode.turns[-1].verdict) is None:
            return None
        worth = task.outcome.worth(episode.opening.scenario, task.agent, verdict)
        return failure if worth is None else worth


class BindingActs(Prose):
    """The protocol of deals: a move is an act, and the game's rules referee. Words bind nobody."""

    needs_a_judge = False

    @property
    def fingerprint(self) -> Fingerprint:
        return {}

    @property
    def exact_referee(self) -> Referee:
        return TableReferee(self.task)

    def sent(self, move: Move) -> Move:
        return move

    def answer_of(self, scenario: Scenario, reply: Move) -> Message:
        """A counterpart that sends no valid act has only talked."""
        sent = reply.act if isinstance(reply.act, Act) else TALK
        act = sent if sent.kind in ("accept", "leave", "talk") else TALK
        if sent.kind == "offer":
            with suppress(BadTerms):
                act = replace(sent, terms=valid_terms(self._position(scenario).issues, sent.terms))
        return Message(self.task.counterpart, reply.text, act=act)

    def _awaits_an_answer(self, dialogue: Dialogue) -> bool:
        return bool(table_in(self.task, dialogue).is_open)

    def _walks_away(self, dialogue: Dialogue) -> bool:
        return False

    def _position(self, scenario: Scenario) -> Position:
        return self.task.deal.position(scenario, self.task.agent)

    def readings(self, dialogue: Dialogue, said: Sequence[Message]) -> dict[str, float | None]:
        own = self._position(dialogue.scenario)
        levels = (_level(own, each.act.terms) if each.act and each.act.offers else None for each in said)
        return dict(zip(("offer", "reply_offer"), levels, strict=False))

    def scored(self, episode: Episode) -> Episode:
        """Also with the limits that its offers are shown against."""
        task, scenario, scores = self.task, episode.opening.scenario, dict(super().scored(episode).scores)
        own, other = self._position(scenario), task.deal.position(scenario, task.counterpart)
        deal = episode.turns[-1].verdict if episode.stop in ("success", "violation") else None
        deals, terms = BargainingRange(own, other), deal.terms if deal else None
        if episode.success is not None:
            efficiency = deals.efficiency(terms)
            scores |= {"feasible": 0.0} if efficiency is None else {"feasible": 1.0, "se": efficiency}
            scores |= {"pareto": deals.is_efficient(terms)} if terms and len(own.parts) > 1 else {}
        opening = {
            "own" if each.speaker == task.agent else "other": _level(own, each.act.terms)
            for each in episode.opening.messages
            if each.act and each.act.offers
        }
        if issue := _one_figure(own):
            limits = Limits(float(own.parts[0][1].worst), float(other.parts[0][1].worst), issue, opening=opening)
        else:
            limits = Limits(
                0.0, deals.most, None, tuple(deals.outline()), deals.gains(terms) if terms else None, opening
            )
        return replace(episode, scores=scores, limits=limits, role=task.agent if task.spec.agent_fact else None)

    def worth(self, episode: Episode, failure: float) -> float | None:
        """Its surplus efficiency."""
        return None if episode.success is None else episode.scores.get("se", 0.0)


def protocol_of(task: Task) -> Prose:
    return BindingActs(task) if task.binding else Prose(task)


@dataclass(frozen=True)
class CounterpartsWord:
    """The referee where the counterpart reads prose by rule, and says in an act when it accepts or leaves."""

    task: Task

    async def verdict(self, dialogue: Dialogue, seed: int) -> Verdict:
        act = dialogue.messages[-1].act
        if act and act.kind == "accept":
            return self.task.outcome.deal_on(dialogue.scenario, act.terms, self.task.agent)
        return Verdict("failure" if act else "open", "exact")


def _one_figure(position: Position) -> str | None:
    """The name of the issue, if there is only one and it is no choice of words."""
    name, interest, _ = position.parts[0]
    return name if len(position.parts) == 1 and not isinstance(interest.worst, str) else None


def _level(position: Position, terms: Terms) -> float:
    """An offer on the scale of the episode's limits."""
    issue = _one_figure(position)
    return float(terms[issue]) if issue else position.margin(terms)
