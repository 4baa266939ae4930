"""Mining: a search from each root state, and the pairs that it yields."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.custom import OwnSelection
from negotiation.agents.design import AgentDesign
from negotiation.agents.judges.outcome import Judging
from negotiation.agents.plugins import Plugin
from negotiation.agents.search.mcts import PRIORS_PER_SIMULATION, STEPS_PER_SIMULATION
from negotiation.agents.search.roots import corpus_roots
from negotiation.config import SearchSettings
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.evaluation.comparison import total_usage
from negotiation.game.personas import assigned_persona
from negotiation.llm.client.endpoint import Endpoint
from negotiation.methods.dmna.search_job import Root, SearchJob
from negotiation.methods.dmna.surrogate import ASKED_DIALOGUES, Surrogate, surrogate_for
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import PAIRS, SEARCHES, Row, Shards, decoded, encoded, new_shard_name
from negotiation.stages.base import Calls, Seat, Stage, begin, note_servers
from negotiation.stages.cases import ScriptTuning
from negotiation.stages.data import Source, stable_order
from negotiation.stages.endpoints import Roles, check_judge_once, finish, serving, weights_of
from negotiation.stages.workspace import Work, Workspace, fan_out

_STATES_PER_SCENARIO = 4
_PAIRS_VERSION = 1


class NoPairs(UserError):
    """Mining found no pairs. That is a result of the settings, which trying again does not change."""


@dataclass(frozen=True, kw_only=True)
class Mining(Stage):
    """One round's searches, and the preference pairs that they yield."""

    seat: Seat
    arena: Arena
    search: SearchSettings = keyed(but=["states", "rollouts"])
    data: Source
    seed: int
    rounds: int
    warmup: str = keyed("warmup.source")
    round: int = unkeyed()
    most: int | None = unkeyed()
    design: AgentDesign | None = unkeyed()
    """Under binding acts, that of the agent whose moves it searches."""
    tuning: ScriptTuning | None = keyed(default=True)
    """Where the opponents play on columns. Rollouts go on with that script, or with a policy that beats it."""
    selection: Plugin | None = unkeyed()
    lines: str | None = keyed("the lines that it says", default=True)

    mines = True

    def also_rests_on(self) -> Fingerprint:
        rollouts = {"search.rollouts": self.search.rollouts} if self.design else {}
        own = {"the version of search.selection": self.selection.version} if self.selection else {}
        return {"the version of the pairs": _PAIRS_VERSION} | rollouts | own

    @property
    def called(self) -> Roles:
        return self.roles.only(["reference"] * (self.round > 1)) if self.tuning else self.roles

    @property
    def own_seed(self) -> int:
        """The round's seed, which gives it an order and random draws of its own."""
        return derive_seed(self.seed, "round", self.round) if self.round > 1 else self.seed

    @property
    def job(self) -> SearchJob:
        onward = self.tuning.script if self.tuning else None
        selection = OwnSelection(self.selection) if self.selection else None
        return SearchJob(
            self.arena.ready(), self.search, self.own_seed, self.design, onward, selection, bool(self.lines)
        )

    @property
    def uses_corpus(self) -> bool:
        data = self.data.split
        if self.search.roots == "corpus" and not data.has_dialogues:
            raise UserError(f"search.roots=corpus needs dialogues, and {data.source} has none. Set data.train.")
        return self.search.roots != "self-play" and data.has_dialogues and not self.design

    @cached_property
    def _of_the_corpus(self) -> list[Root]:
        states = corpus_roots(self.arena.task, self.data.split.records, self.own_seed)
        return [Root(index, state.scenario, state) for index, state in enumerate(states)]

    def _wanted(self, searches: Shards) -> list[Root]:
        """The roots to search, with one more for each state of the corpus that the judge has found to be over."""
        if not (self.uses_corpus and self.most):
            return self.roots
        over = {row["index"] for row in searches.rows(["index", "stop"]) if row["stop"] == "already_over"}
        return [root for root in self._of_the_corpus if root.index not in over][: self.most]

    @cached_property
    def roots(self) -> list[Root]:
        data, seed = self.data.split, self.own_seed
        if self.uses_corpus:
            return self._of_the_corpus[: self.most]
        scenarios = stable_order(data.scenarios, seed)
        return [
            Root(
                index, scenarios[index % len(scenarios)], assigned_persona(index, len(scenarios), seed, held_out=False)
            )
            for index in range(self.most or _STATES_PER_SCENARIO * len(scenarios))
        ]

    @property
    def extent(self) -> tuple[object, ...]:
        return self.round, len(self.roots)

    def inputs(self, folder: RunFolder) -> str:
        return weights_of(self.roles["reference"].located(folder))

    def estimate(self) -> list[Calls]:
        search, task, label = self.search, self.arena.task, f"{self.name}, {len(self.roots)} searches"
        if self.tuning:
            return [(label, {"actor": ASKED_DIALOGUES * task.max_turns * (self.round > 1)})]
        steps = len(task.strategies) * search.expand_root + search.simulations * STEPS_PER_SIMULATION
        played = 0 if self.uses_corpus else task.max_turns
        priors, rechecked = search.simulations * PRIORS_PER_SIMULATION * search.use_prior, 1 + search.max_rejected
        # A model that is steered is asked for its tag first.
        each = {"actor": played * (1 + self.roles["reference"].model.steered) + steps + priors}
        each |= dict.fromkeys(self.arena.roles, played + steps + search.rechecks * rechecked)
        return [(label, {role: calls * len(self.roots) for role, calls in each.items()})]

    def run(self, workspace: Workspace) -> None:
        begin(workspace, self)
        searches, pairs = map(workspace.folder.shards, self.outputs)
        done = _whole_searches(searches, pairs)

        def save(results: list[tuple[Row, list[Row]]]) -> None:
            name = new_shard_name()
            if mined := [pair for _, found in results for pair in found]:
                pairs.write(name, mined, PAIRS)
            searches.write(name, [encoded(search) for search, _ in results], SEARCHES)

        def left() -> list[Root]:
            return [root for root in self._wanted(searches) if root.index not in done]

        if not left():
            return self._summarise(workspace, "Already mined")
        if dropped := self.data.split.dropped:
            say(f"Left out {dropped} training scenarios whose listing is also in the test or validation set.")
        with serving(workspace, self.called) as endpoints:
            note_servers(workspace, self, endpoints, [role for role in endpoints if role in ("reference", "judge")])
            workspace.record_settings()
            workspace.folder.record(self.name, teaches="policy")
            check_judge_once(workspace, self.name, self.arena.task, Judging.in_training(self.arena.votes), endpoints)
            label = f"Mining, round {self.round}" if self.rounds > 1 else "Mining"
            work = Work(self.name, self._job_in(workspace.folder, endpoints), save, lambda root: f"search {root.index}")
            while batch := left():
                progress = Progress(label, len(self.roots), "searches", done=len(self.roots) - len(batch))
                fan_out(workspace, work, batch, {} if self.tuning else endpoints, progress)
                done |= {root.index for root in batch}
        self._summarise(workspace, "Mined")

    def _job_in(self, folder: RunFolder, endpoints: Mapping[str, Endpoint]) -> SearchJob:
        """The job with the run's trained opponents and, from the second round, the policy's surrogate in rollouts."""
        arena, tuning = self.arena, self.tuning
        if self.arena.population.needs.trained:
            arena = replace(self.arena, population=self.arena.population.located(folder))
            tuning = tuning and ScriptTuning(tuning.source.located(folder))
        job = replace(self, arena=arena, tuning=tuning).job
        if not (tuning and self.round > 1 and (cases := tuning.source.cases)):
            return job
        if "stand_in" not in folder.stages[self.name]:
            cases = replace(cases, task=self.arena.task, seed=self.own_seed)
            folder.record(self.name, stand_in=finish(surrogate_for(endpoints["reference"], cases, tuning.script)))
        surrogate = folder.stages[self.name]["stand_in"]
        return replace(job, onward=Surrogate(surrogate["nodes"])) if surrogate["used"] else job

    def _summarise(self, workspace: Workspace, verb: str) -> None:
        counted = ("pairs", "dropped_pairs", "missing", "samples", "distinct_samples")
        searches = workspace.folder.shards(self.outputs[0])
        totals, stops, nodes = Counter[str](), Counter[str](), Counter[str]()
        for row in searches.rows(["stop", "node", *counted]):
            totals.update({name: row[name] or 0 for name in counted})
            stops[row["stop"]] += 1
            nodes[row["node"]] += 1
        usage = total_usage(decoded(row)["usage"] for row in searches.rows(["usage"]))
        summary = {"searches": stops.total(), **totals, "stops": dict(stops), "usage": usage, "nodes": dict(nodes)}
        workspace.folder.record(self.name, summary=summary | {"dropped_scenarios": self.data.split.dropped})
        remarks = [f"{totals['dropped_pairs']} more failed the recheck"] if totals["dropped_pairs"] else []
        remarks += [f"{totals['missing']} answers could not be read"] if totals["missing"] else []
        remarks += [f"{number} searches ended with {stop}" for stop, number in stops.items() if stop != "searched"]
        found = "; ".join([f"{totals['pairs']} pairs from {stops.total()} searches", *remarks])
        if 2 * totals["distinct_samples"] < totals["samples"]:
            workspace.warn_once(
                f"Only {totals['distinct_samples']} of {totals['samples']} sibling messages differ. Check that the "
                "actor's server obeys temperature and seed, or raise search.temperature."
            )
        if not totals["pairs"]:
            raise NoPairs(
                f"No pairs were found ({found}): no strategy did clearly better than another. Raise `limit` or, "
                "with another `out`, use a stronger actor or judge, a warm-up, or a lower search.margin."
            )
        say(f"{verb}: {found}.")


def _whole_searches(searches: Shards, pairs: Shards) -> set[int]:
    """The searches that are stored with their pairs. A kill or a torn file leaves one without the other, which goes."""
    searches.set_damaged_aside()
    pairs.set_damaged_aside()
    done, unclaimed = set(), set(pairs.names())
    for name in searches.names():
        rows = list(searches.rows(["index", "pairs"], [name]))
        if name in unclaimed or not any(row["pairs"] for row in rows):
            done |= {row["index"] for row in rows}
            unclaimed.discard(name)
        else:
            searches.delete(name)
    for name in unclaimed:
        pairs.delete(name)
    return done
