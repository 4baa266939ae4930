"""Mining: a search from each root state, and the pairs that it yields."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from negotiation.agents.counterparts.arena import Arena
from negotiation.agents.counterparts.population import Population
from negotiation.agents.custom import OwnSelection
from negotiation.agents.design import AgentDesign
from negotiation.agents.judges.outcome import Judging
from negotiation.agents.plugins import Plugin
from negotiation.agents.search.game_world import SEARCH_KEY
from negotiation.agents.search.mcts import PRIORS_PER_SIMULATION, STEPS_PER_SIMULATION
from negotiation.agents.search.roots import corpus_roots
from negotiation.config import SearchSettings
from negotiation.core.errors import UserError
from negotiation.core.seeds import derive_seed
from negotiation.core.spec import Fingerprint, keyed, unkeyed
from negotiation.evaluation.comparison import total_usage
from negotiation.game.personas import assigned_persona
from negotiation.methods.dmna.search_job import Root, SearchJob
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import PAIRS, SEARCHES, Row, Shards, decoded, encoded, new_shard_name
from negotiation.stages.base import Calls, Seat, Stage, begin, note_servers
from negotiation.stages.data import Source, stable_order
from negotiation.stages.endpoints import Roles, check_judge_once, serving, weights_of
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
    imagined: Population | None = unkeyed()
    """Where the opponents play on columns, those that its searches of the game imagine."""
    searched_by: Fingerprint = unkeyed()
    """Under binding acts, what its searches rest on beyond their settings."""
    selection: Plugin | None = unkeyed()
    lines: str | None = keyed("the lines that it says", default=True)

    mines = True

    def also_rests_on(self) -> Fingerprint:
        rollouts = {"search.rollouts": self.search.rollouts} if self.design else {}
        own = {"the version of search.selection": self.selection.version} if self.selection else {}
        return {"the version of the pairs": _PAIRS_VERSION} | rollouts | own | self.searched_by

    @property
    def called(self) -> Roles:
        return self.roles.only([]) if self.imagined else self.roles

    @property
    def own_seed(self) -> int:
        """The round's seed, which gives it an order and random draws of its own."""
        return derive_seed(self.seed, "round", self.round) if self.round > 1 else self.seed

    @property
    def job(self) -> SearchJob:
        arena, selection = self.arena.ready(), OwnSelection(self.selection) if self.selection else None
        imagined = self.imagined and self.imagined.ready()
        return SearchJob(arena, self.search, self.own_seed, self.design, imagined, selection, bool(self.lines))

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
        if self.imagined:
            return [(label, {"actor": 0})]
        steps = len(task.strategies) * search.expand_root + search.simulations * STEPS_PER_SIMULATION
        played = 0 if self.uses_corpus else task.max_turns
        priors, rechecked = search.simulations * PRIORS_PER_SIMULATION * search.use_prior, 1 + search.max_rejected
        # A model that is steered is asked for its tag first.
        each = {"actor": played * (1 + self.roles["reference"].model.steered) + steps + priors}
        each |= dict.fromkeys(self.arena.roles, played + steps + search.rechecks * rechecked)
        return [(label, {role: calls * len(self.roots) for role, calls in each.items()})]

    def run(self, workspace: Workspace) -> None:
        begin(workspace, self._as_finished_in(workspace.folder))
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
            work = Work(self.name, self._located(workspace.folder).job, save, lambda root: f"search {root.index}")
            while batch := left():
                progress = Progress(label, len(self.roots), "searches", done=len(self.roots) - len(batch))
                fan_out(workspace, work, batch, endpoints, progress)
                done |= {root.index for root in batch}
        self._summarise(workspace, "Mined")

    def _as_finished_in(self, folder: RunFolder) -> "Mining":
        """The stage as release 2 recorded it, if that did all its searches, so that the policy made from them stays."""
        record = folder.stages.get(self.name, {})
        if record.get("summary", {}).get("searches", 0) < len(self.roots) or SEARCH_KEY in record["fingerprint"]:
            return self
        retired = {key: each for key, each in record["fingerprint"].items() if key not in self.fingerprint}
        return replace(self, searched_by=retired) if self.design else self

    def _located(self, folder: RunFolder) -> "Mining":
        """The stage with the run's trained opponents."""
        arena = replace(self.arena, population=self.arena.population.located(folder))
        return replace(self, arena=arena, imagined=self.imagined and self.imagined.located(folder))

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
