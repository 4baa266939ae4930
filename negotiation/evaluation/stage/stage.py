"""The stage that plays every agent. A change of protocol is refused, so that one table never mixes two."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import or_
from typing import Self

from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.judges.outcome import Judging, with_turn_cap
from negotiation.core.episode import Episode
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.evaluation.metrics import own_metrics
from negotiation.evaluation.stage.agent import AgentResult, Entrant, save_by_agent
from negotiation.evaluation.stage.episode_job import EpisodeJob, EpisodeQueue, EpisodeSpec, case_at
from negotiation.evaluation.stage.predictions import Predictions
from negotiation.evaluation.stage.stored import Protocol, Subject, as_row
from negotiation.llm.client.endpoint import Endpoint
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import episodes_with
from negotiation.stages.base import Calls, Result, Seat, Stage, begin, note_servers
from negotiation.stages.data import Source, stable_order
from negotiation.stages.endpoints import Roles, check_judge_once, checked, serving
from negotiation.stages.participants import Participant
from negotiation.stages.setup import Setup
from negotiation.stages.workspace import Work, Workspace, fan_out

_MOST_ERRORS = 3


@dataclass(frozen=True, kw_only=True)
class Evaluation(Stage):
    seat: Seat
    seed: int
    eval_seed: int = keyed("eval.seed")
    judging: Judging
    split: str = keyed("eval.split")
    rated: bool = keyed("eval.quality")
    arena: Arena
    data: Source
    most: int | None = unkeyed()
    entrants: Sequence[Entrant] = unkeyed()
    """The agents, each of which has a record of its own."""
    predictions: Predictions = unkeyed()
    subject: Subject = unkeyed()

    @classmethod
    def of(cls, setup: Setup) -> Self:
        settings, own, data = setup.settings, setup.settings.eval, setup.data(setup.settings.eval.split)
        arena = replace(setup.arena, task=with_turn_cap(setup.arena.task, settings))
        own_metrics(own)
        rated = own.quality and bool(setup.task.spec.quality)
        return cls(
            name="eval",
            outputs=["episodes"],
            after=[],
            roles=setup.roles([*arena.roles, *["judge"] * rated]),
            seat=setup.seat,
            seed=settings.seed,
            eval_seed=own.seed,
            judging=Judging.of(settings),
            split=own.split,
            rated=rated,
            arena=arena.reading(["observer", "options", "quality"], ["quality"]) if rated else arena,
            data=data,
            subject=Subject.of(setup.task, settings.data),
            most=setup.cap(own.episodes),
            entrants=[Entrant.of(setup, design) for design in setup.designs.values()],
            predictions=Predictions(data, own.seed, own.corpus_turns * (not setup.task.binding), own.bertscore_model),
        )

    def also_rests_on(self) -> Fingerprint:
        return {"eval.max_turns": self.arena.task.max_turns}

    @cached_property
    def count(self) -> int:
        return self.most or len(self.data.split.scenarios)

    @cached_property
    def case(self) -> Callable[[str, int], EpisodeSpec]:
        """Gives the episode that an agent plays at an index."""
        scenarios = stable_order(self.data.split.scenarios, self.eval_seed)
        return partial(case_at, scenarios=scenarios, seed=self.eval_seed, held_out=self.split == "test")

    @property
    def called(self) -> Roles:
        return self._called_by(self.entrants)

    def _called_by(self, entrants: Sequence[Entrant], in_dialogues: bool = True) -> Roles:
        """The roles that these agents' turns need. To predict a corpus, only a judge may be needed beside theirs."""
        needed = list(self.roles.by_name if any(each.design.has_own_words for each in entrants) else self.arena.roles)
        if not in_dialogues:
            needed = [role for role in needed if role == "judge" and not all(each.design.tags for each in entrants)]
        return reduce(or_, (*(each.roles.only(each.design.roles) for each in entrants), self.roles.only(needed)))

    def estimate(self) -> list[Calls]:
        task, parts = self.arena.task, list[Calls]()
        turns, rating = self.count * task.max_turns, len(task.spec.quality) * self.rated
        for entrant in self.entrants:
            parts += entrant.tuning.estimate() if entrant.tuning else []
            own = entrant.calls_a_turn(self.arena)
            calls = Counter({role: count * (turns + len(self.predictions.turns)) for role, count in own.items()})
            calls += Counter(dict.fromkeys(self.arena.roles, turns))
            calls += Counter(judge=turns * rating * entrant.design.has_own_words)
            parts.append((f"eval {entrant.design.name}, {self.count} episodes", calls))
        return parts

    def job(self, folder: RunFolder) -> EpisodeJob:
        arena = self.arena.ready()
        participants = {
            each.design.name: Participant.of(each.design, arena, folder, each.script(folder)) for each in self.entrants
        }
        return EpisodeJob(arena, participants, self.judging, self.rated, self.eval_seed, self.seed)

    def run(self, workspace: Workspace) -> None:
        folder = workspace.folder
        begin(workspace, self)
        self._record_protocol(folder)
        for entrant in self.entrants:
            begin(workspace, entrant)
            folder.record(entrant.name, **entrant.known)
            entrant.tune_script(workspace)
        workspace.record_settings()
        job = self.job(folder)
        chains = {name: each.design.chains for name, each in job.participants.items()}
        cases = EpisodeQueue(folder, chains, self.count, self.case)
        unpredicted = self.predictions.left(folder, job.participants)
        names = {name for name, _ in cases.todo} | {turn.agent for turn in unpredicted}
        if playing := [each for each in self.entrants if each.design.name in names]:
            with serving(workspace, self._called_by(playing, bool(cases.todo))) as endpoints:
                self._settle_judges(workspace, playing, endpoints)
                if cases.todo:
                    total = self.count * len(self.entrants)
                    progress = Progress("Evaluating", total, "episodes", done=total - len(cases.todo))
                    save = partial(self._save, folder)
                    work = Work("eval", job, save, lambda case: f"{case.agent} {case.index}", cases.after)
                    fan_out(workspace, work, cases.ready(), endpoints, progress)
                if unpredicted:
                    self.predictions.predict(workspace, job.participants, unpredicted, endpoints)
        else:
            say(f"Already played: {self.count} episodes for each of {', '.join(job.participants)}.")
        self.predictions.score(folder, job.participants)

    def _save(self, folder: RunFolder, played: list[tuple[Episode, str | None]]) -> None:
        schema = episodes_with(self.arena.task.outcome.score_names)
        save_by_agent(folder, "episodes", schema, (as_row(episode) for episode, _ in played))
        for episode, error in played:
            record = f"eval/{episode.agent}"
            if error and len(errors := AgentResult.of(folder, record).errors) < _MOST_ERRORS:
                folder.record(record, errors=errors | {error: errors.get(error, episode.index)})

    def _record_protocol(self, folder: RunFolder) -> None:
        task, population, roles = self.arena.task, self.arena.population, self.roles.by_name
        served = Result.of(folder, "eval").estimators.get("the estimator of models.judge")
        has_judged = folder.stages["eval"].get("protocol", {}).get("judge") or "judge" in self.called.by_name
        either = task.spec.agent_fact and " or ".join(task.spec.roles)
        protocol = Protocol(
            name=self.judging.protocol,
            task=task.spec.name,
            agent_role=either or task.agent,
            counterpart_role=either or task.counterpart,
            counterpart=roles["counterpart"].identity if population.counterpart == "llm" else population.counterpart,
            judge=roles["judge"].identity if "judge" in roles and has_judged else None,
            estimator="exact" if self.arena.is_exact else "votes" if self.judging.votes_only else served,
            threshold=self.judging.threshold,
            max_turns=task.max_turns,
            split=self.split,
            scenarios=self.data.split.source,
            seed=self.eval_seed,
            acts=task.acts,
        )
        anchor = task.outcome.names.anchor
        folder.record("eval", protocol=protocol.model_dump(), episodes=self.count, rated=self.rated, anchor=anchor)
        folder.record("eval", subject=self.subject.model_dump())

    def _settle_judges(self, workspace: Workspace, playing: list[Entrant], endpoints: Mapping[str, Endpoint]) -> None:
        """Records the estimators in use, and how the judge and each size of panel do on the known cases."""
        folder, task = workspace.folder, self.arena.task
        note_servers(workspace, self, endpoints, endpoints.keys() & {"judge"})
        self._record_protocol(folder)
        for each in playing:
            has_a_prior = bool(each.design.search) and not each.design.is_coded
            choosers = ["critic"] * bool(each.design.critics) + [each.design.writer] * has_a_prior
            note_servers(workspace, each, endpoints, choosers)
        check_judge_once(workspace, "eval", task, self.judging, endpoints)
        unchecked = [each for each in playing if each.design.critics and "critic_check" not in folder.stages[each.name]]
        for critics, examples in {(each.design.critics, each.design.examples) for each in unchecked}:
            result = checked(task, self.judging, endpoints, "critic", critics, bool(examples))
            for each in unchecked:
                if each.design.critics == critics:
                    folder.record(each.name, critic_check=result)
