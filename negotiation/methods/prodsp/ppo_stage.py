"""The stages that train a planner against its opponents: by PPO, or for the baselines by REINFORCE."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.counterparts.cases import Cases
from negotiation.agents.design import AgentDesign
from negotiation.agents.judges.outcome import Judging
from negotiation.agents.plugins import Plugin
from negotiation.agents.search.roots import agent_turns, as_dialogue
from negotiation.config import RewardSettings, TrainSettings
from negotiation.config.training import PpoSettings
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import UserError
from negotiation.core.seeds import digest, random_for
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.evaluation.reward import OwnReward, Pay, paid_by_turn, paid_for_the_end
from negotiation.game.planner import generalist
from negotiation.llm.client.endpoint import Endpoint
from negotiation.llm.engines.weights import identity_of
from negotiation.methods.prodsp.games import GameRollouts, Validation
from negotiation.methods.prodsp.networks.tiny import is_of_moves, save_tiny
from negotiation.methods.prodsp.ppo_job import PpoJob, is_validated
from negotiation.methods.prodsp.rollouts import PoolRollouts, RolloutJob
from negotiation.runtime.resources import require_resources, supply
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.storage import Place, handed_over
from negotiation.stages.base import NOT_FOR_A_PLANNER, Calls, Result, Tuning, note_servers
from negotiation.stages.cases import CaseSource, share_of
from negotiation.stages.data import Source, stable_order
from negotiation.stages.endpoints import Roles, check_judge_once, hosting_for, serving, weights_of
from negotiation.stages.participants import EARLIER, UPDATES, planner_in
from negotiation.stages.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class PPOStage(Tuning):
    """PPO on the planner in `start`, with the `data` of the stage that made that. Of its `design`, only the guard can
    vary."""

    # It always trains in float32.
    train: TrainSettings = keyed(but=(*NOT_FOR_A_PLANNER, "dtype"))
    ppo: PpoSettings = keyed(but=["validation_cases"])
    reward: RewardSettings
    arena: Arena
    warmup: str = keyed("warmup.source")
    design: AgentDesign = unkeyed()
    data: Source = unkeyed()
    start: str = unkeyed()
    label: str = unkeyed()
    is_tiny: bool = unkeyed()
    games: CaseSource | None = unkeyed()
    """The training cases, where the opponents play on columns."""
    validation: CaseSource | None = keyed(default=True)
    """The validation cases of a planner of moves. One that plans prose has none."""
    function: Plugin | None = unkeyed()
    """The user's own reward."""
    fraction: float | None = keyed("the version of PPO's share of the dialogues", default=True)
    """`planner.fraction`, where it is below 1."""
    seeks_hard_personas: bool = unkeyed()

    pay: ClassVar[Pay] = staticmethod(paid_by_turn)

    def also_rests_on(self) -> Fingerprint:
        design, own = self.design, {"the version of reward.function": self.function.version} if self.function else {}
        # For other opponents the arena's keys say it all, as they did before those played in batches.
        own |= self.games.fingerprint if self.games and self.games.are_coded else {}
        return own | (
            {"wording": bool(design.worder), "ppo.validation_cases": self.ppo.validation_cases}
            if self.validation
            else {"eval.guard_rewrites": design.guard_rewrites} | ({"wording": "template"} if design.lines else {})
        )

    @property
    def _own_reward(self) -> OwnReward | None:
        return OwnReward(self.function) if self.function else None

    @property
    def needs_ray(self) -> bool:
        return not (self.is_tiny and self.plays_games)

    @property
    def validates(self) -> bool:
        return self.validation is not None

    @property
    def plays_games(self) -> bool:
        return self.games is not None and self.roles.by_name.keys() <= set(self.arena.roles)

    @property
    def _of_rollouts(self) -> Roles:
        meets_them = self.reward.simulator and not self.plays_games
        return self.roles.only(name for name in self.roles.by_name if meets_them or name not in self.arena.roles)

    @property
    def called(self) -> Roles:
        return self._of_rollouts | self.validation.roles if self.validation else self._of_rollouts

    @property
    def _validates_against_itself(self) -> bool:
        return self.validation is not None and self.design.planner in self.validation.opponents.needs.trained

    @property
    def extent(self) -> tuple[object, ...]:
        return (len(self.starts),)

    def inputs(self, folder: RunFolder) -> str:
        role = self.design.worder if self.validation else self.design.writer
        writer = weights_of(self.roles[role].located(folder)) if role in self.roles.by_name and role else None
        return digest(identity_of(str(folder.place(self.start))), writer)

    def estimate(self) -> list[Calls]:
        task, episodes = self.arena.task, self.ppo.updates * self.ppo.episodes
        turns = episodes * (task.max_turns if self.reward.simulator else 1)
        calls = {
            role.section.removeprefix("models."): turns * (len(task.feedback) if name == "feedback" else 1)
            for name, role in self._of_rollouts.by_name.items()
        }
        parts: list[Calls] = [(f"train {self.design.name}, {episodes} episodes", calls)]
        if source := self.validation:
            later = sum(is_validated(update + 1, self.ppo.updates) for update in range(self.ppo.updates))
            # Against itself, the start and the best so far are played again each time.
            times = 1 + later * (3 if self._validates_against_itself else 1)
            dialogues = times * source.validation_size(self.ppo.validation_cases)
            parts += source.estimate(f"validate {self.design.name}", dialogues)
        return parts

    @cached_property
    def starts(self) -> list[tuple[Dialogue, str | None]]:
        """The openings or, where the reward needs a human's reply or has no simulator, the corpus's states."""
        task, data, reward = self.arena.task, self.data.split, self.reward
        if unknown := sorted(set(reward.weights) - set(task.feedback)):
            raise UserError(f"reward.weights: there is no aspect {unknown[0]!r}. They are {', '.join(task.feedback)}.")
        if self.fraction:
            data = replace(data, records=tuple(share_of(data.records, task, self.seed, self.fraction)))
        if reward.simulator and not reward.rouge_weight:
            return [
                (Dialogue(scenario) if self.validation else task.opening(scenario), None)
                for scenario in stable_order(data.scenarios, self.seed)
            ]
        states: list[tuple[Dialogue, str | None]] = [
            (before, said.text)
            for record in sorted(data.records, key=lambda record: record.id)
            for before, said in agent_turns(task, as_dialogue(task, record))
            if said and not task.outcome.is_closed(before)
        ]
        if not states:
            raise UserError(
                f"reward.rouge_weight and reward.simulator=false need dialogues, and {data.source} has none."
            )
        return random_for(self.seed, "starts").sample(states, len(states))

    def job(self, planner: Place) -> RolloutJob:
        arena = replace(self.arena, population=self.arena.population.in_self_play(self.design.planner, planner).ready())
        pay, draws_facts = type(self).pay, self.validation is not None
        return RolloutJob(arena, self.design, self.reward, pay, self.seed, planner, self._own_reward, draws_facts)

    def rollouts(self, workspace: Workspace, endpoints: Mapping[str, Endpoint], start: Place) -> PoolRollouts:
        arena = replace(self.arena, population=self.arena.population.located(workspace.folder))
        job = replace(self, arena=arena).job(start)
        return PoolRollouts(job, endpoints, workspace.pace, self.starts, self.ppo.episodes, self.seeks_hard_personas)

    def tune(self, workspace: Workspace, out: Place, scratch: Place) -> dict[str, Any]:
        folder, start, train = workspace.folder, workspace.folder.place(self.start), self.train
        if self.is_tiny and is_of_moves(start.on_disk()):
            # That start was only random weights, for a network that can no longer be trained.
            scratch.fs.create_dir(scratch.path)
            with handed_over(start := scratch / "start") as fresh:
                save_tiny(fresh, generalist().weights, ())
        populations = [self.arena.population, *([self.validation.opponents] if self.validation else [])]
        with_itself = [each for each in populations if self.design.planner in each.needs.trained]
        earlier = folder.place(UPDATES) if any(EARLIER in each.counterpart.split("+") for each in with_itself) else None
        # This process may still hold the planners of an earlier training in the same folders.
        planner_in.cache_clear()
        with serving(workspace, self.called) as endpoints:
            rollouts: GameRollouts | PoolRollouts
            if self.plays_games and (cases := self._cases_of(self.games, folder, start)):
                pace = workspace.pace if self.is_tiny and workspace.pace.workers > 1 else None
                if pace:
                    workspace.start_ray()
                rollouts = GameRollouts(cases, start, self.ppo.episodes, self._own_reward, pace)
            else:
                own = {role: endpoints[role] for role in self._of_rollouts.by_name}
                note_servers(workspace, self, own, [role for role in ("judge", "feedback") if role in own])
                folder.record(self.name, teaches="planner")
                check_judge_once(workspace, self.name, self.arena.task, Judging.in_training(self.arena.votes), own)
                # A checkpoint is resumed only under the estimators that made it.
                scratch /= digest(Result.of(folder, self.name).estimators | self.roles.steering)
                rollouts, train = self.rollouts(workspace, own, start), self._beside_the_engine(workspace)
            validation = None
            if (source := self.validation) and (cases := self._cases_of(source, folder, start)):
                own = {role: endpoints[role] for role in source.roles.by_name}
                count = source.validation_size(self.ppo.validation_cases)
                validation = Validation(cases, count, self._own_reward, own, self._validates_against_itself)
            job = PpoJob(
                start,
                rollouts,
                self.ppo,
                train,
                self.seed,
                self.label,
                validation,
                bool(with_itself),
                earlier,
                self.validates,
            )
            if self.needs_ray:
                return job.run(out, scratch)
            from negotiation.methods.prodsp.ppo import train_here

            with handed_over(out) as saved:
                return train_here(job, saved, workspace.pace.workers)

    def _cases_of(self, source: CaseSource | None, folder: RunFolder, start: Place) -> Cases | None:
        if not (source and source.cases):
            return None
        opponents = source.opponents.located(folder).in_self_play(self.design.planner, start)
        return replace(source.cases, opponents=opponents.ready())

    def _beside_the_engine(self, workspace: Workspace) -> TrainSettings:
        """The settings for training beside the engine and the actors. A planner leaves scarce GPUs to the engine."""
        from negotiation.stages.training.ray_train import training_demand

        train, engine = self.train, hosting_for(workspace, self.called).demand
        if train.device == "auto" and supply().get("GPU", 0) < engine["GPU"] + train.workers:
            train = train.model_copy(update={"device": "cpu"})
        require_resources(
            "Training with its rollouts", Counter(engine) + Counter(training_demand(train)) + Counter(CPU=1)
        )
        return train


@dataclass(frozen=True, kw_only=True)
class ReinforceStage(PPOStage):
    """REINFORCE, as a special case of PPO. The method fixes its reward, and most of `ppo`."""

    settable: ClassVar = ("updates", "episodes", "batch_size", "shuffled")
    pay: ClassVar[Pay] = staticmethod(paid_for_the_end)

    ppo: PpoSettings = keyed(but=PpoSettings.model_fields.keys() - set(settable))
    reward: RewardSettings = unkeyed()

    def also_rests_on(self) -> Fingerprint:
        return super().also_rests_on() | {"encoder.reinforce_rate": self.ppo.learning_rate}
