"""The cases left to play. A coached agent's run in chains, each case waiting for the lessons of the one before."""

from collections.abc import Iterator, Mapping, Sequence

from negotiation.core.dialogue import Scenario
from negotiation.core.episode import Episode
from negotiation.evaluation.stage.agent import table_of
from negotiation.evaluation.stage.episode_job import EpisodeSpec
from negotiation.game.personas import assigned_persona
from negotiation.runtime.store.folder import RunFolder


class EpisodeQueue:
    def __init__(
        self,
        folder: RunFolder,
        chains: Mapping[str, int | None],
        scenarios: Sequence[Scenario],
        count: int,
        seed: int,
        held_out: bool,
    ) -> None:
        """`chains` has every agent, and None for one without a coach."""
        self._chains, self._scenarios, self._seed, self._held_out = chains, scenarios, seed, held_out
        self._lessons: dict[tuple[str, int], list[str]] = {}
        for name in chains:
            played = folder.shards(table_of(name))
            played.set_damaged_aside()
            self._lessons |= {(name, row["index"]): row["lessons"] for row in played.rows(["index", "lessons"])}
        every = ((name, index) for index in range(count) for name in chains)
        self.todo = dict.fromkeys(each for each in every if each not in self._lessons)

    def ready(self) -> Iterator[EpisodeSpec]:
        for name, index in self.todo:
            if (chains := self._chains[name]) is None or index < chains:
                yield self._case(name, index, [])
            elif (name, index - chains) not in self.todo:
                yield self._case(name, index, self._lessons[name, index - chains])

    def after(self, played: tuple[Episode, str | None]) -> EpisodeSpec | None:
        episode, chains = played[0], self._chains[played[0].agent]
        if chains and (episode.agent, episode.index + chains) in self.todo:
            return self._case(episode.agent, episode.index + chains, episode.lessons)
        return None

    def _case(self, name: str, index: int, lessons: Sequence[str]) -> EpisodeSpec:
        return case_at(name, index, self._scenarios, self._seed, self._held_out, lessons)


def case_at(
    agent: str, index: int, scenarios: Sequence[Scenario], seed: int, held_out: bool, lessons: Sequence[str] = ()
) -> EpisodeSpec:
    persona = assigned_persona(index, len(scenarios), seed, held_out)
    return EpisodeSpec(agent, index, scenarios[index % len(scenarios)], persona, tuple(lessons))
