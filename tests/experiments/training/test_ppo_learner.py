"""PPO with the network of `net`: its targets, its gradients, and what it learns."""

import itertools
import json
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from cornered.agents import make_agent
from cornered.agents.network.weights import Weights, trained_weights
from cornered.agents.weights import digest_of
from cornered.engine import CorneredError, load_game
from cornered.experiments import run_tournament, train_ppo, train_selfplay
from cornered.experiments.training import optimizer
from cornered.experiments.training.ppo.config import PpoConfig
from cornered.experiments.training.run import configured, learning
from cornered.experiments.training.selfplay.config import SelfplayConfig

from support.networks import random_weights
from support.outside_game import Pile
from support.paths import SAMPLES
from support.searching import positions, to_act

pytestmark = pytest.mark.slow

SMALL = "brainy:size=4"
QUIET = {"evaluate": "random", "evaluation_games": 200, "progress": False}
TINY = QUIET | {"envs": 32, "steps": 1}
GAMES = [SMALL, "bright:players=3,max_turns=12", "trapmove:players=4,width=5,height=4"]


@contextmanager
def learner_of(game, threads=1, tensors=None, kind=PpoConfig, **options):
    game, usual = load_game(game), {"envs": 16, "rollout_steps": 100} if kind is PpoConfig else {}
    config, start = configured(kind, game, usual | {"threads": threads} | options)
    with learning(game, config, start._replace(tensors=tensors)) as (_, learner):
        yield learner


def play_rollout(learner):
    rng = np.random.default_rng(1)
    learner._actors.deal(rng, learner._draw_from_pool(rng))
    learner._actors.play(rng)


def no_loss(outputs, batch):
    """It sends the gradients through PyTorch, and adds nothing to them."""
    return 0 * outputs[1].mean()


def tensors_in(folder):
    return Weights.read(folder).tensors


@pytest.mark.parametrize(("game", "blocks"), list(zip(GAMES, (3, 1, 0), strict=True)))
@pytest.mark.parametrize("kind", [PpoConfig, SelfplayConfig])
def test_the_kernels_gradients_are_those_of_autograd(game, blocks, kind, monkeypatch):
    def plain_step(self, rate, run):
        found.append({name: each.grad.numpy().copy() for name, each in self._weights.items()})
        # All take the first run's steps, or rounding would put units across their ReLU.
        step = (results[0][0] if results else found)[len(found) - 1]
        for name, each in self._weights.items():
            each.data -= 0.05 * torch.tensor(step[name])
            each.grad = None

    monkeypatch.setattr(optimizer.Optimizer, "step", plain_step)
    options = {"epochs": 2, "kl": 0.5, "clip": 0.02, "entropy": 0.1}
    options = options if kind is PpoConfig else {"decisions": 1024, "sims": 4, "replay_ratio": 0.5}
    options |= {
        "batch_size": 256,
        "blocks": blocks,
        "width": 64,
        "value_floor": 0.3,
        "z_loss": 0.01,
    }
    results = []
    for threads, loss in (1, {}), (2, {}), (1, {"loss": no_loss}):
        with learner_of(game, threads, kind=kind, **options | loss) as one:
            found = []
            results.append((found, [one.update(n, 0) for n in range(one.least_updates)][-1]))
    expected, figures = results.pop()
    assert (len(expected) >= 2, figures.pop("extra_loss")) == (True, 0)
    assert kind is SelfplayConfig or 0 < figures["clip_fraction"] < 1
    for found, own_figures in results:
        assert own_figures == pytest.approx(figures, rel=0.01, abs=1e-4)
        for ours, theirs in zip(found, expected, strict=True):
            for name, gradient in theirs.items():
                assert np.abs(ours[name] - gradient).max() < 0.002 * np.abs(gradient).max()


def test_large_logits_are_not_cut_off(tmp_path):
    """Logits that tie at a limit get gradients that push them on, until play is random."""
    game = load_game(SMALL)
    weights = random_weights(game)
    tensors, feature_set = dict(weights.tensors), weights.header.feature_set
    sharp = tensors | {"policy": 4096 * tensors["policy"]}
    choices = []
    for number, each in enumerate([tensors, sharp]):
        (path := tmp_path / f"{number}.safetensors").write_bytes(
            Weights.of(game, feature_set, 0, each).encode()
        )
        agent = make_agent("ppo", path=path)
        choices.append([agent.act(to_act(state)) for state in positions(game, 30)])
    assert choices[0] == choices[1]
    for loss in {}, {"loss": no_loss}:
        options = {"rollout_steps": 32, "learning_rate": 1e-7, "quantised": False, "width": 64}
        with learner_of(game, tensors=sharp, blocks=1, **options | loss) as learner:
            figures = learner.update(0, 1)
        assert figures["entropy_loss"] == pytest.approx(0, abs=0.02)
        assert figures["approx_kl"] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("players", [2, 3, 4])
def test_each_seat_is_paid_its_own_result(players):
    game = load_game("brainy", size=4, players=players)
    with learner_of(game, gae_lambda=1, opening_turns=0) as learner:
        play_rollout(learner)
        rollouts = learner._actors.rollout.transitions
    seats = set()
    for steps in rollouts:
        for played in np.split(steps, 1 + np.flatnonzero(steps["has_ended"]))[:-1]:
            state = game.new_state()
            for step in played:
                assert step["seat"] == state.player
                state.apply(step["action"])
            shares = ((players - 1) * np.array(state.returns()) + 1) / players
            own_values = played["values"][np.arange(len(played)), played["seat"]]
            expected = shares[played["seat"]] - own_values
            assert played["advantage"] == pytest.approx(expected, abs=1e-5)
            assert played["episode_steps"][-1] == len(played)
            seats |= set(played["seat"])
    assert seats == set(range(players))


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("opponents", ["current", ["current", "pool", "random"]])
def test_a_rollout_is_the_same_on_any_number_of_threads(game, opponents):
    rollouts = set()
    for threads in 1, 3:
        with learner_of(game, threads=threads, opponents=opponents) as learner:
            play_rollout(learner)
            rollouts.add(learner._actors.rollout.transitions.tobytes())
    assert len(rollouts) == 1


@pytest.mark.parametrize("share", [0, 0.75])
def test_the_filter_keeps_the_largest_advantages(share):
    with learner_of(SMALL, advantage_filter=share) as learner:
        learnt = []
        learner._model.learn = lambda minibatches, *_: learnt.extend(minibatches) or {}
        learner.update(0, 0)
    kept = np.concatenate(learnt)
    sizes = np.abs(learner._actors.rollout.transitions["advantage"]).ravel()
    assert len(kept) == pytest.approx((1 - share) * len(sizes), abs=5)
    assert sizes[kept].min() > np.delete(sizes, kept).max(initial=-1)


def test_lambda_and_gamma_blend_the_next_value_and_a_draw():
    with learner_of(SMALL, gae_lambda=0, gamma=0.5) as learner:
        play_rollout(learner)
        steps = learner._actors.rollout.transitions[0, :40]
    for step, following in itertools.pairwise(steps):
        seat = step["seat"]
        target = (
            step["results"][seat] if step["has_ended"] else following["values"][seat] / 2 + 0.25
        )
        assert step["advantage"] == pytest.approx(target - step["values"][seat], abs=1e-5)


@pytest.mark.parametrize(
    ("game", "options", "least"),
    [
        (SMALL, {}, 0.85),
        (SMALL, {"inputs": "observation"}, 0.75),
        (SMALL, {"opponents": ["random", "pool"]}, 0.85),
        ("brainy:size=5,players=3", {}, 0.75),
        ("bright:max_turns=60", {}, 0.75),
        ("trapmove:players=4,width=6,height=6", {}, 0.35),
    ],
)
def test_it_learns_and_plays_with_or_without_search(game, options, least, tmp_path):
    settings = {"envs": 256, "batch_size": 256, "steps": 150_000} | QUIET | options
    first, *_, last = train_ppo(game, out=tmp_path, **settings).curve()
    assert last["low"] > max(least, first["win_rate"])
    if game == SMALL:
        for spec in f"ppo:path={tmp_path}", f"net:path={tmp_path},sims=20,mb=1":
            best = run_tournament(
                game, [spec, "random"], games=200, seed=1, progress=False
            ).standings()[0]
            assert (best["agent"][:3], best["low"] > least) == (spec[:3], True)


def test_openings_leave_a_short_game_some_turns(tmp_path):
    assert train_ppo(f"{SMALL},max_turns=3", out=tmp_path, **TINY).curve()[-1]["steps"] == 1024


def test_an_outside_game_is_learnt(tmp_path):
    options = {"envs": 64, "batch_size": 256, "advantage_filter": 0, "steps": 100_000}
    assert train_ppo(Pile(), out=tmp_path, **options, **QUIET).curve()[-1]["low"] > 0.7


def test_without_the_features_no_weight_reads_them(tmp_path):
    train_ppo(SMALL, out=tmp_path, inputs="observation", **TINY | {"steps": 3000})
    tensors, game = tensors_in(tmp_path), load_game(SMALL)
    planes, counts = divmod(game.observation_size, 16)
    assert tensors["tower"][: planes * 49].any()
    assert not tensors["tower"][planes * 49 :].any()
    assert not tensors["numbers"][counts:-1].any()


def test_each_trainer_starts_from_the_others_network(tmp_path):
    game, first = "brainy:size=3", SAMPLES / "selfplay-1"
    train_ppo(game, out=tmp_path / "ppo", init=first, learning_rate=1e-7, **TINY)
    options = {"sims": 2, "decisions": 1024, "evaluation_games": 2, "progress": False}
    train_selfplay(
        game, out=tmp_path / "again", init=tmp_path / "ppo", rounds=2, learning_rate=1e-7, **options
    )
    for folder in "ppo", "again":
        for name, tensor in tensors_in(tmp_path / folder).items():
            assert tensor == pytest.approx(tensors_in(first)[name], abs=1e-3)


def test_a_shipped_network_is_strong_from_the_first_point(tmp_path):
    results = train_ppo("brainy", out=tmp_path, init="Shipped", **TINY)
    assert results.curve()[0]["low"] > 0.9
    assert Weights.read(tmp_path).header.width == trained_weights(load_game("brainy")).header.width


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": "bright", "init": SAMPLES / "selfplay-1"}, "init: .* 'brainy', not 'bright'"),
        ({"init": SAMPLES / "training-1"}, "init: it has the network 'conv'; .* network=conv"),
        ({"game": "tiny_bright", "init": "shipped"}, "init: .* cannot read the inputs"),
        ({"init": "nowhere"}, "init: .*nowhere"),
        ({"game": "brainy:size=3", "init": SAMPLES / "selfplay-1", "width": 128}, "64, not 128"),
        ({"init": "shipped", "layers": 1}, "init: it has the network 'net'"),
        ({"network": "net", "channels": 4}, "channels is not a setting of the network 'net'"),
        ({"blocks": 17}, "blocks must be from 0 to 16"),
        ({"network": "mlp"}, "network"),
        ({"inputs": "pixels"}, "inputs"),
        ({"width": 100}, "width must be a multiple of 64"),
        ({"batch_size": 2000}, "batch_size must be at most .* 1,024"),
        ({"envs": 16_384, "rollout_steps": 4096}, "rollout_steps must be at most 1,048,576"),
        *(({name: -1}, f"{name} must be") for name in ("clip", "epochs", "entropy", "kl")),
        *(({name: 1.1}, f"{name} must be") for name in ("gamma", "gae_lambda", "advantage_filter")),
        *(({name: 0}, f"{name} must be") for name in ("evaluation_interval", "rollout_steps")),
    ],
)
def test_bad_settings_leave_no_folder(tmp_path, options, message):
    with pytest.raises(CorneredError, match=message):
        train_ppo(**{"game": SMALL, "out": tmp_path / "run"} | TINY | options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("network", ["net", "conv"])
def test_every_setting_changes_what_is_learnt(network):
    changes = {"clip": 0.001, "epochs": 3, "gamma": 0.5, "gae_lambda": 0.1, "batch_size": 32}
    changes |= {"rollout_steps": 16, "entropy": 0.5, "value_weight": 0.1, "opening_turns": 1}
    changes |= {"kl": 5, "weight_decay": 1, "advantage_filter": 0.2, "z_loss": 0.1}
    changes |= {"optimizer": "adamw", "muon_momentum": 0.5, "muon_scale": 1}
    changes |= {"adam_beta1": 0.5, "adam_beta2": 0.5} if network == "conv" else {}
    changes |= {"averaging": 0.9, "value_floor": 0.9, "final_entropy": 0.9}
    changes |= {"final_learning_rate": 0.9}
    base = {"network": network, "envs": 16, "epochs": 2, "batch_size": 64, "opponents": "random"}
    base |= {"rollout_steps": 32, "optimizer": "muon"}
    learnt = set()
    for change in [{}, *({name: value} for name, value in changes.items())]:
        with learner_of(SMALL, **base | change) as learner:
            learner.update(1, 0.5)
            learnt.add(digest_of(learner._model.tensors(averaged=True)))
    assert len(learnt) == 1 + len(changes)


def test_every_setting_of_self_play_changes_what_is_learnt():
    changes = {"sims": 6, "sims_an_action": 1, "considered": 2, "sharpness": 5, "c": 20}
    changes |= {"opening_turns": 0, "td_lambda": 0.5, "replay_ratio": 0.5, "slowing_rounds": 1}
    changes |= {"window": 1, "least_window": 2, "window_share": 1, "leaf_share": 0.1}
    changes |= {"mcts_games": 1, "mcts_turns": 1, "mcts_sims": 2, "quantised": False}
    changes |= {"averaged_updates": 1, "chunk": 256}
    base = {"decisions": 1024, "sims": 16, "width": 64, "replay_ratio": 0.25, "batch_size": 256}
    base |= {"mcts_games": 0.5, "least_window": 1, "averaging": 1, "window_share": 0.7}
    learnt = set()
    for change in [{}, *({name: value} for name, value in changes.items())]:
        with learner_of(
            "trapmove:width=4,height=4", kind=SelfplayConfig, **base | change
        ) as learner:
            for updates in range(4):
                learner.update(updates, 0)
            learnt.add(digest_of(learner._model.tensors(averaged=True)))
    assert len(learnt) == 1 + len(changes)


def test_a_run_that_diverges_keeps_its_last_checkpoint(tmp_path, monkeypatch):
    options = TINY | {"out": tmp_path, "evaluation_interval": 1}
    curve = train_ppo(SMALL, **options | {"steps": 3072}).curve()
    assert [row["steps"] for row in curve] == [0, 1024, 2048, 3072]
    policy = (tmp_path / "policy.safetensors").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(optimizer, "_orthogonalised", lambda matrix: 1e30 + matrix)
        with pytest.raises(CorneredError, match="diverged"):
            train_ppo(SMALL, **options | {"steps": 9000})
    assert train_ppo(SMALL, **options).curve() == curve
    assert (tmp_path / "policy.safetensors").read_bytes() == policy


def test_bright_also_meets_past_selves(tmp_path):
    train_ppo("tiny_bright", out=tmp_path, **TINY)
    assert json.loads((tmp_path / "training.json").read_text())["opponents"] == ["current", "pool"]
