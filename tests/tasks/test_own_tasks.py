import re
from itertools import product

import pytest
import yaml

import negotiation
from negotiation import UserError, load_settings
from negotiation.config import DataSettings
from negotiation.core.dialogue import Scenario
from negotiation.evaluation.stage.episode_job import EpisodeSpec
from negotiation.game.personas import random_persona
from negotiation.methods.dmna.search_job import Root
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from negotiation.tasks.starter import KINDS, write_starter
from tests.conftest import ROOT
from tests.fake_model import FakeModel, letter_of
from tests.samples import Reciting, at_the_table, breaks_limit, episode_job, said, search_job

CAMPSITE, SALARY = (load_task(str(ROOT / f"examples/{name}/task.yaml")) for name in ("campsite", "salary"))
NAMES = [f"{role}_{item}" for role in ("camper", "neighbour") for item in ("food", "water", "firewood")]


def camp(*points):
    return Scenario("camp", "camp", dict(zip(NAMES, map(float, points), strict=True)))


@pytest.mark.parametrize("kind", KINDS)
async def test_a_new_task_can_be_played_and_searched_as_it_is_written(kind, tmp_path):
    path, _ = write_starter(str(tmp_path / "mine"), kind)
    task, settings = load_task(str(path)), load_settings(None, ["search.simulations=2", "eval.quality=false"])
    scenario = load_split(task, DataSettings(), "test").scenarios[0]
    models = {
        role: FakeModel(estimator="logprobs") for role in ("actor", "reference", "reader", "counterpart", "judge")
    }
    row = await episode_job(task, settings, "standard")(EpisodeSpec("standard", 0, scenario, random_persona(0)), models)
    assert (task.spec.name, row.success is None) == ("mine", False)
    assert (await search_job(task, settings)(Root(0, scenario, random_persona(0)), models))[0]["stop"] == "searched"
    with pytest.raises(UserError, match="exists already"):
        write_starter(str(tmp_path / "mine"), kind)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda task: task.pop("strategies"), "strategies: Field required"),
        (lambda task: task.update(max_turns=10_000), "max_turns: Input should be less than or equal to 200"),
        (lambda task: task.update(seting="x"), "Did you mean setting?"),
        (lambda task: task["outcome"].update(anchor="rent"), "'rent' is not among the facts"),
        (
            lambda task: task["roles"]["landlord"].update(brief="{{ tenant_limit }}"),
            "roles.landlord.brief uses 'tenant_limit'",
        ),
        (lambda task: task["opening"][0].update(text="{{ flat "), "opening.0.text is not a valid template"),
        (lambda task: task.update(prompts={"critic": "{% if %}"}), "prompts.critic is not a valid template"),
    ],
)
def test_a_bad_task_file_is_reported_by_field(change, message, tmp_path):
    path, _ = write_starter(str(tmp_path / "mine"), "price")
    task = yaml.safe_load(path.read_text())
    change(task)
    path.write_text(yaml.safe_dump(task))
    with pytest.raises(UserError, match=re.escape(message)):
        load_task(str(path))


def test_templates_run_in_a_sandbox():
    with pytest.raises(UserError, match="unsafe"):
        SALARY.fill("{{ job.__class__.__mro__ }}", Scenario("", "", {"job": "Cook"}), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 5000 + "]" * 5000, "nested more than 32"),
        ("a: &a [*a]", "nested more than 32"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "more than 100,000 values",
        ),
        ("#" * 2**21, "over 1,048,576 bytes"),
    ],
    ids=["deep", "circular", "aliases", "large"],
)
def test_yaml_beyond_the_limits_is_refused(text, message, tmp_path):
    (tmp_path / "task.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_task(str(tmp_path / "task.yaml"))


async def test_a_higher_salary_is_better_and_the_limit_is_a_floor():
    from negotiation.agents.counterparts.rules import RuleCounterpart
    from negotiation.game.temperament import Temperament

    scenarios = [
        each for split in ("train", "valid", "test") for each in load_split(SALARY, DataSettings(), split).scenarios
    ]
    job = next(each for each in scenarios if each.facts["job"].startswith("Data analyst"))
    assert (job.facts["first_offer"], job.facts["candidate_limit"]) == (48_000, 49_000)
    recruiter = RuleCounterpart(SALARY, job, Temperament(0.5, 2, 1, 5, 0.8))
    episode = await at_the_table(SALARY, job, Reciting("I hoped for €58,000.", "How about €54,000?"), recruiter)
    assert SALARY.outcome.worth(job, SALARY.agent, episode.turns[-1].verdict) == 0.75
    lines = [negotiation.Message("candidate", f"I would take €{amount}.") for amount in ("48,500", "50,000")]
    assert [breaks_limit(SALARY, said(SALARY, job), line) for line in lines] == [True, False]


@pytest.mark.parametrize("theirs", [(3, 4, 5), (5, 4, 3), (4, 5, 3)])
def test_pareto_efficiency_agrees_with_trying_every_division(theirs):
    scenario, split = camp(5, 4, 3, *theirs), CAMPSITE.outcome
    points = {
        own: (
            sum(a * b for a, b in zip(own, (5, 4, 3), strict=True)),
            sum((3 - a) * b for a, b in zip(own, theirs, strict=True)),
        )
        for own in product(range(4), repeat=3)
    }
    for own, (mine, yours) in points.items():
        beaten = any(a >= mine and b >= yours and a + b > mine + yours for a, b in points.values())
        assert split.is_efficient(scenario, "camper", dict(zip(split.items, own, strict=True))) != beaten


@pytest.mark.parametrize(
    ("deal", "counts", "expected"),
    [
        ("Yes", "310", (True, 19, True)),
        ("Yes", "013", (True, 13, False)),
        ("No", "310", (False, 5, None)),
        ("Yes", "3?0", (None, None, None)),
    ],
)
async def test_a_split_is_scored_by_points_and_efficiency(deal, counts, expected):
    def judge(request, sample):
        item = re.search(r"how many of the 3 \((\w+)\)", request.messages[0]["content"])
        if not item:
            return deal
        answer = dict(zip(CAMPSITE.outcome.items, counts, strict=True))[item[1]]
        return "Hm" if answer == "?" else letter_of(request, answer)

    models = {"actor": FakeModel(), "counterpart": FakeModel(), "judge": FakeModel(judge)}
    job = episode_job(CAMPSITE, load_settings(None, ["eval.quality=false"]), "standard")
    row = await job(EpisodeSpec("standard", 0, camp(5, 4, 3, 3, 4, 5), random_persona(0)), models)
    assert (row.success, row.scores.get("points"), row.scores.get("pareto")) == expected
    assert "food 5" in models["actor"].seen and "food 5" not in models["counterpart"].seen + models["judge"].seen


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "metric", "more"), [("salary", "sl_clipped", "counterpart=rules"), ("campsite", "points", "rounds=2")]
)
def test_the_examples_go_through_a_whole_run(local_ray, server, in_prose, tiny_model, name, metric, more, tmp_path):
    def haggle(body):
        answer = completion(body)
        if name == "salary" and (offers := re.findall(r"€(\d+)", body["messages"][-1]["content"])):
            answer["choices"][0]["message"]["content"] = f"How about €{int(offers[0]) + body['seed'] % 9000}?"
        return 200, answer

    from tests.fake_server import completion

    server.interfere = haggle
    small = [
        "limit=3",
        "search.rechecks=0",
        "search.simulations=1",
        "dpo.epochs=1",
        # The random model, which writes in the second round, needs this many to come upon the end of a sentence.
        "generation.max_tokens=120",
        "train.max_length=2048",
    ]
    small += [f"models.actor.name={tiny_model}", "eval.quality=false", "eval.max_turns=2", "agents=[standard,dmna]"]
    metrics = negotiation.run(in_prose(f"task={ROOT}/examples/{name}/task.yaml", more, *small))
    assert (metrics["ranking"]["metric"], metrics["untuned"], metrics["agents"]["dmna"][metric]["n"]) == (metric, [], 3)
    assert (tmp_path / "run/rounds/1/policy").is_dir() == (more == "rounds=2")
