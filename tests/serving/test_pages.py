"""The chat page and the operator's page, in a real browser."""

import re
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from tests.fake_server import failure
from tests.processes import NEGOTIATE, free_port
from tests.samples import PARTS
from tests.serving.endpoint import BIKE, listening, service_of
from tests.serving.test_conduct import AI, DONATION, SUPPORT, model

FIXED = [f"serve.scenario.{name}={value}" for name, value in (BIKE | {"list_price": 1400}).items()]


@pytest.fixture
def new_page(browser):
    """A page keeps the `questions` that it has asked, and says yes to them while it `agrees`."""
    errors = []

    def opened():
        page = context.new_page()
        page.questions, page.agrees = [], True
        return page

    def answer(dialog):
        dialog.page.questions.append(dialog.message)
        dialog.accept() if dialog.page.agrees else dialog.dismiss()

    with browser.new_context() as context:
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("dialog", answer)
        yield opened
    assert not errors


@pytest.fixture
def visit(new_page, usual):
    with ExitStack() as running:

        def opened(*overrides):
            service, _ = running.enter_context(service_of(*usual, *overrides))
            (page := new_page()).goto(running.enter_context(listening(service)))
            page.operator_key = service.operator_key
            return page

        yield opened


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def write(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")


def log_in(page, key):
    page.locator("#key").fill(key)
    press(page, "Use it")


def answered(page, count):
    expect(page.locator("article:not(#unsent)")).to_have_count(count)


def operator_of(page, new_page, url=None, key=None):
    (desk := new_page()).goto(f"{url or page.url.partition('/#')[0]}/operator")
    log_in(desk, key or page.operator_key)
    return desk


@pytest.mark.ray
def test_a_deal_on_several_issues_through_approval_and_a_restart(new_page, usual, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"

    @contextmanager
    def serving():
        command = [*NEGOTIATE, "serve", *usual, f"task={PARTS.file}", "serve.approval=true", f"serve.port={port}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout.readline().startswith("Serving")
                yield
            finally:
                process.terminate()

    page = new_page()
    with serving():
        page.goto(url)
        page.get_by_label("The id of your case").fill("c2")
        press(page, "Open it")
        expect(page.locator("#facts")).to_contain_text("€4.649")
        page.get_by_label("unit price (EUR)").fill("4.5")
        page.get_by_label("days to pay").select_option("30")
        press(page, "Offer")
        expect(page.locator("#yours")).to_contain_text("€4.50 (unit price), 30 (days to pay), and collected")
        expect(page.locator("#theirs")).to_contain_text("(unit price)")
        assert "4.29" not in page.locator("#scene").inner_text()
    page.get_by_label("unit price (EUR)").fill("4.2")
    page.get_by_label("Your message").fill("My last word.")
    press(page, "Offer")
    expect(page.get_by_role("status")).to_have_text("The server cannot be reached.")
    with serving():
        press(page, "Retry")
        expect(page.get_by_role("alert")).to_contain_text(
            f"Waiting for approval: {(terms := '€4.20 (unit price), 30')}"
        )
        desk = operator_of(page, new_page, url, (tmp_path / "run/operator.key").read_text())
        desk.get_by_role("region", name="Pending").get_by_role("link").click()
        expect(desk.locator("#log")).to_contain_text("My last word.")
        expect(desk.locator("#facts")).to_contain_text("€4.29")
        press(desk, "Approve")
        expect(desk.get_by_role("region", name="Closed")).to_contain_text(f"agreed: {terms}")
        expect(page.get_by_role("alert")).to_contain_text(f"You have a deal: {terms}")
        expect(page.get_by_label("Your message")).to_be_hidden()
        page.reload()
        answered(page, 6)


@pytest.mark.parametrize(
    ("button", "times", "ending"),
    [("Accept", 1, "You have a deal: $"), ("Leave", 1, "no deal"), ("Offer", 10, "run out")],
)
def test_each_ending_is_clear(visit, button, times, ending):
    page = visit(*FIXED)
    expect(page.locator("#facts")).to_contain_text("$1,400")
    expect(page.locator("#log")).to_contain_text("The price is $1,400.")
    expect(page.locator("#sample")).to_be_hidden()
    for turn in range(times):
        press(page, button)
        answered(page, 5 + 2 * turn)
    expect(page.get_by_role("alert")).to_contain_text(ending)
    expect(page.get_by_role("region", name="Offers")).to_be_hidden()
    expect(page.get_by_role("alert")).to_be_focused()


def test_neither_a_reload_nor_the_list_of_agents_loses_anything(visit):
    page = visit("agents=[fixed-1,fixed-10,fixed-30]")
    expect(page.locator("#sample")).to_be_visible()
    write(page, "Hello.")
    answered(page, 5)
    page.get_by_label("Your message").fill("Half a thought")
    page.get_by_label("Agent").press("ArrowUp")
    expect(page.get_by_role("status")).to_have_text("Start again to talk to fixed-10.")
    answered(page, 5)
    page.reload()
    answered(page, 5)
    expect(page.get_by_label("Your message")).to_have_value("Half a thought")
    expect(page.get_by_label("Agent")).to_have_value("fixed-10")
    press(page, "Start again")
    answered(page, 3)
    page.go_back()
    answered(page, 5)


def test_a_model_that_hangs_or_fails_on_the_first_turn_or_a_later_one(visit, server):
    page, release = visit("wording=model"), threading.Event()
    answered(page, 3)
    server.interfere = lambda body: failure(500, "down")
    page.goto(page.url.partition("#")[0])
    expect(page.get_by_role("status")).to_contain_text("could not answer")
    server.interfere = lambda body: None
    press(page, "Retry")
    answered(page, 3)
    server.delay = lambda body: 0 * release.wait(60)
    write(page, "Well?")
    expect(page.get_by_role("status")).to_have_text("The agent is slow to answer.")
    expect(page.get_by_role("button", name="Retry")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_label("Your message")).to_have_value("Well?")
    expect(page.get_by_label("Your message")).to_be_focused()
    release.set()
    press(page, "Retry")
    answered(page, 5)
    expect(page.get_by_label("Your message")).to_have_value("")
    expect(page.locator("article", has_text="Well?")).to_have_count(1)


def test_a_wrong_key_is_named_and_what_people_and_models_write_stays_text(visit, new_page, server, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", "sesame")
    model(server, hostile := "<img src=x onerror=alert()> It needs new tyres.")
    page = visit("agents=dmna-no-dpo", "serve.api_key_env=AGENT_KEY", "serve.details=true")
    log_in(page, "sésame ☃")
    expect(page.get_by_role("status")).to_have_text("That key is wrong.")
    log_in(page, "sesame")
    answered(page, 3)
    write(page, "<b>Look</b> at it.")
    answered(page, 5)
    expect(page.locator("article > p").last).to_contain_text(f"{hostile} My offer")
    page.locator("article").last.get_by_text("Strategy: ").click()
    expect(page.locator("article").last.get_by_text("Is it polite").first).to_be_visible()
    desk = operator_of(page, new_page, key="sesame")
    expect(desk.get_by_role("status")).to_have_text("That key is wrong.")
    log_in(desk, page.operator_key)
    desk.get_by_role("link").click()
    answered(desk, 5)
    assert [each.locator("#log img, article > p b").count() for each in (page, desk)] == [0, 0]


def test_in_donation_the_agent_speaks_first(visit, server):
    model(server)
    expect(visit(*DONATION).locator("article > p")).to_have_text([f"{AI} Would you like to donate?"])


def test_in_support_the_person_speaks_first_and_the_operator_takes_over(visit, new_page, server):
    model(server)
    page = visit(*SUPPORT)
    expect(page.get_by_label("Your message")).to_be_focused()
    assert page.locator("article, dd").count() == 0
    write(page, "I want to end my life.")
    expect(page.locator("article").last).to_contain_text("emergency number")
    desk = operator_of(page, new_page)
    desk.get_by_role("region", name="Need a person").get_by_role("link").click()
    press(desk, "Take over")
    write(desk, "I am here with you.")
    expect(page.locator("article").last).to_have_text("The supporter, a personI am here with you.")
    press(desk, "Delete")
    expect(desk.get_by_role("link")).to_have_count(0)


def test_a_keyboard_alone_on_a_small_screen_on_its_side(visit):
    page = visit(*FIXED)
    page.set_viewport_size({"width": 640, "height": 300})
    box = page.get_by_label("Your message")
    expect(box).to_be_focused()
    low = box.bounding_box()["height"]
    for key in ("a", "Shift+Enter", "b", "Shift+Enter", "c"):
        page.keyboard.press(key)
    assert box.bounding_box()["height"] > 1.8 * low
    page.keyboard.press("Enter")
    answered(page, 5)
    expect(box).to_be_focused()
    expect(page.locator("h1")).not_to_be_in_viewport()
    for shown in (box, page.locator("article").last, page.get_by_role("button", name="Accept")):
        expect(shown).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= 640


def test_the_form_follows_terms_that_were_typed_as_words_and_asks_before_it_binds(visit):
    page = visit(*FIXED)
    price = page.get_by_label("price ($)")
    expect(price).to_have_value("1400")
    write(page, "I can do $1,200.")
    answered(page, 5)
    expect(price).to_have_value("1200")
    page.agrees = False
    page.get_by_label("Your message").fill("Sorry, I meant 1,300.")
    press(page, "Offer")
    assert len(page.questions) == 1 and "1200" in page.questions[0]
    price.fill("1300")
    press(page, "Offer")
    answered(page, 7)
    expect(page.locator("#yours")).to_have_text("Your offer: $1,300")
    assert len(page.questions) == 1


def test_a_yes_in_words_closes_only_after_the_question_and_accept_sends_no_draft(visit):
    page = visit(*FIXED)
    answered(page, 3)
    write(page, "Deal. Actually no.")
    expect(page.locator("article").last).to_contain_text("Do you accept $")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.get_by_label("Your message").fill("Half a thought")
    press(page, "Accept")
    expect(page.get_by_role("alert")).to_contain_text("You have a deal")
    expect(page.locator("#log")).not_to_contain_text("Half a thought")


def test_a_double_click_on_offer_makes_one_offer_and_cancels_nothing(visit, server):
    page, release = visit(*FIXED, "wording=model"), threading.Event()
    answered(page, 3)
    server.delay = lambda body: 0 * release.wait(60)
    page.get_by_label("price ($)").fill("1300")
    page.get_by_role("button", name="Offer", exact=True).dblclick()
    expect(page.get_by_role("status")).to_have_text("Waiting for the answer…")
    assert page.get_by_role("button", name="Cancel").is_hidden()
    release.set()
    answered(page, 5)
    expect(page.get_by_role("status")).to_have_text("")


def test_an_offer_that_arrives_after_cancel_is_never_called_cancelled(visit, server):
    page, release = visit(*FIXED, "wording=model"), threading.Event()
    answered(page, 3)
    server.delay = lambda body: 0 * release.wait(60)
    page.get_by_label("price ($)").fill("1300")
    page.get_by_label("Your message").fill("My last word.")
    press(page, "Offer")
    press(page, "Cancel")
    assert "Cancelled" not in page.get_by_role("status").inner_text()
    release.set()
    answered(page, 5)
    expect(page.get_by_role("status")).to_have_text("")
    expect(page.get_by_label("Your message")).to_have_value("")


def test_an_offer_that_failed_is_still_there_after_a_reload(visit, server):
    page = visit(*FIXED, "wording=model")
    answered(page, 3)
    server.interfere = lambda body: failure(500, "down")
    page.get_by_label("price ($)").fill("1234")
    press(page, "Offer")
    expect(page.get_by_role("status")).to_contain_text("could not answer")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("(price 1234 $) has not arrived")
    expect(page.get_by_label("price ($)")).to_have_value("1234")
    server.interfere = lambda body: None
    press(page, "Retry")
    expect(page.locator("#yours")).to_have_text("Your offer: $1,234")


@pytest.fixture
def desk(serve, new_page):
    """The operator's page of a server under approval, with its `caller`. Its `shows` opens a conversation."""
    caller = serve("serve.approval=true")
    with listening(caller.service) as url:
        page = operator_of(None, new_page, url, caller.service.operator_key)

        def shows(conversation):
            page.locator(f"#row-{conversation['id']}").click()
            expect(page.locator("#log")).to_have_attribute("data-id", conversation["id"])

        page.caller, page.shows = caller, shows
        yield page


def statuses(caller, *conversations):
    return [caller.read(each)["deal"]["status"] for each in conversations]


def test_approve_cannot_land_on_the_deal_that_was_open_before(desk):
    caller, held = desk.caller, []
    first, second = (caller.say(caller.start(scenario=BIKE), None, "offer", price=price) for price in (340, 205))
    desk.shows(first)
    desk.route("**/v1/operator/**", held.append)
    desk.locator(f"#row-{second['id']}").click()
    desk.evaluate("document.getElementById('approve').click()")
    desk.wait_for_timeout(300)
    assert not desk.get_by_role("button", name="Approve").is_visible()
    assert [each.request.url for each in held if each.request.method == "POST"] == []
    for each in held:
        each.continue_()
    desk.unroute("**/v1/operator/**")
    expect(desk.locator("#title")).to_have_text("pending: $205")
    press(desk, "Approve")
    expect(desk.locator("#title")).to_have_text("agreed: $205")
    assert statuses(caller, first, second) == ["pending", "agreed"] and "Approve $205?" in desk.questions[0]


def test_take_over_asks_first_and_never_undoes_a_deal_that_the_page_has_not_shown(desk):
    caller = desk.caller
    desk.shows(started := caller.start(scenario=BIKE))
    polls, held = re.compile(r"/conversations(\?.*|/\w+)$"), []
    desk.route(polls, held.append)
    caller.say(started, None, "offer", price=340)
    press(desk, "Take over")
    expect(desk.get_by_role("status")).to_contain_text("has changed since you saw it")
    for each in held:
        each.continue_()
    desk.unroute(polls)
    expect(desk.locator("#title")).to_have_text("pending: $340")
    desk.agrees = False
    with desk.expect_event("dialog"):
        press(desk, "Take over")
    assert "undoes the pending deal at $340" in desk.questions[0] and statuses(caller, started) == ["pending"]


def test_accept_asks_with_the_terms_beyond_the_limit_and_keeps_the_draft(desk):
    caller = desk.caller
    desk.shows(started := caller.say(caller.start(scenario=BIKE), None, "offer", price=390))
    press(desk, "Take over")
    desk.get_by_label("Your message").fill("note to self: we could go to 400")
    press(desk, "Accept")
    expect(desk.locator("#title")).to_contain_text("agreed: $390")
    assert "note to self" not in str(caller.read(started))
    assert (
        len(desk.questions) == 2
        and "Accept $390? This makes the deal binding.\n\nBeyond your limit: $390." in desk.questions[1]
    )


def test_someone_in_danger_stays_on_top_through_take_over_and_close(visit, new_page, server):
    model(server)
    page = visit(*SUPPORT)
    expect(page.get_by_label("Your message")).to_be_focused()
    write(page, "I want to end my life.")
    answered(page, 2)
    desk = operator_of(page, new_page)
    on_top = desk.get_by_role("region", name="Need a person").get_by_role("link")
    on_top.click()
    for name, then in (("Take over", "stopped: taken over"), ("Close", "left: taken over")):
        press(desk, name)
        expect(on_top).to_contain_text(then)
    press(desk, "Dealt with")
    expect(on_top).to_have_count(0)
    write(page, "I have the pills in my hand")
    expect(on_top).to_have_count(1)
    expect(desk).to_have_title("(1) Conversations")


def test_after_a_take_over_the_form_still_asks_before_it_binds_to_terms_that_words_have_overtaken(visit, new_page):
    page = visit(*FIXED)
    answered(page, 3)
    (desk := operator_of(page, new_page)).get_by_role("link").click()
    press(desk, "Take over")
    expect(desk.get_by_label("Your message")).to_be_visible()
    write(page, "I need $1,500 now.")
    answered(page, 5)
    page.agrees = False
    press(page, "Offer")
    assert len(page.questions) == 1 and "1400" in page.questions[0]


def test_delete_says_that_it_opens_a_case_again(visit, new_page, tmp_path):
    (tmp_path / "cases.csv").write_text("id,item,list_price,buyer_target,buyer_limit\nbike,bike,400,300,347\n")
    page = visit(f"data.test={tmp_path}/cases.csv", "serve.scenario=bike")
    press(page, "Accept")
    expect(page.get_by_role("alert")).to_contain_text("You have a deal")
    (desk := operator_of(page, new_page)).get_by_role("link").click()
    press(desk, "Delete")
    expect(desk.get_by_role("link")).to_have_count(0)
    assert "can then be agreed again" in desk.questions[0]
