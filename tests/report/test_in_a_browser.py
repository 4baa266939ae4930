"""Reports of real runs, as a reader meets them: on a screen, on paper and in a LaTeX article."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

import negotiation
from negotiation.evaluation.report.labels import mean_and_interval
from tests.conftest import ROOT
from tests.report.test_page import Run

SIX = ["random", "script", "fixed-1", "fixed-10", "fixed-30", "an-agent-with-a-very-long-name"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    def run(name, *overrides):
        out = tmp_path_factory.mktemp("runs") / name
        return out, negotiation.evaluate(negotiation.load_settings(None, [f"out={out}", *overrides]))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("negotiation.agents.script._HEATS", ((245, 3), (5, 20)))
        patch.setattr("negotiation.evaluation.report.excerpts.MOST_TRANSCRIPTS", 90)
        own = ["agents=[script,fixed-30]", "limit=6"]
        return {
            "six": run("six", f"agents=[{','.join(SIX)}]", f"designs.{SIX[-1]}.plan=random", "limit=60"),
            "salary": run("salary", f"task={ROOT}/examples/salary/task.yaml", "counterpart=timed", *own),
            "campsite": run("campsite", f"task={ROOT}/examples/campsite/task.yaml", *own),
        }


@pytest.fixture
def report(browser, runs):
    errors, contexts = [], []

    def opened(name, **options):
        contexts.append(context := browser.new_context(**options))
        context.on("weberror", lambda error: errors.append(error.error))
        (page := context.new_page()).goto((runs[name][0] / "report.html").as_uri())
        return page

    yield opened
    for each in contexts:
        each.close()
    assert not errors


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def printed(page, path):
    page.pdf(path=path, format="A4")
    return subprocess.run(["pdftotext", "-layout", path, "-"], capture_output=True, text=True, check=True).stdout


def test_it_opens_with_the_finding_and_says_what_each_agent_and_metric_is(report):
    page = report("six")
    assert re.fullmatch(
        r"script did best, with SE 0\.\d\d \[.*\] on .*, which is beyond noise\.", page.inner_text(".finding")
    )
    assert page.locator(".agents dd").count() == 6 and "Training" not in page.inner_text("header")
    assert "Higher is better" in page.inner_text("#comparison .glossary")


def test_every_ending_is_there_with_the_other_agents_play_beside_it(report, runs):
    page = report("six")
    for agent, counts in runs["six"][1]["counts"].items():
        for stop in counts["stops"]:
            assert page.locator(f'.episode[data-agent="{agent}"][data-outcome="{stop}"]').count()
    page.select_option("[name=outcome]", "walk_away")
    assert page.locator(".case:visible").first.locator(".episode:visible").count() == 6
    page.select_option("[name=outcome]", "")
    page.select_option("[name=case]", index=1)
    expect(page.locator(".episode:visible")).to_have_count(6)


def test_a_copied_table_has_the_same_numbers(browser, tmp_path):
    # The browser has this thread's event loop.
    with ThreadPoolExecutor() as thread:
        run = thread.submit(Run, tmp_path).result()
    run.extra["caveats"] = {name: {"sl_clipped": ["One doubt.", "Another."]} for name in ("standard", "dmna")}
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        (page := context.new_page()).route(
            "http://127.0.0.1/", lambda route: route.fulfill(body=run.html(), content_type="text/html")
        )
        page.goto("http://127.0.0.1/")
        assert page.locator("#ranking table .mark").count() == 4
        page.locator("#ranking table").select_text()
        page.keyboard.press("Control+C")
        copied = " ".join(page.evaluate("navigator.clipboard.readText()").split())
    assert all(mean_and_interval("sl_clipped", own["sl_clipped"]) in copied for own in run.metrics["agents"].values())


@needs("pdftotext")
def test_on_paper_no_column_is_cut_off_and_a_filter_is_named(report, runs, tmp_path):
    page = report("six", viewport={"width": 718, "height": 1000})
    page.select_option("[name=agent]", "script")
    text = printed(page, tmp_path / "report.pdf")
    assert "Filtered by agent script" in text and "All 360" not in text
    counts = [f"{own['turns']:,}" for own in runs["six"][1]["counts"].values()]
    assert re.search(r"\s+".join(counts), text)
    page.emulate_media(media="print")
    assert page.locator("table:visible").evaluate_all(
        "all => all.every(each => each.getBoundingClientRect().right <= 718)"
    )


@needs("pdflatex")
@pytest.mark.parametrize("packages", ["", r"\usepackage{booktabs}"])
def test_the_tables_fit_a_plain_article(report, runs, tmp_path, packages):
    expect(report("six").get_by_role("link", name="table.tex")).to_have_attribute("href", "leaderboard/table.tex")
    negotiation.compare([runs["six"][0]], to=tmp_path / "both")
    tables = [runs["six"][0] / "leaderboard/table.tex", *tmp_path.glob("both/leaderboard/*.tex")]
    body = "".join(rf"\input{{{each}}}" for each in tables)
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}")
    log = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert len(tables) == 3 and "Overfull" not in log.stdout


def test_a_task_speaks_in_its_own_units_and_words(report):
    page = report("salary")
    assert page.locator("#offers svg text", has_text="€").count() > 2
    page.locator(".episode > summary").first.click()
    expect(page.locator(".episode .bargain svg").first).to_contain_text("€")
    assert not re.search(r"list price|listing|\$", page.inner_text("body"), re.I)
    assert all(" SE " in each for each in page.locator(".episode > summary").all_inner_texts())
    deals = report("campsite").locator('.episode[data-outcome="success"] > summary').all_inner_texts()
    assert deals and all(re.search(r"Points \d", each) for each in deals)


def test_it_is_dark_in_dark_mode_and_a_phone_shows_the_ranking_metric(report):
    page = report("six", color_scheme="dark", viewport={"width": 360, "height": 640})
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", colour)[:3])) < 60 and "rgba" not in colour
    for section in ("#ranking", "#comparison"):
        box = page.locator(f"{section} tbody td").first.bounding_box()
        assert box["x"] + box["width"] <= 360
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_interval_that_ends_near_zero_keeps_its_sign():
    assert mean_and_interval("se", {"mean": -0.05, "low": -0.09, "high": -0.0035}, True) == "-0.050 [-0.090, -0.004]"


def test_what_is_passed_on_holds_no_path_and_no_private_fact_unless_asked(runs):
    def passed_on():
        return "".join(each.read_text() for each in [out / "report.html", *out.glob("leaderboard/*")])

    out, secrets = runs["salary"][0], ("candidate target", str(ROOT), str(Path(runs["salary"][0]).parent), "Own limit")
    assert [each for each in secrets if each in passed_on()] == []
    negotiation.write_report(negotiation.load_settings(None, [f"out={out}", "report.private=true"]))
    assert [each for each in secrets if each not in passed_on()] == []
