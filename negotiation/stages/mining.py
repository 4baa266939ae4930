"""Mining: a search from each root state, and the pairs that it yields."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from negotiation.counterparts.personas import assigned_persona
from negotiation.errors import UserError
from negotiation.evaluation.metrics import total_usage
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.shards import Row, Shards, new_shard_name
from negotiation.runtime.tables import PAIRS, SEARCHES, decoded, encoded
from negotiation.search.roots import corpus_roots
from negotiation.seeds import derive_seed
from negotiation.stages.checks import checked
from negotiation.stages.context import Run
from negotiation.stages.counterpart import counterpart_fingerprint, counterpart_roles
from negotiation.stages.data import stable_order
from negotiation.stages.endpoints import serving
from negotiation.stages.models import estimators_in_use, model_fingerprint, starting_model, steering_in_use, weights_of
from negotiation.stages.rounds import Round
from negotiation.stages.search_job import Root, SearchJob
from negotiation.stages.spread import Work, spread

_STATES_PER_SCENARIO = 4


class NoPairs(UserError):
    """A result of the settings, which trying again does not change."""


def uses_corpus(run: Run) -> bool:
    roots, data = run.settings.search.roots, run.training_data
    if roots == "corpus" and not data.has_dialogues:
        raise UserError(f"search.roots=corpus needs dialogues, and {data.source} has none. Set data.train.")
    return roots != "self-play" and data.has_dialogues


def plan_roots(run: Run, round: Round) -> tuple[int, Callable[[int], Root]]:
    """How many searches there are, and the root of each. Every round has an order of its own."""
    settings, data, seed = run.settings, run.training_data, _seed(run, round)
    if uses_corpus(run):
        states = corpus_roots(run.task, data.records, seed)
        count = min(len(states), run.size(settings.search.states, len(states)))
        return count, lambda index: Root(index, states[index].scenario, states[index])
    scenarios = stable_order(data.scenarios, seed)

    def self_play(index: int) -> Root:
        persona = assigned_persona(index, len(scenarios), seed, held_out=False)
        return Root(index, scenarios[index % len(scenarios)], persona)

    return run.size(settings.search.states, _STATES_PER_SCENARIO * len(scenarios)), self_play


def _seed(run: Run, round: Round) -> int:
    return derive_seed(run.settings.seed, "round", round.number) if round.previous else run.settings.seed


def mining_roles(run: Run) -> list[str]:
    return ["reference", *counterpart_roles(run)]


def _fingerprint(run: Run) -> dict[str, Any]:
    fingerprint = {"task": run.task.spec.name, "side": run.task.agent} | counterpart_fingerprint(run)
    fingerprint |= run.setting_values("seed", "rounds", "warmup.source", "search", "generation", "votes")
    del fingerprint["search.states"]
    fingerprint |= model_fingerprint(run, ["reference"]) | {"data.train": run.training_data.content}
    return fingerprint | run.task.wording(["policy", "strategy_request", "prior", "options"], ["max_turns"])


def mining_identity(run: Run, round: Round) -> object:
    return _fingerprint(run), round.number, plan_roots(run, round)[0]


def mine_pairs(run: Run, round: Round) -> None:
    folder, settings, data, stage = run.folder, run.settings, run.training_data, round.stage("mine")
    (count, root_at), writer = plan_roots(run, round), starting_model(run, round)
    searches, pairs = outputs = round.output("searches"), round.output("pairs")
    fingerprint, weights = _fingerprint(run), weights_of(writer)
    folder.begin(stage, fingerprint, outputs, weights, round.after)
    done = _whole_searches(folder.shards(searches), folder.shards(pairs))
    todo = [index for index in range(count) if index not in done]

    def save(results: list[tuple[Row, list[Row]]]) -> None:
        name = new_shard_name()
        if mined := [pair for _, found in results for pair in found]:
            folder.shards(pairs).write(name, mined, PAIRS)
        folder.shards(searches).write(name, [encoded(search) for search, _ in results], SEARCHES)

    if todo:
        if data.dropped:
            say(f"Left out {data.dropped} training scenarios whose listing is also in the test or validation set.")
        with serving(run, mining_roles(run), reference=writer) as endpoints:
            choosers = [role for role in endpoints if role != "counterpart"]
            fingerprint |= estimators_in_use(endpoints, choosers) | steering_in_use(endpoints, "reference")
            folder.begin(stage, fingerprint, outputs, weights, round.after)
            folder.record_settings(settings.resolved())
            if "judge" in endpoints and "judge_check" not in folder.stages[stage]:
                folder.record(stage, judge_check=checked(run, endpoints, "judge"))
            job = SearchJob(run.task, settings.model_copy(update={"seed": _seed(run, round)}))
            label = f"Mining, round {round.number}" if round.of > 1 else "Mining"
            progress = Progress(label, count, "searches", done=count - len(todo))
            work = Work(stage, job, save, lambda root: f"search {root.index}")
            spread(run, work, map(root_at, todo), endpoints, progress)
    _summarise(run, round, reused=not todo)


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


def _summarise(run: Run, round: Round, reused: bool) -> None:
    counted, searches = (
        ("pairs", "dropped_pairs", "missing", "samples", "distinct_samples"),
        run.folder.shards(round.output("searches")),
    )
    totals, stops, nodes = Counter[str](), Counter[str](), Counter[str]()
    for row in searches.rows(["stop", "node", *counted]):
        totals.update({name: row[name] or 0 for name in counted})
        stops[row["stop"]] += 1
        nodes[row["node"]] += 1
    usage = total_usage(decoded(row)["usage"] for row in searches.rows(["usage"]))
    summary = {"searches": stops.total(), **totals, "stops": dict(stops), "usage": usage, "nodes": dict(nodes)}
    run.folder.record(round.stage("mine"), summary=summary | {"dropped_scenarios": run.training_data.dropped})
    remarks = [f"{totals['dropped_pairs']} more failed the recheck"] if totals["dropped_pairs"] else []
    remarks += [f"{totals['missing']} answers could not be read"] if totals["missing"] else []
    remarks += [f"{number} searches ended with {stop}" for stop, number in stops.items() if stop != "searched"]
    found = "; ".join([f"{totals['pairs']} pairs from {stops.total()} searches", *remarks])
    if 2 * totals["distinct_samples"] < totals["samples"]:
        run.warn_once(
            f"Only {totals['distinct_samples']} of {totals['samples']} sibling messages differ. Check that the actor's "
            "server obeys temperature and seed, or raise search.temperature."
        )
    if not totals["pairs"]:
        raise NoPairs(
            f"No pairs were found ({found}): no strategy did clearly better than another. Raise `limit` or, with "
            "another `out`, use a stronger actor or judge, a warm-up, or a lower search.margin."
        )
    say(f"{'Already mined' if reused else 'Mined'}: {found}.")
