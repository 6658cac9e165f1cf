"""`train_ppo` and `train_selfplay`: from a user's options to a running loop."""

import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from cornered.agents.network.module import find_maker, name_of
from cornered.agents.network.weights import has_trained_weights, trained_weights
from cornered.engine.game import Game
from cornered.engine.players.agent import can_take
from cornered.engine.players.imports import function_named
from cornered.engine.players.spec import AgentSpec
from cornered.engine.registry import load_game
from cornered.engine.util.checks import sequence
from cornered.engine.util.errors import CorneredError, needing, short_repr
from cornered.engine.util.files import PathLike, as_path
from cornered.engine.util.specs import format_spec, parse_spec
from cornered.experiments.common.terminal import compile_notice
from cornered.experiments.tournament.entrants import enrol
from cornered.experiments.tournament.identity import code_digest, note_code_ran
from cornered.experiments.tournament.openings import usual_opening_turns
from cornered.experiments.training.config import (
    MAX_OPPONENTS,
    TrainingConfig,
    settings_type,
    stored_options,
)
from cornered.experiments.training.evaluation import Evaluator
from cornered.experiments.training.folder import TrainingFolder
from cornered.experiments.training.ppo.config import CURRENT, POOL, ExploitConfig, PpoConfig
from cornered.experiments.training.results import SelfplayResults, TrainingResults
from cornered.experiments.training.selfplay.config import SelfplayConfig
from cornered.experiments.training.start import Start, start_of

if TYPE_CHECKING:
    from cornered.experiments.training.loop import Learner
    from cornered.experiments.training.model import Model

R = TypeVar("R", bound=TrainingResults)


def train_ppo(game: str | PathLike | Game, *, out: PathLike, **options: Any) -> Any:
    """Train a policy with masked PPO.

    Args:
        game: Anything that `load_game` takes.
        out: A folder for the policy, checkpoint, curve and logs. The same call again resumes there.
        options: Those of `cornered train ppo`, such as `minutes=10`, `seed=1`, `model=Net` and
            `opponents=["current", "greedy"]`. docs/reference/training.md lists them all.

    Returns:
        A `TrainingResults`. With `seeds=`, a list with one for each seed.
    """
    return for_seeds(
        partial(train, PpoConfig, TrainingResults, load_game(game)), out, PpoConfig.given(options)
    )


def train_selfplay(game: str | PathLike | Game, *, out: PathLike, **options: Any) -> Any:
    """Train a network for the agent `net`, by playing it against itself.

    Args:
        game: Anything that `load_game` takes.
        out: A folder for the network, checkpoint and ratings. The same call again resumes there.
        options: Those of `cornered train selfplay`, such as `minutes=30`, `seed=1`, `model=Net`
            and `loss=extra_loss`. docs/reference/training.md lists them all.

    Returns:
        A `SelfplayResults`. With `seeds=`, a list with one for each seed.
    """
    return for_seeds(
        partial(train, SelfplayConfig, SelfplayResults, load_game(game)),
        out,
        SelfplayConfig.given(options),
    )


def for_seeds(
    run: Callable[[Path, dict[str, Any]], Any], out: PathLike, given: dict[str, Any]
) -> Any:
    if (seeds := given.pop("seeds", None)) is None:
        return run(as_path(out), given)
    return [run(as_path(out) / f"seed-{seed}", given | {"seed": seed}) for seed in seeds]


def train(
    kind: type[TrainingConfig], results: type[R], game: Game, path: Path, given: Mapping[str, Any]
) -> R:
    """`given` has the options that the user has set."""
    folder = TrainingFolder(path, kind)
    config, start = configured(kind, game, given, folder)
    code = {name: getattr(config, name) for name in ("model", "loss") if name in given}
    digests = {name: code_digest(each) for name, each in code.items()}
    values = {name: getattr(config, name) for name in stored_options(kind)}
    settings = settings_type(kind)(
        **values | {"init": start.digest} | {name: name_of(each) for name, each in code.items()},
        format=kind.settings_file[1],
        game=game.spec,
        feature_set=start.feature_set,
        given=sorted(values.keys() & given.keys()),
        digests=digests | _agent_digests(game, [*values.get("opponents", ()), *config.evaluate]),
    )
    folder.check(game, settings)
    turns = config.opening_turns if kind is ExploitConfig else usual_opening_turns(game)
    with ExitStack() as stack:
        for name, each in code.items():
            stack.callback(note_code_ran, each, digests[name])
        if config.progress:
            stack.enter_context(compile_notice())
        evaluator = stack.enter_context(closing(Evaluator(game, config, turns)))
        model, learner = stack.enter_context(learning(game, config, start))
        from cornered.experiments.training.loop import Loop

        # The folder comes last, so that a mistake leaves none behind.
        stack.enter_context(folder.opened(settings))
        results_of = partial(results, game, path, config, model=given.get("model"))
        found = Loop(game, config, model, learner, evaluator, folder, results_of).run()
    assert isinstance(found, results)
    return found


def configured(
    kind: type[TrainingConfig],
    game: Game,
    given: Mapping[str, Any],
    folder: TrainingFolder | None = None,
) -> tuple[Any, Start]:
    """All the options, with the user's code loaded, and the weights to start from."""
    stored, loaded = folder and folder.stored, dict(given)
    for name in loaded.keys() & {"opponents", "evaluate"}:
        loaded[name] = agent_specs(name, given[name])
    if "model" in given:
        loaded["model"] = find_maker(given["model"])
    if "loss" in given:
        loaded["loss"] = function_named("loss", given["loss"])
        if not can_take(loaded["loss"], 2):
            raise CorneredError("loss must take two arguments: outputs and batch")
    config = kind.of(game, loaded, stored)
    config.check(given)
    start = start_of(game, config, stored, bool(folder and folder.has_checkpoint))
    for name, size in start.shape.items():
        if given.get(name, size) != size:
            raise CorneredError(f"init: its network has the {name} {size}, not {given[name]}")
    return replace(config, **start.shape), start


@contextmanager
def learning(game: Game, config: Any, start: Start) -> Iterator[tuple["Model", "Learner"]]:
    with needing("train", "Training"):
        import tensorboard  # noqa: F401 (so that its lack is told before the run starts)

        from cornered.experiments.training.model import Model, torch_threads

        method = importlib.import_module(f"{__package__}.{config.method}.learner")
    threads = config.threads or method.usual_threads()
    with (
        torch_threads(threads),
        closing(Model(game, config, start, threads)) as model,
        closing(method.Learner(game, config, model)) as learner,
    ):
        yield model, learner


def agent_specs(name: str, given: str | Sequence[str]) -> list[str]:
    """The specs, each spelt in one way."""
    specs = [given] if isinstance(given, str) else sequence(name, given)
    if not 1 <= len(specs) <= MAX_OPPONENTS:
        raise CorneredError(f"{name} must name 1 to {MAX_OPPONENTS} agents, not {len(specs)}")
    for spec in specs:
        if not isinstance(spec, str):
            raise CorneredError(
                f"{name} takes specs, such as 'mcts:sims=100' or 'my_file.py::MyAgent', "
                f"not {short_repr(spec)}"
            )
    specs = [format_spec(AgentSpec.parse(spec).head, parse_spec(spec)[1]) for spec in specs]
    if name == "opponents" and "self" in specs:
        raise CorneredError(f"unknown opponent 'self'; write {CURRENT!r} or {POOL!r}")
    return specs


def _agent_digests(game: Game, specs: Sequence[str]) -> dict[str, str]:
    """Of the files that the agents name or load, and of the included network if it plays."""
    digests: dict[str, str] = {}
    for spec in (spec for spec in specs if spec not in (POOL, CURRENT)):
        for entrant in enrol([spec]).values():
            entrant.observe_loading(game)
            found, options = entrant.settings(), entrant.spec.options
            digests |= {spec: found.digest} if found.digest else {}
            digests |= {f"{spec} ({name})": digest for name, digest in found.inputs}
            is_included = entrant.spec.head == "net" and not options.keys() & {"path", "evaluate"}
            if is_included and has_trained_weights(game, True):
                network = trained_weights(game, True).header
                digests[f"{spec} (the included network)"] = str(network.sha256)
    return digests
