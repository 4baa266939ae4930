"""The agent that is served by default, against scripted suppliers. What these tests ask of it comes from its manners
and its candidates, so they hold for any sensible weights."""

import io
import re
import shlex
from contextlib import ExitStack

import pytest

from negotiation import Act, Scenario, UserError
from negotiation.cli import main
from negotiation.commands.settings import settings_for_a_run
from negotiation.tasks.starter import write_starter
from tests.samples import PARTS
from tests.serving.endpoint import Caller, last, saying, service_of

TARGET, LIMIT, TURNS = 4.1, 4.6, 10
PRICE = {"item": "bolts", "list_price": 4.9, "buyer_target": TARGET, "buyer_limit": LIMIT}
ORDER = {"part": "bolts", "list_price": 4.9, "price_target": TARGET, "price_limit": LIMIT, "days_limit": 14}
BEST = {"days": 90, "delivery": "delivered"}
LIST = {"price": 4.9, "days": 0, "delivery": "collected"}


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts a server that names no agent and no model."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as running:
        yield lambda *settings: running.enter_context(Caller(*running.enter_context(service_of(*settings))))


class Supplier:
    """The other side of one conversation. `offers` are the agent's so far."""

    def __init__(self, caller, facts, route="kept", in_prose=False):
        self.caller, self.facts, self.route, self.in_prose = caller, facts, route, in_prose
        self.task, self.scenario = caller.service.scene.task, Scenario("", "", facts)
        self.issues = [each.name for each in self.task.deal.position(self.scenario, "buyer").issues]
        self.history, self.offers = [], []
        if route == "kept":
            self.conversation = caller.start(scenario=facts)
        if len(self.issues) == 1:
            self._hear(self.conversation if route == "kept" else caller.complete(scenario=facts))

    def _hear(self, answer):
        self.deal, self.words, self.act = answer["deal"], last(answer)["content"], last(answer)["act"]
        self.history.append({name: last(answer)[name] for name in ("role", "content", *["act"] * (not self.in_prose))})
        self.offers += [self.act["terms"]] * (self.act["kind"] == "offer")

    def say(self, text=None, kind=None, **terms):
        self.history.append({"role": "user"} | saying(text, kind, **terms))
        if self.route == "kept":
            return self._hear(self.caller.say(self.conversation, text, kind, **terms))
        return self._hear(self.caller.complete(*self.history, scenario=self.facts))

    def own(self, terms):
        return {name: terms[name] for name in self.issues}

    def offer(self, terms):
        """Offers those of the terms that the task has, and confirms them if they are offered back."""
        terms = self.own(terms)
        if not self.in_prose:
            return self.say(None, "offer", **terms)
        sentence = self.task.deal.sentence(Act("offer", terms), None, self.scenario)
        self.say(f"I can do ${terms['price']:.2f}" if len(terms) == 1 else sentence)
        return self.say("yes") if "Shall we close" in self.words else None

    def hold(self, terms, until=TURNS + 2):
        """Repeats an offer until the end, or until the agent has made so many."""
        for _ in range(TURNS + 1):
            if self.is_open and len(self.offers) < until:
                self.offer(terms)

    @property
    def is_open(self):
        return not self.offers or self.deal["status"] == "open"


WAYS = [(route, in_prose) for route in ("kept", "stateless") for in_prose in (False, True)]
DEALS = {"price": ("bargain", PRICE), "terms": (PARTS.file, ORDER)}


@pytest.fixture(params=DEALS)
def deal(request):
    return DEALS[request.param]


@pytest.fixture(params=WAYS, ids=lambda way: f"{way[0]}-{'prose' if way[1] else 'typed'}")
def way(request):
    return request.param


@pytest.fixture
def supplier(serve, deal, way):
    return Supplier(serve(f"task={deal[0]}"), deal[1], *way)


def worth(terms):
    """To the buyer: 1 at its target, and 0 at its limit."""
    price = (LIMIT - terms["price"]) / (LIMIT - TARGET)
    if len(terms) == 1:
        return price
    return 0.5 * price + 0.4 * (terms["days"] - 14) / (90 - 14) + 0.1 * (terms["delivery"] == "delivered")


@pytest.mark.parametrize("price", [4.31, LIMIT])
def test_one_who_holds_firm_within_the_limit_gets_a_deal(supplier, price):
    supplier.hold(firm := {"price": price, "days": 14, "delivery": "collected"})
    assert supplier.deal == {"status": "agreed", "terms": supplier.own(firm)}


def test_an_offer_that_is_first_made_in_the_very_last_turn_gets_a_deal(supplier):
    supplier.hold(LIST, until=TURNS)
    assert len(supplier.offers) == TURNS and supplier.is_open
    supplier.offer(late := {"price": 4.59, "days": 14, "delivery": "collected"})
    assert supplier.deal == {"status": "agreed", "terms": supplier.own(late)}


def test_one_who_never_moves_draws_half_of_the_way_at_most_by_half_time_and_is_told_the_end(supplier):
    supplier.hold(LIST)
    worths = [worth(each) for each in supplier.offers]
    assert len(worths) == TURNS and min(worths[: TURNS // 2]) >= 0.5 - 1e-9
    assert len({round(each, 9) for each in worths[:-2]}) <= 3 and min(worths) >= 0
    assert supplier.deal["status"] == "expired" and supplier.words == "This negotiation is over, with no deal."
    if supplier.route == "stateless":
        supplier.offer({"price": TARGET} | BEST)
        assert supplier.deal["status"] == "expired"


def test_a_generous_one_is_accepted_after_one_counter_at_most(supplier):
    before, generous = len(supplier.offers), {"price": 4.05} | BEST
    supplier.hold(generous, until=before + 2)
    assert supplier.deal == {"status": "agreed", "terms": supplier.own(generous)}
    assert sum(each != supplier.own(generous) for each in supplier.offers[before:]) <= 1


@pytest.mark.parametrize("knows_their_interests", [True, False])
def test_one_who_cares_only_for_days_is_offered_days_and_no_more_money(serve, way, tmp_path, knows_their_interests):
    text = PARTS.file.read_text()
    if not knows_their_interests:
        text = text[: text.index("    supplier:\n      price")].replace("sides: [buyer, supplier]", "sides: [buyer]")
    (tmp_path / "task.yaml").write_text(text.replace("scenarios: cases.csv", ""))
    supplier = Supplier(serve("task=task.yaml"), ORDER, *way)
    supplier.offer(LIST)
    supplier.hold(supplier.offers[0] | {"days": 0})
    assert min(each["days"] for each in supplier.offers) < 90
    assert {each["price"] for each in supplier.offers} == {supplier.offers[0]["price"]}


def test_no_first_offer_shows_the_target_or_the_limit(serve, deal):
    caller, beyond = serve(f"task={deal[0]}"), set()
    for cents in range(400, 440, 2):
        target = cents / 100
        supplier = Supplier(caller, {name: target if each == TARGET else each for name, each in deal[1].items()})
        supplier.hold(LIST, until=1)
        (first,) = supplier.offers
        assert 4.9 - 2 * (4.9 - target) <= first["price"] < target and first.get("days") != 14
        beyond.add(round((target - first["price"]) / (4.9 - target), 1))
    # A fixed distance would show the target just as well.
    assert len(beyond) > 4


def test_under_approval_a_deal_at_the_last_word_is_pending(serve):
    supplier = Supplier(caller := serve("serve.approval=true"), PRICE, in_prose=True)
    supplier.hold(LIST, until=TURNS)
    supplier.offer({"price": 4.31})
    assert supplier.deal == {"status": "pending", "terms": {"price": 4.31}}
    assert caller.operate(supplier.conversation, "approve")["deal"]["status"] == "agreed"


@pytest.mark.parametrize("route", ["kept", "stateless"])
def test_terms_that_are_offered_back_at_the_last_word_give_no_further_turn(serve, route):
    supplier = Supplier(serve(), PRICE, route, in_prose=True)
    supplier.hold(LIST, until=TURNS)
    supplier.say("I can do $4.31")
    assert supplier.is_open and supplier.offers[-1] == {"price": 4.31}
    supplier.say("I can do $4.50")
    assert supplier.deal["status"] == "expired"


def test_without_manners_the_turns_run_out_on_a_good_offer(serve):
    supplier = Supplier(serve("manners=false"), PRICE)
    supplier.hold(LIST, until=TURNS)
    supplier.offer({"price": 4.31})
    assert supplier.deal["status"] == "expired"


@pytest.mark.parametrize("language", ["en", "de", "fr", "es", "zh"])
def test_prose_that_nobody_reads_costs_no_turn_and_is_told_what_to_type(serve, way, language):
    supplier = Supplier(serve(f"task={PARTS.file}"), ORDER | {"language": language}, *way)
    supplier.say(None, "offer", **LIST)
    for _ in range(TURNS + 1):
        supplier.say("4.10 at 90 days, and we deliver")
    assert supplier.is_open and len(supplier.offers) == 1
    (sentence,) = re.findall(r'"([^"]*90[^"]*)"', supplier.words)
    supplier.say(sentence)
    supplier.say("yes")
    assert supplier.deal == {"status": "agreed", "terms": supplier.offers[0]}


def test_a_reader_is_called_only_if_a_model_is_named(serve, server):
    assert not serve(f"task={PARTS.file}").service.endpoints
    for role in ("reader", "default"):
        caller = serve(f"task={PARTS.file}", f"models.{role}.base_url={server.url}")
        assert list(caller.service.endpoints) == [("generalist", "reader")]


def run(*arguments):
    with pytest.raises(SystemExit, match="0"):
        main(arguments)


@pytest.mark.parametrize("kind", ["price", "terms", "split"])
def test_init_ends_with_a_command_that_serves_the_task_with_no_model(serve, kind, capsys, monkeypatch):
    run("init", "my folder/mine", "--kind", kind)
    program, command, *arguments = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert (program, command) == ("negotiate", "serve")
    # Only Ray Serve is left out.
    callers = []
    monkeypatch.setattr("negotiation.commands.serve.serve", lambda asked: callers.append(serve(asked)))
    run(command, *arguments)
    (caller,) = callers
    assert list(caller.service.agents) == ["generalist"] and not caller.service.endpoints
    conversation = caller.say(caller.start(), None, "talk")
    assert caller.say(conversation, None, "accept")["deal"]["status"] == "agreed"


def test_the_terminal_says_what_can_be_typed(serve, capsys, monkeypatch, without_ray):
    write_starter("mine", "terms")
    monkeypatch.setattr("sys.stdin", io.StringIO("Hello\nyes\nyes\n"))
    run("chat", "task=mine/task.yaml", "serve.scenario=sample")
    printed = capsys.readouterr().out
    assert "name models.reader" in printed and "Agreed: we have a deal at $" in printed


def test_a_recipe_a_run_and_a_task_without_a_deal_keep_their_own_agents(serve, tmp_path):
    (tmp_path / "recipe.yaml").write_text("agents: [fixed-10]")
    assert settings_for_a_run("recipe.yaml", []).agents == ("fixed-10",)
    assert "generalist" not in settings_for_a_run(None, ["task=donation"]).agents
    run("eval", "agents=fixed-30", "limit=2", "out=evaluated")
    assert list(serve("out=evaluated").service.agents) == ["fixed-30"]
    with pytest.raises(UserError, match="not a run folder"):
        settings_for_a_run(None, ["out=evaluatde"])


def test_what_is_assumed_of_the_other_side_is_shown_to_nobody(serve, tmp_path):
    _, sheet = write_starter("mine", "terms")
    lines = sheet.read_text().splitlines()
    sheet.write_text("\n".join(f"{row or 'id'},{line}" for row, line in enumerate(lines)))
    own = ["task=mine/task.yaml", "out=run"]
    caller = serve(*own, "serve.scenario=2", "serve.details=true")
    conversation = caller.say(caller.start(), None, "talk")
    caller.say(conversation, None, "accept")
    run("export", "conversations", "out=run")
    run("eval", *own, "agents=[generalist,fixed-10]", "limit=4")
    run("export", "agent", "out=run", "agents=generalist")
    files = [*tmp_path.glob("exported-*/*"), tmp_path / "run/report.html", tmp_path / "run/metrics.json"]
    shown = [str(caller.operate(conversation)), *(each.read_text() for each in files)]
    assert len(files) > 5 and not any(re.search(r"agency\S+s (fee|weeks|support):", each) for each in shown)
    assert list(serve("out=exported-agent").service.agents) == ["generalist"]
    run("report", "out=run", "report.private=true")
    assert re.search(r"fee: weight\D*?0\.\d", private := (tmp_path / "run/report.html").read_text())
    assert not re.search(r"fee: weight\D*?\$", private)
