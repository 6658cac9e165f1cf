"""Plays a session in a terminal, with plain lines of text that any connection can carry."""

import sys
import textwrap
import time
from collections.abc import Callable

from cornered.engine.internal import diagram_of, look_of
from cornered.engine.util.checks import normalise
from cornered.engine.util.errors import CorneredError, short_repr
from cornered.engine.util.files import as_path
from cornered.engine.util.printing import printable
from cornered.experiments.board.commentary import Exit, action_in_words
from cornered.experiments.board.guide import title_of
from cornered.experiments.board.saves import OpenGames
from cornered.experiments.board.session import NotNowError
from cornered.experiments.runs.folder import write_new

_COMMANDS = "Commands: help, hint, undo, resign, save FILE, quit."
_NAMING = "c3n is the groove north of c3, and c3e the one east of it."
_CLEAR = "\033[H\033[2J\033[3J"  # the screen, and what has scrolled off it
_WIDTH = 79
_SECONDS_TO_HAND_OVER = 1


class Console:
    def __init__(self, games: OpenGames, key: str) -> None:
        self._games, self._key = games, key
        self._shown_at: int | None = None  # the version of the session that is on the screen
        self._shows_hand = False  # of one of several people
        self._told: set[Exit] = set()
        self._commands: dict[str, Callable[[], None]] = {
            "help": self._help,
            "?": self._help,
            "hint": self._hint,
            "undo": lambda: self._session.undo(),
            "resign": lambda: self._session.resign(),
        }

    def run(self) -> bool:
        """Until `quit` or the end of the input, saving each step. Says whether the game is over."""
        with self._games.using(self._key) as self._session:
            players = map(self._session.moment.who, range(len(self._session.players)))
            _say(f"{title_of(self._session.game)}: {', '.join(players)}")
        _say(_COMMANDS)
        try:
            goes_on = True
            while goes_on:
                try:
                    with self._games.using(self._key) as self._session:
                        goes_on = self._step()
                except NotNowError as error:
                    _say(f"Sorry: {error}.")
                    self._shown_at = None
                    continue
                self._cover_screen()
                self._tell_exits()
        except EOFError:
            print()
        finally:
            self._session.cover()
            self._cover_screen()
        return self._session.waits_for is None

    def _step(self) -> bool:
        session, seat = self._session, self._session.moment.player
        if session.waits_for == "agent":
            session.advance()
            moment = session.moment
            has_played = seat not in moment.forfeits
            if moment.turn and has_played and moment.position["turn"] >= moment.turn.number:
                _say(f"{moment.who(moment.turn.seat)} plays {', '.join(moment.turn.actions)}")
            return True
        if session.waits_for == "hand-over" and seat is not None:
            return self._hand_over(seat)
        if self._shown_at != session.version:
            self._show()
        return self._obey(input("> "))

    def _hand_over(self, seat: int) -> bool:
        moment = self._session.moment
        for turn in reversed(moment.latest_turns(len(moment.names) - 1)):
            _say(f"{moment.who(turn.seat)} played {', '.join(turn.actions)}")
        _say(f"Hand the keyboard to {moment.who(seat)}, then press Enter.")
        earliest = time.monotonic() + _SECONDS_TO_HAND_OVER * sys.stdin.isatty()
        while not (line := input().strip()) and time.monotonic() < earliest:
            pass  # a second Enter of the person who has just played
        if line:
            return self._obey(line)
        self._session.hand_over()
        return True

    def _cover_screen(self) -> None:
        if self._shows_hand and not self._session.can_cover and sys.stdout.isatty():
            print(_CLEAR, end="")
        self._shows_hand = self._session.can_cover

    def _show(self) -> None:
        session, moment = self._session, self._session.moment
        self._shown_at, state = session.version, moment.state()
        if moment.player is None:  # an undo may follow, so the hands stay hidden
            is_safe = look_of(session.game) is not None or not session.game.has_secrets
            print("", *diagram_of(state) if is_safe else [], sep="\n")
            _say(moment.ending())
            _say(f"{moment.result()}. You can {'undo, ' * session.can_undo}save FILE or quit.")
            if session.can_undo and session.game.has_secrets:
                _say("The saved record shows every hand. After that, nothing can be undone.")
            return
        print(f"\n{state.view(moment.player)}")
        look, position = look_of(session.game), moment.position
        if look is not None and "hands" in position and not position.get("playing"):
            for name in dict.fromkeys(position["hands"][moment.player]):
                _say(f"  {name}: {', '.join(look.faces[name].lines)}")
        example = session.game.action_name(session.legal_actions()[0])
        _say(f"{moment.who(moment.player)}: {moment.task()}. For example: {example}")

    def _tell_exits(self) -> None:
        moment = self._session.moment
        exits = [each._replace(hand=tuple(each.hand)) for each in moment.exits]
        for each in (each for each in exits if each not in self._told):
            _say(f"{moment.who(each.seat)}: {moment.why_out(each.seat)}")
            if each.hand:
                _say(f"  Its hand was {', '.join(each.hand)}")
        self._told = set(exits)

    def _obey(self, line: str) -> bool:
        line = line.strip().lstrip("\ufeff")
        word, _, rest = " ".join(line.split(maxsplit=1)).partition(" ")
        if normalise(line) in ("quit", "exit"):
            return False
        try:
            if normalise(line) in self._commands:
                self._commands[normalise(line)]()
            elif normalise(word) == "save":
                self._save(rest)
            elif line:
                self._play(line)
        except (CorneredError, OSError) as error:
            _say(f"Sorry: {getattr(error, 'strerror', None) or error}.")
        return True

    def _play(self, line: str) -> None:
        """An action in full, or without its verb if only one legal action ends so."""
        session, text = self._session, normalise(line)
        names = {session.game.action_name(action): action for action in session.legal_actions()}
        meant = [name for name in names if normalise(name) == text]
        meant = meant or [name for name in names if normalise(name.partition(" ")[2]) == text]
        if len(meant) == 1:
            session.play(names[meant[0]])
        elif meant:
            _say(f"That could be {' or '.join(meant)}. Type it in full.")
        else:
            _say(f"{short_repr(line)} is not a legal action now.")
            self._help()

    def _help(self) -> None:
        session = self._session
        places: dict[str, list[str]] = {}
        for action in session.legal_actions():
            verb, _, place = session.game.action_name(action).partition(" ")
            places.setdefault(verb, []).append(place)
        if places:
            _say(f"{session.moment.task()}. You can type:")
        for verb, each in places.items():
            line = printable(f"  {verb} {' | '.join(each)}")
            print(textwrap.fill(line, _WIDTH, subsequent_indent=" " * (3 + len(verb))))
        if {"wall", "remove"} & set(places):
            _say(_NAMING)
        _say(_COMMANDS)

    def _hint(self) -> None:
        game = self._session.game
        if (advice := self._session.think()) is not None:
            chances = ", ".join(f"seat {n} {each:.0%}" for n, each in enumerate(advice.chances))
            words, name = action_in_words(game, advice.action), game.action_name(advice.action)
            _say(f"Hint: {words} ({name}). The chances: {chances}.")

    def _save(self, name: str) -> None:
        if not name:
            raise CorneredError("name the file, as in: save game.jsonl")
        path = as_path(name.strip("\"'"))
        with self._session.showing_record() as record:
            write_new(path, f"{record.to_json()}\n".encode())
        _say(f"Saved {path}")


def _say(text: str) -> None:
    print(printable(text), flush=True)
