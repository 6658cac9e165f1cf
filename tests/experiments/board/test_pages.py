"""The pages, in Chromium. A window fails its test if anything is logged as an error."""

import random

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
    with serving("play") as address:
        yield address


def start(page, game, *players, name="", **options):
    page.check(f"[value={game}]")
    for seat, player in enumerate(players):
        page.get_by_label(f"Seat {seat}", exact=True).select_option(player)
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
        page.keyboard.press("Enter")
        expect(page.locator("#task")).to_contain_text("Move")
        page.keyboard.press("Enter")
        expect(page.locator("#turns li")).to_contain_text(f"{reached[-1]}, move")


def test_hint_thinking_undo_reload_and_a_second_tab(browser, address):
    with window(browser, address) as page:
        start(page, "brainy", "human", "net")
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
        page.wait_for_function(
            "n => document.querySelector('polyline')?.points.length === n", arg=turns + 1
        )
        with page.expect_download() as saving:
            page.click("#gif")
        with Image.open(saving.value.path()) as gif:
            assert gif.n_frames == turns + 1
        assert has_no_sideways_scroll(page)


@pytest.mark.parametrize(("size", "opponent"), [(8, "transfer=true"), (3, "mcts:sims=200")])
def test_the_opponent_follows_the_options(browser, address, size, opponent):
    with window(browser, address) as page:
        start(page, "brainy", size=size)
        expect(page.locator("#game")).to_contain_text(opponent)
