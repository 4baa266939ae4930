"""Firm requirements, and cases in which one side can agree to nothing."""

import asyncio
import json
from pathlib import Path

import pandas
import pytest
import yaml

import negotiation
from negotiation import Act, UserError, load_settings
from negotiation.agents.acts.reader import Reader
from negotiation.config import DataSettings
from negotiation.core.dialogue import Dialogue, Message, Scenario
from negotiation.game.position import Demands
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from tests.samples import CAMPSITE, PARTS, order
from tests.serving.endpoint import Caller, last, service_of

ROW = {"part": "bolts", "list_price": 50, "price_target": 30, "price_limit": 45, "days_limit": 0, "supplier_floor": 35}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def task_with(*rows, only=None, outcome=(), **interests):
    """The sample task with these rows, on `only` one issue, and with some of each role's interests changed."""
    task = yaml.safe_load((PARTS.folder / "task.yaml").read_text())
    outcome = task["outcome"] = task["outcome"] | dict(outcome)
    for fact in task["facts"].values():
        fact["optional"] = "private_to" in fact or fact.get("optional", False)
    for role, changed in interests.items():
        outcome["interests"][role] |= changed
    for part in (outcome["issues"], *outcome["interests"].values()) if only else ():
        for name in part.keys() - {only, "no_deal"}:
            del part[name]
    Path("task.yaml").write_text(yaml.safe_dump(task, sort_keys=False))
    cases = [{"id": f"case-{place}"} | ROW | row for place, row in enumerate(rows or [{}])]
    pandas.DataFrame(cases).to_csv("cases.csv", index=False)
    return ["task=task.yaml", "data.test=cases.csv"]


def played(server, side, *settings):
    """Each agent against the league: by episode its row, and the terms of each side's offers and acceptances."""
    model = ["models.default.name=fake", f"models.default.base_url={server.url}", "wording=template"]
    asked = [f"out={side}", f"side={side}", "agents=[random,fixed-30,script]", "eval.episodes=24", *model]
    negotiation.evaluate(load_settings(None, [*asked, *settings]))
    rows = pandas.read_parquet(f"{side}/episodes").to_dict("records")
    assert len(rows) == 72
    for row in rows:
        turns, opening = json.loads(row["transcript"]), json.loads(row["opening"])
        assert not any(turn.get("replaced") for turn in turns)
        acts = {"agent": [turn["act"] for turn in turns], "other": [turn.get("reply_act") for turn in turns]}
        acts["other"] += [each.get("act") for each in opening]
        row["named"] = {who: [act["terms"] for act in own if act and act.get("terms")] for who, own in acts.items()}
    return rows


class AtMost(float):
    def __contains__(self, value):
        return value <= self


FIRM_BUYER = {"price_target": 41.237, "price_limit": 41.237}
FIRM_SUPPLIER = {"price": {"best": "supplier_floor", "limit": "supplier_floor", "weight": 0.6}}
FIRM = {
    "one of three issues": ("buyer", {"price": AtMost(41.237)}, [FIRM_BUYER], {}),
    "an issue with options": ("buyer", {"days": [90]}, [{"days_limit": 90}], {}),
    "the only issue": ("buyer", {"price": AtMost(41.237)}, [FIRM_BUYER], {"only": "price"}),
    "all issues": (
        "buyer",
        {"price": AtMost(41.237), "days": [90], "delivery": ["delivered"]},
        [FIRM_BUYER | {"days_limit": 90}],
        {"buyer": {"delivery": {"values": {"collected": -1, "delivered": 1}}, "no_deal": 0.3}},
    ),
    "a figure of the task file": (
        "supplier",
        {"days": AtMost(30)},
        [],
        {"supplier": {"days": {"best": 30, "limit": 30}}},
    ),
    "the supplier's only issue": ("supplier", {"price": [35]}, [], {"only": "price", "supplier": FIRM_SUPPLIER}),
}


@pytest.mark.parametrize("side", ["buyer", "supplier"])
@pytest.mark.parametrize(("role", "required", "rows", "changes"), FIRM.values(), ids=FIRM)
def test_a_firm_requirement_is_in_every_offer_and_deal(server, short_tuning, side, role, required, rows, changes):
    episodes = played(server, side, *task_with(*rows, **changes))
    named = [terms for row in episodes for terms in row["named"]["agent" if side == role else "other"]]
    deals = [json.loads(row["terms"]) for row in episodes if row["success"]]
    assert len(deals) > 10 and all(terms[name] in met for terms in named + deals for name, met in required.items())
    assert all(row["feasible"] and not row["violation"] and 0 <= row["se"] <= 1 for row in episodes)


FIRM_DAYS = {"days": {"best": "days_limit", "limit": "days_limit"}}
NO_DIRECTION = {"days": {"values": {0: 0, 14: 0.5, 30: 1, 60: 0.5, 90: 0}}}
NO_DEAL = {
    "a limit beyond every option": ("buyer", [{"days_limit": 120}], {}),
    "a best and a limit beyond them": (
        "buyer",
        [{"days_limit": 120}],
        {"buyer": {"days": {"best": 200, "limit": "days_limit"}}},
    ),
    "a firm value that is no option": (
        "buyer",
        [{"days_limit": 45}],
        {"only": "days", "buyer": FIRM_DAYS, "supplier": NO_DIRECTION},
    ),
    "no option of any worth": (
        "buyer",
        [{"days_limit": -1}],
        {"buyer": {"delivery": {"values": {"collected": -1, "delivered": "days_limit"}}}},
    ),
    "a better offer elsewhere": (
        "supplier",
        [{"supplier_floor": 35}],
        {"only": "price", "supplier": {"no_deal": "supplier_floor"}},
    ),
}


@pytest.mark.parametrize("side", ["buyer", "supplier"])
@pytest.mark.parametrize(("role", "rows", "changes"), NO_DEAL.values(), ids=NO_DEAL)
def test_a_side_that_can_agree_to_nothing_names_no_terms_and_leaves(server, short_tuning, side, role, rows, changes):
    for row in played(server, side, *task_with(*rows, **changes)):
        assert (row["stop"], row["feasible"], row["violation"]) == ("walk_away", 0, 0)
        assert not row["named"]["agent" if side == role else "other"]


def position_of(role, **facts):
    return load_task("task.yaml").deal.position(Scenario("", "", ROW | facts), role)


@pytest.mark.parametrize(
    ("role", "changes", "facts", "direction"),
    [
        ("buyer", {}, FIRM_BUYER, -1),
        ("supplier", {}, {"supplier_floor": 50}, 1),
        ("buyer", {"supplier": {"price": {"best": "list_price", "limit": 10}}}, FIRM_BUYER, -1),
        ("buyer", {"supplier": {"price": {"best": 10, "limit": 60}}}, FIRM_BUYER, 1),
        ("buyer", {"supplier": FIRM_SUPPLIER}, FIRM_BUYER, 0),
        ("supplier", {"supplier": FIRM_SUPPLIER}, {}, 0),
    ],
    ids=["their guess", "its own guess", "a public fact", "constants", "both are firm", "only their private facts"],
)
def test_a_firm_side_takes_a_better_price_where_the_task_shows_which_is_better(role, changes, facts, direction):
    task_with(only="price", **changes)
    position = position_of(role, **facts)
    allowed = [position.allows({"price": position.opening["price"] + step}) for step in (-1, 0, 1)]
    assert allowed == [direction < 0, True, direction > 0]


@pytest.mark.parametrize(
    ("theirs", "allowed"),
    [({}, [60, 90]), ({"days": {"values": {0: 0, 14: 0, 30: 1, 60: 2, 90: 3}}}, [0, 14, 30]), (NO_DIRECTION, [])],
)
def test_a_firm_value_between_two_options_allows_those_on_the_better_side(theirs, allowed):
    task_with(only="days", buyer=FIRM_DAYS, supplier=theirs)
    position = position_of("buyer", days_limit=45)
    assert [days for days in (0, 14, 30, 60, 90) if position.allows({"days": days})] == allowed
    assert position.can_agree == bool(allowed)


def test_on_a_shared_issue_the_other_side_shows_no_direction():
    task_with(only="price", outcome={"issues": {"price": {"type": "amount", "shared": True}}})
    assert not position_of("buyer", **FIRM_BUYER).allows({"price": 40})


@pytest.mark.parametrize("only", ["price", None])
def test_a_firm_buyer_does_not_offer_more_than_was_asked(only):
    task_with(only=only)
    position, asked = position_of("buyer", **FIRM_BUYER), {"price": 39, "days": 0, "delivery": "collected"}
    assert position.package(position.top)["price"] == 41.237
    assert position.package(position.top, Demands(True, asked, asked))["price"] == 39


def test_a_served_buyer_who_is_firm_agrees_to_a_lower_price(server):
    settings = task_with(FIRM_BUYER, only="price")
    with (
        service_of("out=run", "agents=fixed-30", f"models.default.base_url={server.url}", *settings) as running,
        Caller(*running) as caller,
    ):
        answer = caller.say(caller.start(case="case-0"), kind="offer", price=39)
        assert answer["deal"] == {"status": "agreed", "terms": {"price": 39}}


@pytest.mark.parametrize("changes", [{}, {"supplier": FIRM_SUPPLIER}], ids=["a floor", "exact"])
def test_a_firm_supplier_reads_a_lower_sum_as_the_buyers_offer(changes):
    task_with(only="price", outcome={"language": "en"}, **changes)
    asked = Message("supplier", "", act=Act("offer", {"price": 50.0}))
    dialogue = Dialogue(Scenario("", "", ROW | {"supplier_floor": 50}), (asked,))
    act = asyncio.run(Reader(load_task("task.yaml", "supplier")).read(dialogue, "buyer", "My budget this year: €42."))
    assert (act.kind, act.terms) == ("offer", {"price": 42})


def test_two_firm_requirements_that_differ_leave_no_deal(server, short_tuning):
    episodes = played(server, "buyer", *task_with(FIRM_BUYER, supplier=FIRM_SUPPLIER))
    assert not any(row["feasible"] or row["success"] for row in episodes)


def test_a_firm_requirement_does_not_change_how_the_other_issues_are_conceded():
    task_with(only="price")
    alone = load_task("task.yaml").deal.position(Scenario("", "", ROW), "buyer")
    task_with(buyer={"delivery": {"values": {"collected": 0, "delivered": 0}, "weight": 0}})
    beside = load_task("task.yaml").deal.position(Scenario("", "", ROW | {"days_limit": 90}), "buyer")
    for share in (0, 0.25, 0.5, 1):
        assert beside.package(share * beside.top)["price"] == alone.package(share * alone.top)["price"]


def test_a_file_with_such_rows_trains_and_says_which_can_have_no_deal(capsys):
    rows = [FIRM_BUYER, {"days_limit": 120}, {"days_limit": 90}, {}] * 5
    task, _ = task_with(*({"part": f"part {place}"} | row for place, row in enumerate(rows)))
    tiny = ["agents=prodsp", "planner.name=tiny", "ppo.updates=2", "ppo.episodes=32", "wording=template"]
    metrics = negotiation.run(load_settings(None, ["out=run", task, *tiny, "ppo.validation_cases=8"]))
    assert metrics["agents"]["prodsp"]["violations"]["mean"] == 0
    assert "can agree to no terms in 5 of the scenarios in " in capsys.readouterr().err


@pytest.mark.ray
def test_models_and_searches_hold_a_firm_requirement_and_name_nothing_where_no_deal_is_possible(
    tmp_path, on_server, local_ray
):
    task_with(FIRM_BUYER, {"part": "nuts", "days_limit": 120})
    asked = [f"task={tmp_path}/task.yaml", "designs.own.decider=terms", "agents=[standard,gdp-zero,own]", "limit=4"]
    asked += ["search.simulations=2", "eval.quality=false"]
    negotiation.evaluate(on_server(*asked, f"data.test={tmp_path}/cases.csv", acts="binding"))
    named = {"case-0": set(), "case-1": set()}
    for row in pandas.read_parquet("run/episodes").itertuples():
        acts = [turn["act"] for turn in json.loads(row.transcript)]
        named[row.scenario_id] |= {act["terms"]["price"] for act in acts if act.get("terms")}
    assert max(named["case-0"]) == 41.237 and not named["case-1"]
    (tmp_path / "train.csv").write_text((tmp_path / "cases.csv").read_text())
    task_with({"part": "washers"})
    negotiation.mine(on_server(*asked, f"data.train={tmp_path}/train.csv", f"out={tmp_path}/mined", acts="binding"))
    assert set(pandas.read_parquet("mined/searches").scenario_id) == set(named)


def test_a_served_agent_holds_a_firm_requirement_and_leaves_where_no_deal_is_possible(server):
    settings = task_with(FIRM_BUYER, {"days_limit": 120})
    with (
        service_of("out=run", "agents=fixed-30", f"models.default.base_url={server.url}", *settings) as running,
        Caller(*running) as caller,
    ):
        best = {"days": 90, "delivery": "delivered"}
        firm = caller.say(caller.start(case="case-0"), kind="offer", price=41.238, **best)
        assert (firm["deal"]["status"], last(firm)["act"]["terms"]["price"]) == ("open", 41.237)
        assert caller.say(firm, kind="offer", price=41.237, **best)["deal"]["status"] == "agreed"
        hopeless = caller.start(case="case-1")
        for _ in range(2):
            if hopeless["deal"]["status"] == "open":
                hopeless = caller.say(hopeless, kind="offer", price=1, **best)
        assert hopeless["deal"] == {"status": "left", "terms": None}


def test_an_agent_of_ones_own_cannot_name_terms_beside_a_firm_requirement():
    task, _ = task_with(FIRM_BUYER)
    env = negotiation.Env(load_settings(None, [task, "data.test=cases.csv"]), "test")
    env.reset(seed=0)
    _, _, _, _, info = env.step(Act("offer", {"price": 41.238, "days": 90, "delivery": "delivered"}))
    env.close()
    assert [each for each in info["dialogue"].messages if each.speaker == "buyer"][-1].act.kind == "talk"


def test_a_row_that_is_turned_round_is_still_refused_after_a_firm_one():
    task_with(FIRM_BUYER, {}, {"price_target": 45, "price_limit": 30}, supplier=FIRM_SUPPLIER)
    with pytest.raises(UserError, match=r"line 4: .* for the buyer, the limit on price lies on the other side"):
        load_split(load_task("task.yaml"), DataSettings(test="cases.csv"), "test")


@pytest.mark.parametrize(
    ("buyer", "message"),
    [
        ({"days": {"best": 120, "limit": 120}}, "no value of days is within the limit"),
        ({"days": {"best": 200, "limit": 120}}, "no value of days is within the limit"),
        ({"no_deal": 5}, "even its best terms do not reach no_deal"),
    ],
)
def test_a_task_file_that_rules_out_every_deal_is_a_mistake(buyer, message):
    task_with(buyer=buyer)
    with pytest.raises(UserError, match=f"for the buyer, {message}"):
        load_task("task.yaml").checked(order())


def test_a_split_in_which_everything_is_worth_less_than_no_deal_is_a_mistake():
    scenario = load_split(CAMPSITE, DataSettings(), "test").scenarios[0]
    worthless = dict.fromkeys(CAMPSITE.deal.points[CAMPSITE.agent].values(), 0.1)
    with pytest.raises(UserError, match="even its best terms do not reach no_deal"):
        CAMPSITE.checked(Scenario("", "", {**scenario.facts, **worthless}))


def test_a_guess_never_leaves_a_side_without_room():
    """The guess reaches up to 40 beyond the buyer's limit, and no price is above 100."""
    task, case = load_task("terms-bench"), Scenario("", "", {"buyer_limit": 95.0})
    assert all(task.completed(case, seed).facts["seller_limit"] < 100 for seed in range(100))


def test_an_unknown_side_is_guessed_to_meet_a_firm_requirement_in_some_cases():
    task_with(only="price", supplier=FIRM_SUPPLIER)
    task, case = load_task("task.yaml", "supplier"), Scenario("", "", {"list_price": 50.0, "supplier_floor": 35.0})
    buyers = [task.deal.position(task.completed(case, seed), "buyer") for seed in range(100)]
    assert 20 < sum(each.allows({"price": 35.0}) for each in buyers) < 80
