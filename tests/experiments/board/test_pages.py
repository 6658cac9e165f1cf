"""The pages, in Chromium. A window fails its test if anything is logged as an error."""

import random
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from cornered.engine import read_records
from cornered.experiments import run_tournament

from support.browser import chromium, needs_chromium, serving, window

pytestmark = [needs_chromium, pytest.mark.slow]

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"width": 360, "height": 740}
CHOICES = "#spots button, #plain-choices button, button.card[title^='card '], #hand-over:visible"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def address():
    with serving("play", "--agent", "random") as address:
        yield address


def start(page, game, *players, name="", **options):
    page.check(f"[value={game}]")
    for seat, player in enumerate(players):
        page.get_by_label(f"Seat {seat}", exact=True).select_option(player)
    if name:
        page.get_by_label("Name in seat 0").fill(name)
    page.uncheck("#shuffle")
    page.click("summary")
    for option, value in {"seed": 1, **options}.items():
        page.fill("#seed" if option == "seed" else f"[name={option}]", str(value))
    page.click("text=Start the game")
    expect(page.locator("#game")).to_be_visible()


def click_a_choice(page, rng):
    """Returns the action, or None for a hand-over or once the game is over."""
    page.locator(f"{CHOICES}, #save:visible").first.wait_for()
    if chips := page.query_selector_all("button.card[aria-pressed]"):
        rng.choice(chips).click()
    if not (choices := page.query_selector_all(CHOICES)):
        return None
    choice = rng.choice(choices)
    action = choice.get_attribute("title")
    choice.click()
    page.wait_for_function("button => !button.checkVisibility()", arg=choice)
    return action


def has_no_sideways_scroll(page):
    return page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("game", "players", "options"),
    [
        ("brainy", ["human", "random", "random"], {"size": 4}),
        ("bright", ["human", "random"], {"mosaic": "(RYG,B.R,YGB)"}),
        ("trapmove", ["human", "human", "random"], {"width": 5, "height": 4}),
    ],
)
def test_a_whole_game_by_clicks_on_a_phone(browser, address, game, players, options):
    with window(browser, address, viewport=PHONE) as page:
        start(page, game, *players, name=MARKUP, **options)
        rng, clicked = random.Random(1), []
        while not page.is_visible("#save"):
            clicked.append(click_a_choice(page, rng))
        with page.expect_download() as saving:
            page.click("#save")
        (record,) = read_records(saving.value.path())
        record.verify()
        end = record.replay()
        own = [end.game.action_name(a) for seat, a in end.history if players[seat] == "human"]
        assert own == list(filter(None, clicked))
        assert len(own) > 2
        expect(page.locator("#headline")).to_contain_text(f"(seat {end.ranks().index(1)})")
        expect(page.locator(".name").first).to_have_text(MARKUP)
        assert has_no_sideways_scroll(page)


def test_the_keyboard_reaches_every_groove_and_plays(browser, address):
    with window(browser, address) as page:
        start(page, "brainy", "human", "human", size=3)
        reached = []
        for key in ["ArrowUp"] * 4 + ["ArrowLeft"] * 2 + ["ArrowRight"] * 11:
            page.keyboard.press(key)
            reached.append(page.evaluate("() => document.activeElement.title"))
        assert len(set(reached)) == 12
        before = version(page)
        page.keyboard.press("Enter")
        expect(page.locator("#task")).to_contain_text("Move")
        page.keyboard.press("Enter")
        assert version(page) == before + 1
        page.keyboard.press("ArrowUp")
        page.keyboard.press("Enter")
        expect(page.locator("#turns li")).to_contain_text(f"{reached[-1]}, move")


def test_hint_thinking_undo_reload_and_a_second_tab(browser, address):
    with window(browser, address) as page:
        start(page, "brainy", "human", "ladder")
        page.check("#overlay")
        page.click("#hint")
        hinted = page.locator(".is-hinted").get_attribute("title")
        expect(page.locator("#heat .spot").first).to_be_visible()
        expect(page.locator(".chance")).to_have_count(2)
        page.click(".is-hinted")
        expect(page.locator("#turns li").last).to_contain_text(hinted)

        other = page.context.new_page()
        other.goto(address)
        start(other, "trapmove", "human", "human")
        page.reload()
        expect(page.locator("#turns li").last).to_contain_text(hinted)
        other.click("#hand-over")
        other.click("[title='start e5']")
        other.locator("#hand-over:visible").dispatch_event("click", {"detail": 2})
        expect(other.locator("#headline")).to_contain_text("seat 1")
        page.click("#undo")
        expect(page.locator("#spots button")).to_have_count(84)
        expect(other.locator("#curtain")).to_be_visible()  # half a double click lifts nothing


def test_a_replay(browser, tmp_path):
    agents = {MARKUP: "random", "b": "random"}
    results = run_tournament("trapmove", agents, games=40, seed=1, out=tmp_path, progress=False)
    won = [each for each in results.records() if each.returns[each.agents.index(MARKUP)] == 1]
    server = serving("replay", tmp_path, "--agent", "mcts:sims=20")
    with server as address, window(browser, address, viewport=PHONE) as page:
        expect(page.locator("#records li")).to_have_count(25)
        page.click("#more")
        expect(page.locator("#found")).to_have_text("40 games in all")
        page.select_option("[name=agent]", MARKUP)
        page.select_option("[name=result]", "win")
        expect(page.locator("#found")).to_have_text(f"{len(won)} games in all")
        assert has_no_sideways_scroll(page)
        page.locator("#records a").first.click()
        page.click("#next")
        page.keyboard.press("ArrowRight")
        page.check("#overlay")
        expect(page.locator("#heat .spot").first).to_be_visible()
        page.reload()
        expect(page.locator("#turns li").first).to_contain_text(won[0].actions[1])
        page.click("#last")
        expect(page.locator("#headline")).to_contain_text(f"{MARKUP} (seat")
        turns = len(won[0].actions)
        expect(page.locator("#mistakes")).to_contain_text("decided the game")
        assert page.locator("#graph .play").first.get_attribute("d").count("M") == turns
        with page.expect_download() as saving:
            page.click("#gif")
        with Image.open(saving.value.path()) as gif:
            assert gif.n_frames == turns + 1
        assert has_no_sideways_scroll(page)


def test_the_list_keeps_its_filters_and_place(browser, tmp_path):
    run_tournament(
        "brainy:size=3",
        {"a": "random", "b": "random"},
        games=160,
        out=tmp_path,
        seed=1,
        progress=False,
    )
    with serving("replay", tmp_path) as address, window(browser, address, viewport=PHONE) as page:
        page.select_option("[name=agent]", "a")
        page.select_option("[name=result]", "win")
        expect(page.locator("#records li")).to_have_count(25)
        page.click("#more")
        expect(page.locator("#records li")).to_have_count(50)
        row = page.locator("#records a").nth(44)
        text = row.inner_text()
        for away in (
            page.go_back,
            lambda: (page.reload(), page.go_back()),
            lambda: page.click("#leave"),
        ):
            row.click()
            expect(page.locator("#game")).to_be_visible()
            away()
            expect(row).to_be_in_viewport()
            assert row.inner_text() == text
        page.reload()
        expect(row).to_be_in_viewport()
        expect(page.locator("[name=result]")).to_have_value("win")
        page.fill("[name=id_part]", part := row.locator(".faint").inner_text()[1:])
        expect(page.locator("#records .faint").first).to_contain_text(part)
        expect(page.locator("#records li", has_not_text=part)).to_have_count(0)


def test_a_newcomer_is_taught_the_rules_and_meets_an_easy_opponent(browser):
    with serving("play") as address, window(browser, address) as page:
        expect(page.locator("#guide")).to_contain_text("b2n lies between b2 and b3")
        page.check("[value=trapmove]")
        page.click("summary")
        page.select_option("[name=chip2]", "rook")
        expect(page.locator("#guide")).to_contain_text("Straight, for any distance")
        expect(page.locator("#guide svg")).to_have_count(8)
        page.click("#start")
        expect(page.locator("#seats")).to_contain_text("Beginner bot")
        page.click("#show-rules")
        expect(page.locator("#rules")).to_contain_text("chip2 = rook")
        page.click("#close-rules")
        expect(page.locator("#rules")).to_be_hidden()


def test_a_chip_with_no_move_is_disabled(browser, address):
    with window(browser, address) as page:
        start(page, "trapmove", "human", "random", width=3, height=3, chips="(3,0,3,0,0)")
        page.click("[title='start b2']")  # from where no knight can move
        expect(page.locator("[title='chip3 has no move']").first).to_be_disabled()
        expect(page.locator("button.card[title=chip1]").first).to_be_enabled()


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("#seed", "x", "seed must be a whole number"),
        ("[name=size]", "9", "size must be from 3 to 8"),
    ],
)
def test_a_bad_value_in_a_closed_section_is_shown(browser, address, field, value, message):
    with window(browser, address, refusals=True) as page:
        page.click("summary")
        page.fill(field, value)
        page.click("summary")
        page.click("#start")
        expect(page.locator(field)).to_be_focused()
        expect(page.locator("#fault")).to_contain_text(message)
        page.fill(field, "5")
        page.click("#start")
        expect(page.locator("#game")).to_be_visible()


def version(page):
    return page.request.get(page.url.replace("#", "api/games/")).json()["version"]


def test_a_second_click_or_enter_never_acts_for_the_next_person(browser, address):
    with window(browser, address) as page:
        start(page, "brainy", "human", "human")
        page.click("[title='wall a1n']")
        box = page.locator("[title='move c4']").bounding_box()
        point = box["x"] + box["width"] / 2, box["y"] + 4  # where the groove c4n then appears
        page.mouse.click(*point)
        expect(page.locator("#headline")).to_contain_text("seat 1")
        before = version(page)
        page.locator("[title='wall c4n']").hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        page.keyboard.press("Enter")
        page.keyboard.press("ArrowUp")
        assert version(page) == before
        page.keyboard.press("Enter")
        expect(page.locator("#task")).to_contain_text("Move")
        assert version(page) == before + 1

        page.click("#leave")
        page.check("[value=trapmove]")
        page.click("#start")
        page.click("#hand-over")
        page.locator("[title='start e5']").press("Enter")
        expect(page.locator("#hand-over")).to_contain_text("Human B")
        before = version(page)
        page.keyboard.press("Enter")
        page.click("#hand-over")
        page.click("#cover")
        expect(page.locator("#curtain")).to_be_visible()
        assert version(page) == before + 1


def test_a_second_enter_plays_no_card_square_or_hint(browser, address):
    with window(browser, address) as page:
        for game, button in ("bright", "#hand-over"), ("bright", "#hint"), ("trapmove", "#hint"):
            page.goto(address)
            start(page, game, "human", "human")
            if button == "#hint":
                page.click("#hand-over")
            expect(page.locator(button)).to_be_enabled()
            page.press(button, "Enter")
            page.locator(".is-hinted" if button == "#hint" else "button.card").first.wait_for()
            sent = []
            page.on("request", lambda request, sent=sent: sent.append(request.url))
            page.keyboard.press("Enter")
            page.click("#show-rules")
            expect(page.locator("#rules")).to_be_visible()
            assert [url for url in sent if url.endswith("/play")] == []


def test_a_double_click_on_undo_takes_back_one_action(browser, address):
    with window(browser, address) as page:
        start(page, "brainy", "human", "human")
        for action in ("wall a1n", "move c5", "wall b1n"):
            page.click(f"[title='{action}']")
        expect(page.locator("#task")).to_contain_text("Move")
        page.dblclick("#undo", delay=60)
        page.click("[title='wall c1n']")
        expect(page.locator("#turns li")).to_have_text(["2.1wall c1n", "1.0wall a1n, move c5"])


def test_a_hand_shows_only_to_the_one_who_asks(browser, address):
    def ask_for_hand():
        page.click("#hand-over")
        expect(page.locator(".card:not(.is-hidden)")).to_have_count(3)

    def is_covered(page):
        expect(page.locator("#hand-over")).to_be_visible()
        return page.locator(".card:not(.is-hidden)").count() == 0

    with window(browser, address, viewport=PHONE, has_touch=True) as page:
        start(page, "bright", "human", "human")
        expect(page.locator(".name")).to_have_text(["Human A", "Human B"])
        for come_back in (page.go_back, lambda: page.locator("#open-games a").first.click()):
            ask_for_hand()
            page.click("#leave")
            expect(page.locator(".card")).to_have_count(0)
            come_back()
            assert is_covered(page)
        ask_for_hand()
        with window(browser, page.url) as other:
            assert is_covered(other)
        page.evaluate("() => document.dispatchEvent(new Event('visibilitychange'))")
        assert is_covered(page)
        ask_for_hand()
        page.click("#resign")
        page.click("#yes")
        expect(page.locator("#review")).to_be_visible()
        expect(page.locator(".card:not(.is-hidden)")).to_have_count(0)
        page.click("#undo")
        assert is_covered(page)

        button = page.locator("#hand-over").bounding_box()
        ask_for_hand()
        board = page.locator("#board").bounding_box()
        assert button["y"] + button["height"] <= board["y"]  # so no tap on a choice can land on it


def test_the_form_forgives(browser, address):
    with window(browser, address, refusals=True) as page:
        page.check("[value=trapmove]")
        page.click("summary")
        page.fill("[name=chips]", "20,20,0,20,20")
        page.fill("[name=width]", "99")
        page.check("[value=brainy]")
        page.check("[value=trapmove]")
        page.click("#start")
        expect(page.locator("#problem")).to_contain_text("not 99")
        page.fill("[name=width]", "6")
        expect(page.locator("#problem")).to_be_hidden()
        page.click("#start", delay=300)
        page.click("#show-rules")
        expect(page.locator("#rules")).to_contain_text("chips = (20,20,0,20,20)")


def test_start_close_and_resign_act_once_and_nothing_is_lost_to_a_kill(browser, tmp_path):
    with serving("play", "--saves", tmp_path) as address, window(browser, address) as page:
        for begin in (
            lambda: page.dblclick("#start"),
            lambda: start(page, "bright", "human", "ladder", "ladder", hand=2),
        ):
            begin()
            expect(page.locator("#game")).to_be_visible()
            key = page.url.partition("#")[2]
            page.click("#leave")
        expect(page.locator("#open-games li")).to_have_count(2)
        expect(page.locator("#open-games li").first).to_contain_text("hand=2")
        page.locator("#open-games a").first.click()
        page.locator("button.card").first.click()
        expect(page.locator(".is-played")).to_be_visible()
        page.click("#resign")
        expect(page.locator("#question")).to_contain_text("The other 2 seats then play on")
        page.keyboard.press("Enter")
        expect(page.locator("#confirm")).to_be_hidden()
        before = page.inner_text("#game")

    with (
        serving("play", "--saves", tmp_path) as address,
        window(browser, f"{address}#{key}") as page,
    ):
        expect(page.locator("#game")).to_have_text(before, use_inner_text=True)
        page.click("#leave")
        page.locator("#open-games button").first.dblclick()
        expect(page.locator("#question")).to_contain_text("deleted for good")
        assert len([*tmp_path.glob("*.json")]) == 2
        page.dblclick("#yes")
        expect(page.locator("#open-games li")).to_have_count(1)
        expect(page.locator("#confirm")).to_be_hidden()
        assert not (tmp_path / f"{key}.json").exists()


def test_a_game_whose_agent_hangs_can_be_undone(browser, tmp_path):
    (tmp_path / "bot.py").write_text(
        "class Bot:\n    def act(self, view):\n        while True: pass"
    )
    server = serving("play", "--agent", f"{tmp_path}/bot.py::Bot")
    with server as address, window(browser, address) as page:
        start(page, "brainy")
        page.click("[title='wall a1n']")
        page.click("[title='move c5']")
        expect(page.locator("#remark")).to_contain_text("Still thinking")
        page.click("#undo")
        expect(page.locator("[title='move c5']")).to_be_visible()


def test_a_failed_request_can_be_tried_again(browser, tmp_path):
    run_tournament("brainy:size=3", ["random", "greedy"], games=2, out=tmp_path, progress=False)
    with serving("replay", tmp_path) as address, window(browser, address, refusals=True) as page:
        page.locator("#records a").first.wait_for()  # or the first load's request might fail
        for requests, act, result in [
            ("**/records?*", page.reload, "#records a"),
            ("**/verdicts?*", page.locator("#records a").first.click, "#graph .play"),
        ]:
            page.route(requests, lambda route: route.abort(), times=1)
            act()
            page.click("text=Try again")
            page.locator(result).first.wait_for(state="attached")
            expect(page.locator("#problem")).to_be_hidden()


def test_a_finished_game_can_be_reviewed(browser, address):
    with window(browser, address, viewport={"width": 1280, "height": 800}) as page:
        start(page, "brainy", "human", "human", size=3)
        for action in ("wall a1n", "move a3", "wall b1e", "move c1", "wall c1n"):
            page.click(f"[title='{action}']")
        page.click("#review")
        words = "wall b1e, move c1: 100% → 0%. Better: wall"
        expect(page.locator("#mistakes button").first).to_contain_text(words)
        expect(page.locator("#verdict")).to_contain_text(words)
        expect(page.locator("#legend li").last).to_contain_text("100%")
        expect(page.locator("#better .played")).to_have_count(2)
        expect(page.locator("#better .better").first).to_be_visible()
        for export in ("#gif", "#svg"):
            expect(page.locator(export)).to_be_in_viewport(ratio=1)
        page.set_viewport_size({"width": 360, "height": 600})
        page.locator("#mistakes button").last.click()
        expect(page.locator("#turn")).to_have_text("turn 1")
        expect(page.locator("#board")).to_be_in_viewport(ratio=1)
        expect(page.locator("#graph .mistake").first).to_be_visible()
        expect(page.locator("#graph .tick")).to_have_text(["1", "2", "3"])
        page.click("#leave")
        expect(page.locator("#review")).to_be_visible()


@pytest.mark.parametrize("game", ["brainy", "bright", "trapmove"])
def test_a_phone_shows_the_board_the_hand_and_the_commands_together(browser, address, game):
    with window(browser, address, viewport={"width": 390, "height": 720}) as page:
        start(page, game, "random", "random", "random", "human")
        rng = random.Random(1)
        for _ in range(5):
            click_a_choice(page, rng)
            page.locator(CHOICES).first.wait_for()
            page.evaluate("() => scrollTo(0, 0)")
            hand = [] if game == "brainy" else [".is-mine .hand"]
            for part in ("#board", "#hint", "#undo", "#turn", *hand):
                expect(page.locator(part)).to_be_in_viewport(ratio=0.99, timeout=5000)
            assert page.locator("#board").bounding_box()["width"] >= 380
        page.click("#hint")
        expect(page.locator("#task")).to_have_text(re.compile(r"^Hint: [\w -]+\.$"))
        expect(page.locator("#task")).to_be_in_viewport(ratio=1)
