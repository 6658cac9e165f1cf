"""Puts a self-play run's network into the package, with a record of its training and strength.

    python tools/ship_network.py runs/brainy --workers 2

Run it on a quiet machine. The same command again resumes the matches.
`--init` names the run whose network this one started from, so that the record has both.
"""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import typer

from cornered.agents.ladder.levels import ladders
from cornered.agents.network.weights import Weights, trained_path
from cornered.agents.weights import digest_of
from cornered.engine import load_game
from cornered.engine.registry import short_spec
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.files import write_whole
from cornered.experiments.common.terminal import plain_errors
from cornered.experiments.runs.folder import write_json
from cornered.experiments.training.config import stored_options
from cornered.experiments.training.folder import TrainingFolder
from cornered.experiments.training.results import spec_of
from cornered.experiments.training.selfplay.config import SelfplayConfig
from strength import Match, MatchScore, play

_ROOT = Path(__file__).resolve().parents[1]

# The options of `net`, the opponent that fills the other seats, and the games.
DUELS = (
    ("ms=20", "mcts:ms=20", 200),
    ("ms=20", "minimax:ms=20", 100),
    ("ms=20", "uct:ms=20", 100),
    ("sims=0", "greedy", 400),
)
CROWDS = (("sims=200", "mcts:sims=200", 120),)


class Result(msgspec.Struct):
    agent: str
    against: str
    seed: int
    score: MatchScore


class Provenance(msgspec.Struct):
    format: int
    sha256: str | None  # of the tensors, as in the weights' own header
    command: str
    seed: int
    minutes: float
    machine: dict[str, str]
    versions: dict[str, str]
    strength: list[Result]


def main(
    run: Path,
    init: Path | None = None,
    games: int | None = None,
    seed: int = 2002,
    workers: int = 1,
    out: Path = Path("runs/net"),
) -> None:
    weights = Weights.read(run)
    settings: Any = TrainingFolder(run, SelfplayConfig).stored
    game, strength = load_game(settings.game), []
    frozen = {net.file: net.sha256 for each in ladders().values() for net in each.networks}
    included = sorted((_ROOT / "agents/network/trained").glob("*.safetensors"))
    starts = {digest_of(Weights.read(f).tensors): f.relative_to(_ROOT).as_posix() for f in included}
    stages = []
    if init:
        stages.append(stage_of(init, "FIRST", starts))
        starts[digest_of(Weights.read(init).tensors)] = "FIRST"
    stages.append(stage_of(run, "DIR", starts))
    if frozen.get(file := trained_path(game).name) not in (None, weights.header.sha256):
        raise CorneredError(
            f"the ladder plays with {file}: copy it to another name first, and give that name in "
            "agents/ladder/levels.toml"
        )
    for options, opponent, usual_games in DUELS if game.num_players == 2 else CROWDS:
        agent = f"{spec_of('net', run)},{options},label=net"
        table = agent, *[opponent] * (game.num_players - 1)
        match = Match(short_spec(game), table, games or usual_games)
        score = play(match, seed, workers, out, label="net")
        strength.append(Result(f"net:{options}", opponent, seed, score))
        print(f"| {match.game} | net:{options} against {opponent} | {score}", flush=True)
    provenance = Provenance(
        format=1,
        sha256=weights.header.sha256,
        command=" && ".join(command for command, _ in stages),
        seed=settings.seed,
        minutes=round(sum(seconds for _, seconds in stages) / 60, 1),
        machine={key: settings.machine[key] for key in ("cpu", "cores")},
        versions=settings.versions,
        strength=strength,
    )
    write_whole(trained_path(game), weights.path.read_bytes())
    write_json(trained_path(game).with_suffix(".json"), provenance)


def stage_of(run: Path, out: str, starts: Mapping[str, str]) -> tuple[str, float]:
    """The command that repeats a run, and its seconds. `starts` names networks by their digests."""
    folder = TrainingFolder(run, SelfplayConfig)
    settings: Any = folder.stored
    if settings.init and settings.init not in starts:
        raise CorneredError(f"{run} started from another network: name its run with --init")
    settings = msgspec.structs.replace(settings, init=starts.get(settings.init))
    game = load_game(settings.game)
    words = ["cornered", "train", "selfplay", "--game", short_spec(game), "--out", out]
    words += ["--rounds", str(Weights.read(run).header.rounds), "--seed", str(settings.seed)]
    usual = SelfplayConfig.of(game, {"init": settings.init} if settings.init else {})
    for name in stored_options(SelfplayConfig):
        value, flag = getattr(settings, name), name.replace("_", "-")
        # One that was given stays, since its default may depend on another.
        is_usual = name not in settings.given and value == getattr(usual, name)
        if name in ("seed", "ladder") or name.startswith("evaluat") or is_usual:
            continue
        is_flag = isinstance(value, bool)
        words += [f"--{'' if value else 'no-'}{flag}"] if is_flag else [f"--{flag}", str(value)]
    return shlex.join(words), folder.read_checkpoint(game)[0].seconds


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
