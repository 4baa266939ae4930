import asyncio
import base64
import hashlib
import re
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from html.parser import HTMLParser

import matplotlib
import pytest
from markupsafe import Markup

from negotiation import Dialogue, Scenario, load_settings
from negotiation.evaluation.comparison import compare
from negotiation.evaluation.report import charts, excerpts, figures
from negotiation.evaluation.report.labels import figure
from negotiation.evaluation.report.page import ReportSource, render_report
from negotiation.evaluation.report.redaction import Redaction
from negotiation.evaluation.report.summary import finding
from negotiation.evaluation.stage.episode_job import EpisodeSpec
from negotiation.evaluation.stage.stored import Subject, as_row, from_row
from negotiation.game.personas import assigned_persona
from negotiation.methods.dmna.search_job import Root
from negotiation.runtime.store.folder import RunFolder
from negotiation.runtime.store.tables import PAIRS, SEARCHES, encoded
from negotiation.stages.data import load_split
from negotiation.tasks import load_task
from tests.evaluation.test_metrics import episode, turn
from tests.fake_model import FakeModel
from tests.samples import episode_job, search_job

ROLES = ("actor", "reference", "policy", "counterpart", "judge", "critic", "moderator")
HOSTILE = """</script><script>alert("x")</script><img src=x onerror='y'> {{ 7*7 }} $a_$ &amp;"""


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def all(self, name=None):
        """Descendants by tag, .class or #id."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                classes = [f".{each}" for each in child.attributes.get("class", "").split()]
                found += [child] * (name in (None, child.tag, f"#{child.attributes.get('id')}", *classes))
                found += child.all(name)
        return found

    def one(self, name):
        return self.all(name)[0]


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag, attributes):
        element = Element(tag, dict(attributes))
        self.open[-1].children.append(element)
        if tag not in ("meta", "input"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


@cache
def played(task_name):
    """The settings, two agents' episodes and two searches with their pairs."""
    settings, task = load_settings(None, [f"task={task_name}"]), load_task(task_name)
    scenarios = load_split(task, settings.data, "test").scenarios[:4]
    models = {role: FakeModel(estimator="logprobs") for role in ROLES}
    cases = [(index, each, assigned_persona(index, 4, 0, held_out=True)) for index, each in enumerate(scenarios)]
    episodes = {
        agent: [
            as_row(asyncio.run(episode_job(task, settings, agent)(EpisodeSpec(agent, *case), models))) for case in cases
        ]
        for agent in ("standard", "dmna")
    }
    searches = [asyncio.run(search_job(task, settings)(Root(*case), models)) for case in cases[:2]]
    return settings.resolved(), episodes, searches


class Run:
    """What a report is made from, for a test to change."""

    def __init__(self, path, task="bargain"):
        settings, self.episodes, self.searches = deepcopy(played(task))
        self.folder = RunFolder(str(path))
        self.folder.manifest |= {"settings": settings, "versions": {"negotiation": "0.1.0"}}
        self.folder.stages["eval"] = {"anchor": "list_price" if task == "bargain" else None}
        protocol = {"name": "default", "task": task, "counterpart": "fake", "judge": "fake", "estimator": "logprobs"}
        protocol |= {"agent_role": load_task(task).agent, "counterpart_role": load_task(task).counterpart}
        protocol |= {"threshold": 0.5, "max_turns": 10, "split": "test", "scenarios": "built-in", "seed": 0}
        protocol["acts"] = "text"
        self.extra = {"protocol": protocol, "untuned": [], "caveats": {"standard": {}, "dmna": {}}, "notes": []}

    def save_searches(self):
        for number, (search, pairs) in enumerate(self.searches):
            self.folder.shards("searches").write(f"{number}.parquet", [encoded(search)], SEARCHES)
            self.folder.shards("pairs").write(f"{number}.parquet", pairs, PAIRS)

    def html(self):
        episodes = {name: list(map(from_row, rows)) for name, rows in self.episodes.items()}
        self.metrics = compare(episodes) | self.extra
        self.metrics |= {"finding": finding(self.metrics), "training": [], "about": {}}
        manifest, redaction = self.folder.manifest, Redaction(Subject(), private=True)
        source = ReportSource(
            "run",
            self.folder.stages["eval"]["anchor"],
            self.folder,
            redaction.data(manifest["settings"]),
            manifest["versions"],
        )
        return render_report(source, self.metrics, episodes, redaction)

    def page(self):
        parser = Parser()
        parser.feed(self.html())
        assert len(parser.open) == 1
        return parser.open[0]


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


@pytest.fixture
def blank_charts(monkeypatch):
    """Drawing is most of the cost of a page."""
    monkeypatch.setattr(charts, "_svg", lambda *_: Markup("<svg></svg>"))


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A run with every kind of content, and its page."""
    run = Run(tmp_path_factory.mktemp("run"))
    run.save_searches()
    run.extra |= {"untuned": ["dmna"], "notes": ["Too short."]}
    run.extra["caveats"] = {"standard": {}, "dmna": {"sr": ["Poor critics."], "empathy": ["Poor judge."]}}
    run.extra["corpus"] = {"dmna": {"examples": 1597, "accuracy": 0.425}, "planner": {"examples": 5, "bleu": 0.125}}
    run.episodes["dmna"][0]["transcript"][0] |= {"plan": ["greet", "agree"], "blocked": ["Take $9!"], "withheld": True}
    run.folder.manifest["settings"]["models"]["default"]["base_url"] = "http://me:hunter2@localhost/v1"
    summary = {"searches": 2, "pairs": 77, "dropped_pairs": 1, "missing": 0, "dropped_scenarios": 0}
    run.folder.stages["mine"] = {
        "summary": summary | {"stops": {"searched": 2}, "usage": run.searches[0][0]["usage"]},
        "judge_check": {"right": 6, "cases": 12, "passed": False},
    }
    history = [{"step": step, "reward": step / 1000, "kl": float("nan"), "note": "text"} for step in range(1000)]
    run.folder.stages["anything"] = {"summary": {"history": [*history, {"step": 1000, "clip_fraction": 0.1}]}}
    return run, run.page()


def sections(page):
    return [section.attributes["id"] for section in page.all("section")]


def test_the_contents_list_every_section_and_every_link_leads_somewhere(full):
    _, page = full
    assert sections(page) == [
        "ranking", "comparison", "differences", "corpus", "personas", "strategies", "turns", "offers", "costs",
        "mining", "searches", "training", "transcripts", "settings",
    ]  # fmt: skip
    assert [link.attributes["href"][1:] for link in page.one("nav").all("a")] == sections(page)
    ids = [each.attributes["id"] for each in page.all() if "id" in each.attributes]
    assert len(ids) == len(set(ids))
    assert {link.attributes["href"][1:] for link in page.all("a")} <= set(ids)


def test_the_page_asks_no_host_and_allows_only_its_own_script(full):
    _, page = full
    policy = next(each.attributes["content"] for each in page.all("meta") if "http-equiv" in each.attributes)
    (script,) = page.all("script")
    assert policy.startswith("default-src 'none';")
    assert f"script-src 'sha256-{base64.b64encode(hashlib.sha256(script.text.encode()).digest()).decode()}';" in policy
    targets = [
        value for each in page.all() for name, value in each.attributes.items() if name.endswith(("src", "href"))
    ]
    assert all(target.startswith("#") for target in targets)
    assert not re.search(r"url\(|@import", page.one("style").text)


def test_figures_carry_their_intervals_caveats_and_the_untuned_mark(full):
    run, page = full
    _, standard, dmna = page.one("#comparison").one("table").all("tr")
    assert "untuned" in dmna.text and "untuned" not in standard.text
    mean, interval = figure("sr", run.metrics["agents"]["dmna"]["sr"]).split(" ", 1)
    cell = dmna.all("td")[1]
    assert cell.text.startswith(f"{mean}\n") and interval in cell.text
    assert [mark.attributes["title"] for mark in dmna.all(".mark")] == ["Poor critics."]
    assert cell.all(".mark") and not standard.all(".mark")
    for section in ("#comparison", "#differences", "#personas"):
        assert "Poor critics." in page.one(section).one(".caveats").text
    marked = [each.text for each in page.one("#turns").all("figcaption") if each.all(".mark")]
    assert marked == ["Empathy"]
    assert "Too short." in page.one("header").text


def test_a_difference_is_within_noise_when_its_interval_holds_zero(full):
    run, page = full
    cells = page.one("#differences").all("td")
    estimates = [each for each in run.metrics["differences"][0]["metrics"].values() if each["low"] is not None]
    within = sum(each["low"] <= 0 <= each["high"] for each in estimates)
    no_gap = sum("alike" in each and not each["mean"] for each in run.metrics["differences"][0]["metrics"].values())
    assert sum("within noise" in cell.text for cell in cells) == within + no_gap > no_gap
    assert sum("beyond noise" in cell.text for cell in cells) == len(estimates) - within > 0


def test_an_agent_has_one_colour_in_tables_and_charts(full):
    _, page = full
    colours = {(each.text, each.one(".glyph").attributes["style"][-7:]) for each in page.all(".agent")}
    assert len(colours) == len(dict(colours)) == len(set(dict(colours).values())) == 3
    rewrites = str(page.one("#turns").one("svg"))
    assert dict(colours)["dmna"] in rewrites and dict(colours)["standard"] not in rewrites


def test_each_turn_has_its_critics_and_guard_beside_it(full):
    run, page = full
    shown = [each for each in page.all(".episode") if each.attributes["data-agent"] == "dmna"]
    remarks = 0
    for element, row in zip(shown, run.episodes["dmna"], strict=True):
        assert element.attributes["data-outcome"] == row["stop"]
        assert element.attributes["data-persona"] == row["persona_type"]
        for aside, said in zip(element.all("aside"), row["transcript"], strict=True):
            assert said["verdict"]["status"] in aside.text
            assert [tag.text for tag in aside.all(".tag")].count("sent") == 1
            for drawn, draft in zip(aside.all(".draft"), said["drafts"], strict=True):
                assert (draft["advice"] or "") in drawn.text
                for vote, critique in zip(drawn.all("li"), draft["critiques"], strict=True):
                    assert vote.text.startswith("yes" if critique["approves"] else "no")
                    assert (critique["suggestion"] or "") in vote.text
                    remarks += bool(critique["suggestion"])
    assert remarks
    assert all(text in shown[0].one("aside").text for text in ("greet → agree", "Take $9!", "withheld"))
    assert [each.tag for each in page.all() if "hidden" in each.attributes] == ["form"]


def test_a_tree_shows_its_nodes_and_pairs(full):
    run, page = full
    search, pairs = next(each for each in run.searches if each[1])
    element = next(each for each in page.all(".search") if each.one("b").text == f"Search {search['index']}")
    best = max(search["tree"]["children"], key=lambda node: node["q"])
    prior = search["tree"]["prior"][best["strategy"]]
    assert f"N {best['visits']} · Q {best['q']:.2f} · prior {prior:.2f}" in element.one(".node").one("summary").text
    assert best["continuations"][0]["answer"] in element.one(".continuation").text
    assert any(node.all(".node") for node in element.all(".node"))
    assert all(pair[side][0]["content"] in element.text for pair in pairs for side in ("chosen", "rejected"))
    assert "77" in page.one("#mining").text and "6 of 12" in page.one("#searches").text


def test_any_stage_and_any_numeric_series_is_drawn(full):
    assert [each.text for each in full[1].one("#training").all("figcaption")] == ["Reward", "Clip fraction"]


def test_corpus_metrics_are_tabled_even_for_an_agent_that_played_nothing(full):
    rows = [[cell.text for cell in row.all("td")] for row in full[1].one("#corpus").all("tr")[1:]]
    assert rows == [["1,597", "0.425", "-"], ["5", "-", "0.125"]]


def test_a_password_in_an_address_is_left_out(full):
    assert "http://localhost/v1" in full[1].one("#settings").text and "hunter2" not in full[1].text


def test_text_stays_text(run):
    def spoil(value, names):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if key in names:
                value[key] = f"{key}:{HOSTILE}"
            elif isinstance(each, dict | list | tuple):
                spoil(each, names)

    in_episodes = ("text", "reply", "item", "suggestion", "advice", "emphasis", "persona", "scenario_id", "strategy")
    in_searches = ("text", "item", "utterance", "answer", "content")
    spoil(run.episodes, in_episodes)
    spoil(run.searches, in_searches)
    spoil([run.extra["protocol"], run.folder.manifest["settings"]], ("judge", "name"))
    run.episodes["dmna"][0]["transcript"][0] |= {"blocked": [f"blocked:{HOSTILE}\ud800"], "plan": [f"plan:{HOSTILE}"]}
    run.episodes["dmna"][0]["persona_type"] = HOSTILE
    run.episodes[HOSTILE] = run.episodes.pop("standard")
    run.extra |= {"notes": [f"note:{HOSTILE}"], "caveats": {"dmna": {"sr": [HOSTILE]}}}
    run.folder.manifest["settings"]["agents"] = [HOSTILE]
    run.save_searches()
    page = run.page()
    assert len(page.all("script")) == 1 and not page.all("img")
    assert not [name for each in page.all() for name in each.attributes if name.startswith("on")]
    for place, names in (
        ("#transcripts", (*in_episodes, "blocked", "plan")),
        ("#searches", in_searches),
        ("header", ("judge", "note")),
        ("#settings", ("name",)),
    ):
        text = page.one(place).text
        assert [name for name in names if f"{name}:{HOSTILE}" not in text] == []
    assert HOSTILE in page.one("#comparison").one("svg").text
    assert page.one(".episode").attributes["data-agent"] in ("dmna", HOSTILE)
    assert HOSTILE in {mark.attributes.get("title") for mark in page.all(".mark")}
    assert page.text.encode()


def test_sections_without_data_are_left_out(tmp_path, blank_charts):
    run = Run(tmp_path, "support")
    del run.episodes["dmna"]
    assert sections(run.page()) == ["comparison", "personas", "turns", "costs", "transcripts", "settings"]


def test_a_run_whose_episodes_all_stopped_still_has_a_page(run):
    for row in (each for own in run.episodes.values() for each in own):
        row |= {"stop": "refused", "success": None, "turns": 0, "transcript": []}
        row |= dict.fromkeys(("sl", "price", "se", "feasible", "violation"))
    page = run.page()
    assert sections(page) == ["costs", "transcripts", "settings"]
    assert {each.attributes["data-outcome"] for each in page.all(".episode")} == {"refused"}


def test_offers_are_drawn_without_the_task_file(run, blank_charts):
    run.folder.manifest["settings"]["task"] = "gone.yaml"
    assert len(run.page().one("#offers").all("svg")) == 2


def test_a_chart_is_the_same_whatever_matplotlib_is_set_to():
    lines = [charts.ChartLine({1: 2, 2: 3}, charts.NEUTRAL)]
    plain = charts.line_chart(lines, "Turn")
    with matplotlib.rc_context({"text.usetex": True, "lines.markeredgewidth": 9}):
        assert charts.line_chart(lines, "Turn") == plain
        assert matplotlib.rcParams["text.usetex"]


def test_a_large_run_is_capped_and_says_so(run, monkeypatch, blank_charts):
    monkeypatch.setattr(excerpts, "MOST_TRANSCRIPTS", 5)
    monkeypatch.setattr(excerpts, "MOST_NODES", 12)
    search, pairs = next(each for each in run.searches if each[1])
    rows = [encoded(search | {"state_id": str(index), "index": index, "turn": index % 10}) for index in range(200)]
    run.folder.shards("searches").write("all.parquet", rows, SEARCHES)
    run.folder.shards("pairs").write("all.parquet", [pairs[0] | {"state_id": row["state_id"]} for row in rows], PAIRS)
    run.episodes["dmna"][0]["transcript"][0]["reply"] = "long " * 10_000
    page = run.page()
    first, second, third, fourth = (each.one("b").text for each in page.all(".episode"))
    assert first == second != third == fourth
    assert "Showing 4 of 8 episodes" in page.text and "47,000 more characters" in page.text
    assert "Showing 6 of 200 searches" in page.text and "deeper nodes are not shown" in page.text
    shown = page.all(".search")
    assert [(len(each.all(".node")), len(each.all(".pair"))) for each in shown] == [(12, 2)] * 6
    assert "turn 1 " in shown[0].one("summary").text and "turn 10 " in shown[-1].one("summary").text


def test_long_dialogues_are_capped_by_their_size():
    episodes = [
        episode(index, True, 0, turn(text="x" * (excerpts.MOST_TRANSCRIPT_CHARACTERS // 5))) for index in range(9)
    ]
    cases = excerpts.chosen_cases({"a": episodes, "b": episodes})
    assert [each.index for case in cases for _, each in case] == [0, 0, 1, 1]


def test_offers_are_shares_of_each_listing_and_stand_until_the_next():
    def bargain(ask, *offers):
        played = episode(0, True, 0, *(replace(turn(), readings={"offer": each}) for each in offers))
        return replace(played, opening=Dialogue(Scenario("", "", {"ask": ask})))

    cheap, dear = bargain(10, 5, None, 8), bargain(1000, None, 700)
    assert figures.offers_by_turn([cheap, dear], "offer", "ask") == pytest.approx({1: 0.5, 2: 0.6, 3: 0.8})


def test_a_missing_rating_is_not_a_zero():
    episodes = [episode(0, True, 0, *map(turn, own)) for own in ([4, None], [None], [2])]
    assert figures.rating_by_turn(episodes, "empathy") == {1: 3}
    assert figures.episodes_by_turn(episodes) == {1: 3, 2: 1}


def test_persona_types_are_pooled_by_trait_and_by_style():
    outcomes = [("calm/blunt", True), ("calm/wordy", False), ("keen/blunt", True), ("keen/blunt", None)]
    played = [episode(index, success, None, persona=kind) for index, (kind, success) in enumerate(outcomes)]
    found = figures.by_persona(played)
    rates = {group: (each["sr"]["mean"], each["sr"]["n"]) for facet in found.values() for group, each in facet.items()}
    assert rates == {"calm": (0.5, 2), "keen": (1, 1), "blunt": (1, 2), "wordy": (0, 1)}


def test_a_long_series_is_averaged_in_runs():
    assert figures.averaged({1: 0, 2: 2, 3: 4, 4: 8, 5: 3}, 2) == {1.5: 1, 4: 5}
