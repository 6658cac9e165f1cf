"""`model=` and `loss=`, and the options that both trainers share."""

import json
import runpy
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch import nn

from cornered.agents import Net, make_agent
from cornered.agents.network.module import ModuleWeights
from cornered.agents.network.weights import Weights, trained_weights
from cornered.engine import CorneredError, load_game
from cornered.engine.envs import GameVectorEnv
from cornered.experiments import (
    NetModule,
    run_tournament,
    train_exploiter,
    train_ppo,
    train_selfplay,
)
from cornered.experiments.training import evaluation, loop

from support.dask_cluster import started
from support.modules import Mlp, final_board
from support.paths import ROOT, SAMPLES
from support.searching import positions, to_act

pytestmark = pytest.mark.slow

SMALL = "trapmove:width=4,height=4"
QUIET = {"evaluate": "random", "evaluation_games": 4, "progress": False, "threads": 1}
PPO = partial(train_ppo, envs=32, steps=2048, **QUIET)
SELFPLAY = partial(train_selfplay, sims=4, decisions=1024, rounds=2, replay_ratio=1, **QUIET)
SOURCE = (ROOT / "tests/support/modules.py").read_text()

either = pytest.mark.parametrize("train", [PPO, SELFPLAY], ids=["ppo", "selfplay"])


def updates(train, count):
    return {"steps": 1024 * count} if train is PPO else {"rounds": count}


def weights_in(folder):
    return next(Path(folder).glob("*.safetensors")).read_bytes()


@pytest.mark.parametrize(
    ("train", "options"),
    [
        (PPO, {"steps": 300_000, "envs": 256, "batch_size": 256}),
        (SELFPLAY, {"rounds": 24, "sims": 8, "batch_size": 128, "replay_ratio": 4}),
    ],
    ids=["ppo", "selfplay"],
)
def test_a_module_learns_and_plays_with_and_without_search(train, options, tmp_path):
    game = "brainy:size=4"
    results = train(game, out=tmp_path, model=Mlp, loss=final_board, **options)
    losses = [row["extra_loss"] for row in results.curve() if "extra_loss" in row]
    assert losses[-1] < losses[0]
    named = f"path={tmp_path},model={ROOT}/tests/support/modules.py::Mlp"
    for agent in results.agent, f"ppo:{named}", f"net:sims=16,{named}":
        agents = {"ours": agent, "random": "random"}
        games = 4 if train is SELFPLAY and not isinstance(agent, str) else 60  # its budget is large
        found = run_tournament(game, agents, games=games, seed=1, progress=False).standings()[0]
        assert (found["agent"], found["win_rate"] > 0.7, found["forfeits"]) == ("ours", True, 0)


@either
@pytest.mark.parametrize(
    "game", ["bright:players=3,max_turns=6", "trapmove:players=4,width=5,height=3"]
)
def test_a_module_trains_for_any_table_and_never_peeks(train, game, tmp_path):
    train(game, out=tmp_path, model=Mlp, loss=final_board)
    agent = make_agent("net", path=tmp_path, model=Mlp, sims=12, mb=2)
    for seed, state in enumerate(positions(load_game(game), 5)):
        actions = set()
        for view in to_act(state), to_act(to_act(state).sample(seed)):
            agent.reset(seed)
            actions.add(agent.act(view))
        assert len(actions) == 1


def test_the_same_weights_search_alike_in_a_module():
    game = load_game("brainy")
    weights = trained_weights(game)
    maker = partial(NetModule, width=weights.header.width)
    module = Net.from_weights(ModuleWeights.of(game, 0, weights.tensors, maker), sims=32, mb=8)
    ours = make_agent("net:sims=32,mb=8,quantised=false")
    for state in positions(game, 10):
        found = [agent.analyse(to_act(state)) for agent in (module, ours)]
        visits = [{each.action: each.visits for each in one.candidates} for one in found]
        assert visits[0] == visits[1]


@either
def test_a_module_resumes_as_if_it_had_never_stopped(train, tmp_path):
    options = {"model": Mlp, "loss": final_board}
    options |= (
        {"final_learning_rate": 1, "final_entropy": 1, "stage_updates": 2} if train is PPO else {}
    )
    options |= {"opponents": ["current", "pool"]} if train is PPO else {}
    state = torch.get_rng_state()
    train(SMALL, out=tmp_path / "whole", **options | updates(train, 4))
    assert torch.equal(torch.get_rng_state(), state)
    for count in 2, 4:
        train(SMALL, out=tmp_path / "parts", **options | updates(train, count))
    assert weights_in(tmp_path / "parts") == weights_in(tmp_path / "whole")


def test_the_command_names_the_code_and_the_folder_never_does(cornered):
    Path("my_net.py").write_text(SOURCE + "\nopen('ran', 'w').close()\n")
    flags = f"--game {SMALL} --rounds 2 --sims 2 --decisions 1024 --evaluate random --out run"
    status, printed, _ = cornered(
        f"train selfplay {flags} --model my_net.py::Mlp --loss my_net.py::final_board"
    )
    assert (status, "--agent net:path=run,model=my_net.py::Mlp" in printed) == (0, True)
    Path("ran").unlink()
    assert not any(b"my_net" in p.read_bytes() for p in Path("run").rglob("*") if p.is_file())
    assert cornered("report run")[0] == 0
    for agent in "net", "ppo":
        with pytest.raises(CorneredError, match=r"'Mlp': name its class too"):
            make_agent(f"{agent}:path=run")
    assert not Path("ran").exists()
    envs = GameVectorEnv(SMALL, 4, opponent="ppo:path=run,model=my_net.py::Mlp")
    assert envs.reset(seed=1)[0].shape == (4, envs.game.observation_size)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("nn.ReLU()", "nn.Tanh()", "the code of the model has changed"),
        ("SIZE = 64", "SIZE = 32", "the code of the model has changed"),
        (".square()", ".abs()", "the code of the loss has changed"),
        ("import torch\n", "import torch\n\nMINUTES = 20  # no part of either\n", None),
    ],
)
def test_changed_code_does_not_resume(old, new, message, tmp_path):
    files = {
        "helper.py": "SIZE = 64\n",
        "net.py": "import helper\n" + SOURCE.replace("64", "helper.SIZE"),
    }

    def train(folder, steps):
        (tmp_path / folder).mkdir()
        for name, text in files.items():
            (tmp_path / folder / name).write_text(text)
        code = {
            k: f"{tmp_path / folder}/net.py::{v}"
            for k, v in (("model", "Mlp"), ("loss", "final_board"))
        }
        return PPO(SMALL, out=tmp_path / "run", steps=steps, **code)

    train("first", 1)
    before, files = weights_in(tmp_path / "run"), {k: v.replace(old, new) for k, v in files.items()}
    if message is None:
        assert train("moved", 2000).curve()[-1]["steps"] == 2048
        return
    with pytest.raises(CorneredError, match=message):
        train("moved", 2000)
    with pytest.raises(CorneredError, match="model was 'Mlp' and is now None"):
        PPO(SMALL, out=tmp_path / "run")
    assert weights_in(tmp_path / "run") == before


def changed(change):
    class Changed(Mlp):
        def forward(self, features, masks):
            return change(*super().forward(features, masks)[:2])

    return Changed


class Fixed(nn.Module):
    def __init__(self, game):
        super().__init__()


@either
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": changed(lambda logits, values: logits)}, "must return logits and values"),
        ({"model": changed(lambda logits, values: (values, logits))}, r"logits of shape \(7, 2\)"),
        ({"model": changed(lambda logits, values: (logits, values[:, 0]))}, "column for each seat"),
        ({"model": changed(lambda logits, values: (logits, values.long()))}, "tensor of floats"),
        ({"model": changed(lambda logits, values: (logits * np.nan, values))}, "logits of .* NaN"),
        ({"model": changed(lambda logits, values: (logits, values * np.nan))}, "values of .* NaN"),
        ({"model": changed(lambda *both: [each.detach() for each in both])}, "do not depend on"),
        ({"model": changed(lambda logits, values: (logits, (0 * values).sqrt()))}, "gradient of"),
        ({"model": changed(lambda logits, values: 1 / 0)}, "raised ZeroDivisionError"),
        ({"model": Fixed}, "Fixed has no parameters"),
        ({"model": nn.ReLU()}, "a class, not an instance"),
        ({"model": nn.Linear}, r"Linear\(game\) raised TypeError"),
        ({"model": lambda game: 3}, "not a torch.nn.Module"),
        ({"model": "nowhere.py::Net"}, "there is no file"),
        ({"model": "Net"}, "my_net.py::Net"),
        ({"model": Mlp, "width": 64}, "width is not a setting of a model of your own"),
        ({"model": Mlp, "init": SAMPLES / "training-3"}, "init: its network does not fit Mlp"),
        ({"loss": lambda outputs: 0}, "two arguments"),
        ({"loss": lambda outputs, batch: outputs[1]}, r"not one of shape \(7, 2\)"),
        ({"loss": lambda outputs, batch: batch.values.mean()}, "has no gradient"),
        ({"loss": lambda outputs, batch: batch.board}, "raised AttributeError"),
        ({"loss": lambda outputs, batch: outputs[1].mean() * np.nan}, "<lambda> gave NaN"),
    ],
)
def test_code_that_cannot_be_trained_leaves_no_folder(train, options, message, tmp_path):
    with pytest.raises(CorneredError, match=message):
        train(SMALL, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@either
def test_a_loss_that_fails_later_leaves_the_checkpoint_whole(train, tmp_path, monkeypatch):
    def loss(outputs, batch):
        is_broken = "BROKEN" in __import__("os").environ and len(batch.values) > 7
        return outputs[1].mean() * (np.nan if is_broken else 0)

    curve = train(SMALL, out=tmp_path, loss=loss).curve()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.safetensors")}
    monkeypatch.setenv("BROKEN", "1")
    with pytest.raises(CorneredError, match="diverged"):
        train(SMALL, out=tmp_path, loss=loss, **updates(train, 4))
    assert {path: path.read_bytes() for path in before} == before
    assert train(SMALL, out=tmp_path, loss=loss).curve() == curve


@either
def test_a_loss_is_given_the_targets_and_the_ends_of_games(train, tmp_path):
    batches, game = [], load_game(SMALL)

    def loss(outputs, batch):
        batches.append(batch)
        return outputs[2].square().mean()

    results = train(game, out=tmp_path, loss=loss)
    batch = batches[-1]
    assert batch.policy.sum(1) == pytest.approx(1, abs=1e-3)
    assert not batch.policy[~batch.masks].any()
    assert batch.values.sum(1) == pytest.approx(0, abs=1e-3)
    assert batch.has_ended.float().mean() > 0.5
    assert (batch.final_observations.any(1) == batch.has_ended).all()
    assert set(batch.results[batch.has_ended, 0].tolist()) <= {-1, 0, 1}
    assert batch.final_observations.shape == (len(batch.features), game.observation_size)
    assert "model" not in results.agent  # it is still the network `net`
    assert (
        train(game, out=tmp_path, loss=loss, **updates(train, 3)).curve()[:1] == results.curve()[:1]
    )


class Lazy(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.layer, self.sizes = nn.LazyLinear(game.num_actions + 2), [game.num_actions, 2]
        self.register_buffer("mean", torch.zeros(game.feature_size))

    def forward(self, features, masks):
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * features.mean(0)
        return self.layer(features - self.mean).split(self.sizes, 1)


def test_lazy_layers_play_and_a_replaced_buffer_is_averaged(tmp_path):
    agent = PPO(SMALL, out=tmp_path, model=Lazy, steps=8192, averaging=0).agent
    state = load_game(SMALL).new_state(1)
    assert make_agent(agent).act(state.view(0)) in state.legal_actions()
    saved = load_file(tmp_path / "checkpoint/state.safetensors")
    assert saved["averages/mean"] == pytest.approx(saved["weights/mean"])


def test_dropout_and_batch_statistics_do_not_count_as_a_change_of_the_policy(tmp_path):
    last = PPO(SMALL, out=tmp_path, model=Mlp).curve()[-1]  # with one minibatch an update
    assert (last["clip_fraction"], last["approx_kl"]) == pytest.approx((0, 0), abs=1e-6)


@pytest.mark.parametrize("otherwise", [None, torch.zeros(())])
def test_a_loss_may_find_no_example_in_a_minibatch(otherwise, tmp_path):
    def loss(outputs, batch):
        errors = (outputs[1] - batch.results)[batch.has_ended & (batch.advantages > 0)]
        return errors.square().mean() if len(errors) or otherwise is None else otherwise

    for steps in 32, 64:
        results = PPO(SMALL, out=tmp_path, loss=loss, envs=16, rollout_steps=2, steps=steps)
        assert results.curve()[-1]["steps"] == steps


def test_our_network_as_a_module_may_begin_with_our_weights(tmp_path):
    first = SAMPLES / "training-3"
    PPO(SMALL, out=tmp_path, model=partial(NetModule, width=64), init=first, learning_rate=1e-7)
    trunk = load_file(tmp_path / "policy.safetensors")["trunk"]
    assert trunk == pytest.approx(Weights.read(first).tensors["trunk"], abs=1e-4)


def test_a_module_may_begin_with_the_weights_of_another_run(tmp_path):
    SELFPLAY(SMALL, out=tmp_path / "first", model=Mlp)
    PPO(SMALL, out=tmp_path / "second", model=Mlp, init=tmp_path / "first", learning_rate=1e-7)
    first, second = (
        make_agent("ppo", path=tmp_path / n, model=Mlp)._file for n in ("first", "second")
    )
    assert second.tensors["policy.weight"] == pytest.approx(
        first.tensors["policy.weight"], abs=1e-4
    )
    with pytest.raises(CorneredError, match=r"does not fit NetModule: body\.0\.bias is \(64,\)"):
        make_agent("ppo", path=tmp_path / "first", model=NetModule).prepare(load_game(SMALL))


def test_a_cluster_plays_a_module_whose_file_it_lacks(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/net.py").write_text(SOURCE)
    options = {"model": f"{tmp_path}/code/net.py::Mlp", "rounds": 3}
    SELFPLAY(SMALL, out=tmp_path / "here", **options)
    with started(tmp_path, ["machine 1"]) as (address, *_):
        SELFPLAY(SMALL, out=tmp_path / "away", cluster=address, **options)
    assert weights_in(tmp_path / "away") == weights_in(tmp_path / "here")


def test_an_exploiter_may_be_a_module_and_have_several_seeds(tmp_path):
    options = {"model": Mlp, "envs": 32, "steps": 1, "games": 4, "threads": 1, "progress": False}
    found = train_exploiter("tiny_trapmove", "random", out=tmp_path, seeds=[3, 4], **options)
    assert [(each.summary()["seed"], each.folder.name) for each in found] == [
        (3, "seed-3"),
        (4, "seed-4"),
    ]


def test_a_report_names_models_and_tells_two_of_one_name_apart(cornered):
    Path("a.py").write_text(SOURCE)
    Path("b.py").write_text(SOURCE.replace("ReLU", "Tanh"))
    PPO(SMALL, out="runs/usual", seeds=range(2))
    PPO(SMALL, out="runs/a", model="a.py::Mlp", loss="a.py::final_board")
    assert "ppo model=Mlp loss=final_board " in cornered("report runs")[1]
    PPO(SMALL, out="runs/b", model="b.py::Mlp", loss="a.py::final_board")
    cornered("report runs")
    assert Path("runs/report/scores.csv").read_text().count("model=Mlp#") == 2


@either
@pytest.mark.parametrize("blocks", [0, 3])
def test_the_depth_is_an_option(train, blocks, tmp_path):
    results = train(SMALL, out=tmp_path / "first", blocks=blocks)
    train(SMALL, out=tmp_path / "second", init=results.folder)
    assert Weights.read(tmp_path / "second").header.blocks == blocks
    assert run_tournament(SMALL, [results.agent, "random"], games=2, progress=False).games == 2


@either
def test_snapshots_enter_a_tournament_by_a_glob(train, tmp_path):
    train(SMALL, out=tmp_path, snapshots=3, **updates(train, 6))
    names = ["000000002048", "000000004096", "000000006144"]
    assert sorted(path.stem for path in tmp_path.glob("snapshots/*")) == names
    assert weights_in(tmp_path) == (tmp_path / f"snapshots/{names[-1]}.safetensors").read_bytes()
    glob = f"path={tmp_path}/snapshots/*"
    agents = [f"net:sims=2,{glob},label=at-*", f"ppo:{glob}"]
    found = run_tournament(SMALL, agents, against="random", games=2, progress=False).standings()
    assert len(found) == 7
    assert {row["agent"] for row in found} > {f"at-{name}" for name in names}


@either
def test_evaluations_are_chosen_and_change_nothing(train, tmp_path, monkeypatch):
    def steps_of(name, **options):
        train(SMALL, out=tmp_path / name, **updates(train, 6) | options)
        rows = (tmp_path / name / "curve.csv").read_text("utf-8-sig").splitlines()[1:]
        assert weights_in(tmp_path / name) == weights_in(tmp_path / "usual")
        return [int(row.partition(",")[0]) // 1024 for row in rows]

    assert steps_of("usual") == [0, 6]
    with monkeypatch.context() as patch:
        patch.setattr(evaluation, "_SECONDS_ALLOWED", -1e9)  # no opponent is too slow for these
        assert steps_of("listed", evaluate_at="1000, 5120") == [0, 1, 5, 6]
    with monkeypatch.context() as patch:  # a clock on which each update takes a minute
        patch.setattr(loop.Loop, "_seconds", lambda self: 60 * self._updates)
        assert steps_of("timed", evaluation_minutes=2.5) == [0, 3, 5, 6]
    assert steps_of("even", evaluation_interval=2) == [0, 2, 4, 6]
    assert steps_of("two", evaluate=["greedy", "uct:sims=2"], evaluation_sims=3) == [0, 0, 6, 6]


@pytest.mark.parametrize("selfplay_format", [3, 4, 5])
def test_the_stored_samples_of_the_latest_formats_play_and_go_on(cornered, selfplay_format):
    has_recycling = selfplay_format > 3
    for name, game, model in (
        ("training-4", "tiny_trapmove", {"model": Mlp}),
        ("selfplay-3", "brainy:size=3", {}),
        ("conv-2", "tiny_trapmove", {}),
    ):
        state = load_game(game).new_state(1)
        agent = make_agent("net", path=shutil.copytree(SAMPLES / name, name), sims=4, **model)
        assert agent.act(state.view(0)) in state.legal_actions()
    if has_recycling:  # which only the settings files show
        shutil.copy(SAMPLES / "training-format-5.json", "training-4/training.json")
        shutil.copy(SAMPLES / f"selfplay-format-{selfplay_format}.json", "selfplay-3/selfplay.json")
    curve = SELFPLAY("brainy:size=3", out="selfplay-3", width=64, blocks=2, rounds=3).curve()
    assert [row["rounds"] for row in curve] == [0, 2, 3]
    # A digest of code holds for one version of Python.
    settings = json.loads((path := Path("training-4/training.json")).read_text())
    path.write_text(json.dumps(settings | {"digests": {}}))
    curve = PPO("tiny_trapmove", out="training-4", model=Mlp, loss=final_board, steps=3000).curve()
    assert [row["steps"] for row in curve] == [0, 2048, 3072]
    assert json.loads(path.read_text()).get("recycling_interval", 0) == 2 * has_recycling


def test_the_example_makes_an_ablation_and_its_report(cornered):
    example = runpy.run_path(str(ROOT / "examples/ablation.py"))
    example["main"](rounds=2, decisions=256, sims=2, seeds=[1], evaluation_games=2, progress=False)
    assert cornered("report runs/ablation --format svg")[0] == 0
    assert len(Path("runs/ablation/report/scores.csv").read_text().splitlines()) == 1 + 4


class WithDeadUnit(NetModule):
    def __init__(self, game):
        super().__init__(game, 64)
        self.trunk.data[-1, :2] = torch.tensor([-100, 5])  # the first never fires, the next always


@either
@pytest.mark.parametrize("interval", [0, 1])
def test_only_a_dead_unit_is_recycled(train, interval, tmp_path):
    options = {"recycling_interval": interval, "averaging": 0, **updates(train, 4)}
    train(SMALL, model=WithDeadUnit, out=tmp_path, **options)
    tensors = load_file(next(tmp_path.glob("*.safetensors")))
    dead, alive = next(each for name, each in tensors.items() if name.endswith("trunk"))[-1, :2]
    assert (abs(dead) < 1, alive > 4) == (bool(interval), True)


def test_recycling_follows_from_the_seed(tmp_path):
    for name, interval in {"a": 1, "b": 1, "never": 0}.items():
        PPO(SMALL, steps=4096, recycling_interval=interval, out=tmp_path / name)
    assert (
        weights_in(tmp_path / "a") == weights_in(tmp_path / "b") != weights_in(tmp_path / "never")
    )
