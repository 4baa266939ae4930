"""python -m benchmarks.wins [ROW ...] [split=test] [seeds=3] [amazon=FOLDER]

The planners beside the tuned script, for the table of docs/results.md. Every pair meets the same cases and draws, in
batches. Intervals are over listings, with the seeds pooled. Choose settings only with split=valid.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml

import negotiation
from benchmarks.common import with_interval
from negotiation.commands.resolve import resolve
from negotiation.evaluation.intervals import difference, estimate
from negotiation.game.crowd import FAMILIES
from negotiation.game.game import batches
from negotiation.game.planner import generalist
from negotiation.methods.prodsp.networks import load_planner

_SUPPLY = Path(__file__).parent.parent / "tests/tasks/parts/task.yaml"
_ONE_PRICE = ("task=bargain", "data.generated=1000")
_CASES = 2000


class Rows:
    """Each public method prints one row of the table."""

    def __init__(self, folder, split="test", seeds="3", amazon=None):
        self._folder, self._split, self._seeds, self._amazon = Path(folder), split, range(int(seeds)), amazon

    def generalist(self):
        listings = [f"data.{split}={self._amazon}" for split in ("train", "test")]
        tasks = {
            "one price": _ONE_PRICE,
            "supply": [f"task={_SUPPLY}"],
            "supply, no manners": [f"task={_SUPPLY}", "manners=false"],
        }
        for name, task in (tasks | ({"Amazon": listings} if self._amazon else {})).items():
            self._compare(f"generalist, {name}", [*task, "counterpart=league"], lambda _: generalist(), by_kind=True)

    def left_out(self):
        for family in FAMILIES:
            opponents = f"counterpart=crowd-{family}", f"train_against=crowd-without-{family}"
            # The generalist has met every family.
            self._compare(f"without {family}", [*_ONE_PRICE, *opponents, "planner.start=random", "ppo.updates=60"])

    def trained(self):
        self._compare(
            "crowd+league", [*_ONE_PRICE, "train_against=crowd+league", "validate_against=league"], by_kind=True
        )
        self._compare("TERMS-Bench", ["task=terms-bench"])

    def unknown_weights(self):
        task = yaml.safe_load(_SUPPLY.read_text())
        for issue, interest in task["outcome"]["interests"]["supplier"].items():
            interest["weight"] = name = f"supplier_{issue}_weight"
            task["facts"][name] = {
                "type": "number",
                "private_to": "supplier",
                "optional": True,
                "guess": {"between": [0.05, 1]},
            }
        shutil.copy(_SUPPLY.with_name(task["scenarios"]), self._folder)
        (file := self._folder / "supply.yaml").write_text(yaml.safe_dump(task, sort_keys=False))
        self._compare("unknown weights, generalist", [f"task={file}", "counterpart=league"], lambda _: generalist())
        self._compare("unknown weights", [f"task={file}", "train_against=crowd+league", "validate_against=league"])

    def shuffled(self):
        self._compare(
            "shuffled",
            [*_ONE_PRICE, "counterpart=league", "planner.start=random", "ppo.shuffled=true", "ppo.updates=60"],
        )

    def exploiter(self):
        """The points of both sides in `haggle`, when the generalist meets itself and when it meets its exploiter."""
        points, listings = [], []
        for seed in self._seeds:
            settings = self._settings(["task=haggle", "side=both", "counterpart=generalist", "ppo.updates=150"], seed)
            cases, rules = self._cases(settings), (generalist(), _trained(settings))
            points.append([10 * _ends(cases, rule)[name] for rule in rules for name in ("gain", "their gain")])
            listings += [case.opening.scenario.listing for case in cases]
        itself, its_own, exploiter, exploited = np.concatenate(points, 1)
        print(f"exploiter: the generalist's points against itself {its_own.mean():.2f}")
        for name, gaps in (("the exploiter gains", exploiter - itself), ("the generalist loses", its_own - exploited)):
            print(f"  {name} {with_interval(difference(gaps.tolist(), listings), '.2f')}", flush=True)

    def _settings(self, overrides, seed):
        own = ["planner.name=tiny", "agents=prodsp", "wording=template", f"seed={seed}", "curves=[]"]
        return negotiation.load_settings(None, [*own, f"out={tempfile.mkdtemp(dir=self._folder)}", *overrides])

    def _cases(self, settings):
        return resolve(settings).cases_on(self._split).cases.drawn(_CASES, self._split)

    def _compare(self, label, overrides, planner=None, by_kind=False):
        """The script is tuned against the opponents that the settings validate against."""
        cases, ends = [], []
        for seed in self._seeds:
            settings = self._settings(overrides, seed)
            rules = (planner or _trained)(settings), resolve(settings).script_tuning.script
            cases += (own := self._cases(settings))
            ends.append([_ends(own, rule) for rule in rules])
        ours, scripts = (
            {name: np.concatenate([each[name] for each in own]) for name in own[0]} for own in zip(*ends, strict=True)
        )
        listings = np.array([case.opening.scenario.listing for case in cases])
        kinds = np.array([case.opponent.kind.partition("/")[0] for case in cases])

        def lead(among):
            gaps = (ours["se"] - scripts["se"])[among]
            return with_interval(difference(gaps.tolist(), listings[among].tolist()), "+.3f")

        by_seed = ", ".join(f"{(one['se'] - other['se']).mean():+.3f}" for one, other in ends)
        se = with_interval(estimate(ours["se"].tolist(), listings.tolist()))
        print(f"{label}: se {se}; script {scripts['se'].mean():.3f}; lead {lead(kinds != '')}; by seed {by_seed}")
        print(
            *(
                f"  {name} {np.nanmean(ours[name]):.3f}, script {np.nanmean(scripts[name]):.3f}"
                for name in ("deals", "pareto")
            )
        )
        print(*(f"  {kind} {lead(kinds == kind)}" for kind in sorted({*kinds}) if by_kind), flush=True)


def _trained(settings):
    negotiation.train(settings)
    return load_planner(Path(settings.out, "planner"))


def _ends(cases, rule):
    """Each figure's value in every case."""
    found = {name: np.zeros(len(cases)) for name in ("se", "deals", "pareto", "gain", "their gain")}
    for places, game in batches(cases):
        game = game.played_out(rule)
        terms, agreed = game.table.terms or game.position.opening, np.broadcast_to(game.table.agreed, len(places))
        found["se"][places], found["deals"][places] = game.reward, agreed
        found["gain"][places], found["their gain"][places] = (
            agreed * each.gain(terms) for each in (game.position, game.their_position)
        )
        for table, place in enumerate(places):
            issues = cases[place].position.issues
            own = {
                each.name: each.options[terms[each.name][table]] if each.options else terms[each.name][table]
                for each in issues
            }
            found["pareto"][place] = cases[place].bargaining_range.is_efficient(own) if agreed[table] else np.nan
    return found


def main(arguments):
    options = dict(each.split("=", 1) for each in arguments if "=" in each)
    known = [name for name in vars(Rows) if not name.startswith("_")]
    if unknown := {each for each in arguments if "=" not in each} - {*known}:
        sys.exit(f"There is no row {min(unknown)}. They are {', '.join(known)}.")
    with tempfile.TemporaryDirectory() as folder:
        for name in [each for each in arguments if "=" not in each] or known:
            getattr(Rows(folder, **options), name)()


if __name__ == "__main__":
    main(sys.argv[1:])
