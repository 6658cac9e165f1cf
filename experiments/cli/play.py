"""`cornered play` and `cornered replay`."""

from contextlib import closing
from typing import Annotated

import typer
from typer import Argument, Option

from cornered.engine.util.printing import for_shell

Port = Annotated[
    int | None, Option(min=0, max=65535, help="On 127.0.0.1.  [default: 8765, or any that is free]")
]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the address.")]


def play(
    game: Annotated[
        str | None, Option(metavar="SPEC", help="The rules to offer first, or a rule file.")
    ] = None,
    agents: Annotated[
        list[str] | None,
        Option("--agent", metavar="SPEC", help="An opponent, such as my.py::Bot. Repeat for more."),
    ] = None,
    port: Port = None,
    no_browser: NoBrowser = False,
    saves: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Where the games are saved.  [default: your data folder]"),
    ] = None,
    terminal: Annotated[bool, Option("--terminal", help="Type your actions here.")] = False,
    humans: Annotated[
        int | None, Option(min=0, max=4, help="With --terminal: their seats.  [default: 1]")
    ] = None,
    in_order: Annotated[
        bool, Option("--in-order", help="With --terminal: humans first, not in random seats.")
    ] = False,
    seed: Annotated[int | None, Option(help="With --terminal: fixes seats and draws.")] = None,
    resume: Annotated[
        str | None,
        Option(metavar="ID|last", help="With --terminal: go on with a saved game."),
    ] = None,
) -> None:
    """Play against agents or friends, in a browser or in the terminal."""
    if terminal and (port is not None or no_browser):
        raise typer.BadParameter(
            "--terminal starts no server, so leave out --port and --no-browser"
        )
    is_set_up = humans is not None or in_order or seed is not None
    if not terminal and (is_set_up or resume is not None):
        raise typer.BadParameter("--humans, --in-order, --seed and --resume go with --terminal")
    if resume is not None and (is_set_up or game is not None):
        raise typer.BadParameter("a saved game has its own --game, --humans, --in-order and --seed")

    from cornered.engine import load_game
    from cornered.experiments.board.catalogue import Catalogue
    from cornered.experiments.board.console import Console
    from cornered.experiments.board.routes import play_app
    from cornered.experiments.board.saves import OpenGames, SaveFolder
    from cornered.experiments.board.server import serve
    from cornered.experiments.board.session import Session

    catalogue = Catalogue(game, agents or [])
    is_kept = saves is not None or humans != 0
    usual = SaveFolder.usual if is_kept else SaveFolder.temporary
    folder = usual() if saves is None else SaveFolder(saves)
    if not terminal:
        serve(play_app(catalogue, folder), port, opens_browser=not no_browser)
        return
    games = OpenGames(folder, catalogue, in_foreground=True)
    if resume is None:
        rules = load_game(game or "brainy")
        players = catalogue.table(rules, 1 if humans is None else humans, agents or [])
        games.add(session := Session(rules, players, seed, shuffle=not in_order))
        key = session.id
    else:
        key = folder.find(resume)
    words = ["cornered", "play", "--terminal", "--resume", key]
    words += [] if saves is None else ["--saves", saves]
    words += [word for spec in agents or [] for word in ("--agent", spec)]
    is_over = False
    try:
        is_over = Console(games, key).run()
    finally:
        if is_kept and not is_over:
            print(f"To go on with this game: {for_shell(*words)}")


def replay(
    run: Annotated[
        str, Argument(metavar="RUN", help="A tournament's folder, or a file of records.")
    ],
    record_id: Annotated[
        str | None, Option("--id", metavar="ID", help="Open the game with this id.")
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="SPEC", help="Who judges the positions.  [default: net or mcts]")
    ] = None,
    out: Annotated[
        str | None,
        Option(metavar="FILE", help="Start no server: write the game as .gif, or a turn as .svg."),
    ] = None,
    at_turn: Annotated[
        int | None,
        Option(help="For an SVG: the turn to show, as the page numbers it.  [default: the end]"),
    ] = None,
    port: Port = None,
    no_browser: NoBrowser = False,
) -> None:
    """Browse recorded games and step through them, or export one."""
    kind = out and out.lower().rpartition(".")[2]
    if out is not None and kind not in ("gif", "svg"):
        raise typer.BadParameter("--out must end in .gif or .svg")
    if at_turn is not None and kind != "svg":
        raise typer.BadParameter("--at-turn goes with --out FILE.svg")

    from cornered.engine.util.files import as_path
    from cornered.experiments.board.catalogue import player_of
    from cornered.experiments.board.replays import Archive, Replay
    from cornered.experiments.board.routes import replay_app
    from cornered.experiments.board.server import serve
    from cornered.experiments.runs.folder import write_new

    with closing(Archive(run)) as archive:
        if out is None:
            app = replay_app(archive, None if agent is None else player_of(agent))
            fragment = "" if record_id is None else f"#{archive.find(record_id)}"
            serve(app, port, opens_browser=not no_browser, fragment=fragment)
        else:
            game = Replay(archive.record(archive.find(record_id)))
            step = game.stops[-1] if at_turn is None else game.at_turn(at_turn)
            write_new(as_path(out), game.gif() if kind == "gif" else game.svg(step))
            print(f"Saved {out}")
