"""Writes runs' folders with chosen winners, far faster than playing them."""

import itertools
import json
import random

from cornered.engine.records import GameRecord
from cornered.experiments.tournament.schedule import rotation


def by_luck(rng, labels):
    return [rng.randrange(len(labels))]


def by_alphabet(rng, labels):
    return [labels.index(min(labels))]


def all_drawn(rng, labels):
    return range(len(labels))


def write_run(
    folder, agents="ab", *, game="brainy", seats=2, deals=12, seed=1, winners=by_luck, **settings
):
    """`agents` are labels, or a dict of labels and their settings. The run is left unfinished."""
    if not isinstance(agents, dict):
        agents = {label: {"spec": "random"} for label in agents}
    tables = settings.pop("play", None) or list(itertools.combinations(agents, seats))
    rng, lines = random.Random(seed), []
    rotations = (rotation(game, table, deal) for deal in range(deals) for table in tables)
    for fixture in itertools.chain.from_iterable(rotations):
        won = winners(rng, fixture.labels)
        record = GameRecord(
            format=1,
            id=fixture.id,
            game=game,
            agents=list(fixture.labels),
            actions=[str(rng.random())] * rng.randrange(5, 15),
            draws=[],
            returns=[(seats * (seat in won) / len(won) - 1) / (seats - 1) for seat in range(seats)],
            deal=fixture.deal,
        )
        lines.append(record.to_json() + "\n")
    known = {"format": 1, "version": "0.1.0", "game": game, "agents": agents, "table": None}
    folder.mkdir(parents=True)
    (folder / "settings.json").write_text(
        json.dumps(known | {"seed": seed, "opening_turns": 2} | settings)
    )
    (folder / "games.jsonl").write_text("".join(lines), encoding="utf-8")
    return folder


def edit_games(folder, change):
    file = folder / "games.jsonl"
    file.write_bytes(b"".join(change(file.read_bytes().splitlines(keepends=True))))
    return folder
