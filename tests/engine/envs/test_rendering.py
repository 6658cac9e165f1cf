"""Pictures show the position and nothing hidden; windows open, close and pickle."""

import json
import pickle
import sys

import numpy as np
import pytest

from cornered.engine import CorneredError, load_game
from cornered.engine.envs.options import RENDER_MODES, Renderer
from cornered.engine.render.painting import paint
from cornered.engine.render.scene import scene_of
from cornered.engine.render.shapes import Box, Disc, Label, Scene

from support import outside_game  # noqa: F401  (registers "pile")
from support.variety import GAMES, games, walk

picture = Renderer("rgb_array").render


def texts(snapshot):
    return [shape.text for shape in scene_of(snapshot).shapes if isinstance(shape, Label)]


@pytest.fixture
def pygame(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame

    yield pygame
    pygame.display.quit()


def test_modes():
    state = load_game("brainy").new_state()
    assert RENDER_MODES == ("ansi", "rgb_array", "human")
    assert Renderer(None).render(state) is None
    assert Renderer("ansi").render(state) == str(state)
    with pytest.raises(CorneredError, match="choose from ansi, rgb_array, human"):
        Renderer("rgb")


@pytest.mark.parametrize("name", GAMES)
def test_every_position_has_a_picture_of_its_own_and_of_one_size(name):
    for seed, game in enumerate(games(name, 8)):
        states = [state.clone() for state in walk(game.new_state(seed, draw=False), seed)]
        states = [*states[:: 1 + len(states) // 8], states[-1]]
        frames = [picture(state) for state in states]
        assert {(frame.shape, frame.dtype.name) for frame in frames} == {((512, 864, 3), "uint8")}
        positions = {json.dumps(state.position()) for state in states}
        assert len({frame.tobytes() for frame in frames}) == len(positions)


def test_walls_and_pawns_lie_where_their_names_say():
    game = load_game("brainy", size=3)

    def shapes(walls):
        position = {"player": 0, "pawns": ["a1", "c2"], "walls": walls}
        return set(scene_of(game.from_position(position)).shapes)

    labels = {s.text: s for s in shapes([]) if isinstance(s, Label) and s.size == 14}
    x, y = {c: labels[c].x for c in "abc"}, {r: labels[r].y for r in "123"}
    assert x["a"] < x["b"]
    assert y["1"] > y["2"]
    large = {(s.x, s.y) for s in shapes([]) if isinstance(s, Disc) and s.radius > 20}
    assert large == {(x["a"], y["1"]), (x["c"], y["2"])}
    for groove, middle in {
        "b2n": (x["b"], (y["2"] + y["3"]) / 2),
        "a3e": ((x["a"] + x["b"]) / 2, y["3"]),
    }.items():
        (wall,) = shapes([groove]) - shapes([])
        assert (wall.x + wall.width / 2, wall.y + wall.height / 2) == middle
        assert (wall.width > wall.height) == groove.endswith("n")


def test_a_view_shows_no_other_hand():
    view = load_game("bright", players=3).new_state(1).view(1)
    assert texts(view).count("?") == 6
    assert set(view.position()["hands"][1]) <= set(texts(view))
    first, second = view.sample(1), view.sample(2)
    assert not np.array_equal(picture(first), picture(second))
    assert np.array_equal(picture(first.view(1)), picture(second.view(1)))


def test_the_panel_says_what_is_due_and_who_won():
    game = load_game("brainy", players=3)
    state = game.from_position({"player": 0, "pawns": ["c3", "a1", "g7"], "walls": ["a1n"]})
    assert {"Seat 0 to play", "Wall any, then move"} <= set(texts(state))
    state.apply(game.parse_action("wall a1e"))
    assert {"Remove, then move", "out"} <= set(texts(state))
    over = game.from_position({"player": None, "pawns": ["out", "out", "g7"], "walls": []})
    assert {"Seat 2 wins", "g7, wins"} <= set(texts(over))
    assert "Choose a starting square" in texts(load_game("trapmove").new_state())


@pytest.mark.parametrize("text", ["w" * 40, "größe 長い名前 " * 4, "{x} <b>"])
def test_long_text_keeps_to_its_room(text):
    frame = np.array(
        paint(Scene(400, 40, "#000000", [Label(200, 20, text, 14, "#ffffff", room=90)]))
    )
    columns = np.flatnonzero(frame.any(axis=(0, 2)))
    assert 154 <= columns[0] < columns[-1] <= 246


def test_shapes_are_painted_in_order_and_in_place():
    shapes = [Box(2, 0, 20, 10, "#ff0000"), Disc(15, 5, 4, "#0000ff")]
    frame = np.array(paint(Scene(30, 12, "#000000", shapes)))
    assert [frame[5, x].tolist() for x in (1, 2, 15)] == [[0, 0, 0], [255, 0, 0], [0, 0, 255]]


def test_an_outside_game_is_drawn_as_its_diagram():
    state = load_game("pile").new_state()
    assert "".join(texts(state)) == "".join(str(state).split())
    assert picture(state).shape == (512, 864, 3)


def test_a_window_shows_the_picture_and_pickles(pygame):
    state, renderer = load_game("bright").new_state(1), Renderer("human")
    assert renderer.render(state) is None
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert np.array_equal(shown, picture(state))
    twin = pickle.loads(pickle.dumps(renderer))
    twin.render(state)
    twin.close()
    renderer.render(state)
    assert pygame.display.get_surface() is not None
    renderer.close()
    renderer.close()
    assert pygame.display.get_surface() is None


def test_a_window_that_the_user_closes_stays_closed(pygame):
    state, renderer = load_game("brainy").new_state(), Renderer("human")
    renderer.render(state)
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    renderer.render(state)
    renderer.render(state)
    assert pygame.display.get_surface() is None


def test_no_screen(pygame, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "none-such")
    with pytest.raises(CorneredError, match="cannot open a window"):
        Renderer("human").render(load_game("brainy").new_state())


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(CorneredError, match=r"pip install .*\[render\]"):
        Renderer("human")


def test_names_in_other_scripts_are_drawn_where_a_font_has_them():
    def painted(text):
        return paint(Scene(200, 40, "#000000", [Label(100, 20, text, 14, "#ffffff")])).tobytes()

    assert len({painted(text) for text in ("Юля", "Ζωή", "Zoë", "Zoe", "???")}) == 5
    assert painted("é\U0010fffd") == painted("é?")
