"""Mining: a search from each root state, and the pairs that it yields."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from negotiation.counterparts.personas import assigned_persona
from negotiation.errors import UserError
from negotiation.evaluation.metrics import total_usage
from negotiation.runtime.progress import Progress, say
from negotiation.runtime.shards import new_shard_name
from negotiation.runtime.tables import PAIRS, SEARCHES, decoded, encoded
from negotiation.search.roots import corpus_roots
from negotiation.stages.checks import checked
from negotiation.stages.context import Run
from negotiation.stages.counterpart import counterpart_fingerprint, counterpart_roles
from negotiation.stages.data import stable_order
from negotiation.stages.models import (
    estimators_in_use,
    model_fingerprint,
    model_of,
    serving,
    steering_in_use,
    weights_of,
)
from negotiation.stages.search_job import Root, Row, SearchJob
from negotiation.stages.spread import spread

_OUTPUTS = ("searches", "pairs")
_STATES_PER_SCENARIO = 4


def uses_corpus(run: Run) -> bool:
    roots, data = run.settings.search.roots, run.training_data
    if roots == "corpus" and not data.has_dialogues:
        raise UserError(f"search.roots=corpus needs dialogues, and {data.source} has none. Set data.train.")
    return roots != "self-play" and data.has_dialogues


def plan_roots(run: Run) -> tuple[int, Callable[[int], Root]]:
    """How many searches there are, and the root of each."""
    settings, data = run.settings, run.training_data
    if uses_corpus(run):
        states = corpus_roots(run.task, data.records, settings.seed)
        count = min(len(states), run.size(settings.search.states, len(states)))
        return count, lambda index: Root(index, states[index].scenario, states[index])
    scenarios = stable_order(data.scenarios, settings.seed)

    def self_play(index: int) -> Root:
        persona = assigned_persona(index, len(scenarios), settings.seed, held_out=False)
        return Root(index, scenarios[index % len(scenarios)], persona)

    return run.size(settings.search.states, _STATES_PER_SCENARIO * len(scenarios)), self_play


def mining_roles(run: Run) -> list[str]:
    return ["reference", *counterpart_roles(run)]


def _fingerprint(run: Run) -> dict[str, Any]:
    fingerprint = {"task": run.task.spec.name, "side": run.task.agent} | counterpart_fingerprint(run)
    fingerprint |= run.setting_values("seed", "warmup.source", "search", "generation", "votes")
    del fingerprint["search.states"]
    fingerprint |= model_fingerprint(run, ["reference"]) | {"data.train": run.training_data.content}
    return fingerprint | run.task.wording(["policy", "strategy_request", "prior", "options"], ["max_turns"])


def mine_pairs(run: Run) -> None:
    folder, settings, data = run.folder, run.settings, run.training_data
    count, root_at = plan_roots(run)
    fingerprint, weights = _fingerprint(run), weights_of(model_of(run, "reference"))
    folder.begin("mine", fingerprint, _OUTPUTS, weights, after=["warmup"])
    searches, pairs = folder.shards("searches"), folder.shards("pairs")
    # A shard of pairs is written before its searches, so one without them is from a run that was cut short.
    for name in set(pairs.names()) - set(searches.names()):
        pairs.delete(name)
    done = {row["index"] for row in searches.rows(["index"])}
    todo = [index for index in range(count) if index not in done]

    def save(results: list[tuple[Row, list[Row]]]) -> None:
        name = new_shard_name()
        if mined := [pair for _, found in results for pair in found]:
            pairs.write(name, mined, PAIRS)
        searches.write(name, [encoded(search) for search, _ in results], SEARCHES)

    if todo:
        if data.dropped:
            say(f"Left out {data.dropped} training scenarios whose listing is also in the test or validation set.")
        with serving(run, mining_roles(run)) as endpoints:
            choosers = [role for role in endpoints if role != "counterpart"]
            fingerprint |= estimators_in_use(endpoints, choosers) | steering_in_use(endpoints, "reference")
            folder.begin("mine", fingerprint, _OUTPUTS, weights, after=["warmup"])
            folder.record_settings(settings.resolved())
            if "judge" in endpoints:
                folder.record("mine", judge_check=checked(run, endpoints, "judge"))
            progress = Progress("Mining", count, "searches", done=count - len(todo))
            spread(SearchJob(run.task, settings), map(root_at, todo), endpoints, settings, save, progress)
    _summarise(run, reused=not todo)


def _summarise(run: Run, reused: bool) -> None:
    columns = ["stop", "pairs", "dropped_pairs", "missing", "usage"]
    rows = [decoded(row) for row in run.folder.shards("searches").rows(columns)]
    totals = {name: sum(row[name] or 0 for row in rows) for name in ("pairs", "dropped_pairs", "missing")}
    stops, usage = Counter(row["stop"] for row in rows), total_usage(row["usage"] for row in rows)
    summary = {"searches": len(rows), **totals, "stops": dict(stops), "usage": usage}
    run.folder.record("mine", summary=summary | {"dropped_scenarios": run.training_data.dropped})
    remarks = [f"{totals['dropped_pairs']} more failed the recheck"] if totals["dropped_pairs"] else []
    remarks += [f"{totals['missing']} answers could not be read"] if totals["missing"] else []
    remarks += [f"{number} searches ended with {stop}" for stop, number in stops.items() if stop != "searched"]
    found = "; ".join([f"{totals['pairs']} pairs from {len(rows)} searches", *remarks])
    if not totals["pairs"]:
        raise UserError(
            f"No pairs were found ({found}): no strategy did clearly better than another. Raise `limit` or, with "
            "another `out`, use a stronger actor or judge, a warm-up, or a lower search.margin."
        )
    say(f"{'Already mined' if reused else 'Mined'}: {found}.")
