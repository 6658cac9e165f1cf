"""The trainers on a stand-in for a GPU, and the choice of a device."""

import numpy as np
import pytest
import torch

from cornered.agents.network.module import read_any_weights
from cornered.experiments import train_ppo, train_selfplay
from cornered.experiments.training.model import checked_device

from support.fresh_python import run_python
from support.modules import Mlp
from support.paths import ROOT

pytestmark = pytest.mark.slow

GAME = "trapmove:width=4,height=4"
QUIET = {"evaluate": "random", "evaluation_games": 4, "progress": False, "threads": 2}
PPO = QUIET | {"envs": 32, "steps": 2000, "opponents": ["current", "pool"], "batch_size": 256}
SELFPLAY = QUIET | {"sims": 4, "decisions": 1024, "rounds": 2, "workers": 2, "replay_ratio": 2}


def test_one_thread_drives_the_device_with_nothing_from_the_cpu_or_in_float64(tmp_path):
    code = f"""
        import sys
        sys.path.insert(0, {str(ROOT / "tests")!r})
        import torch
        from support import stand_in_device
        from support.modules import Mlp, final_board
        from cornered.experiments import train_ppo, train_selfplay

        ones = torch.ones(2, device="standin")
        for wrong in lambda: ones + torch.ones(2), ones.double:
            try:
                wrong()
            except (RuntimeError, TypeError):
                print("refused")
        networks = {{}}, {{"network": "conv"}}, {{"model": Mlp, "loss": final_board}}
        for number, own in enumerate(networks):
            for train, options in (train_ppo, {PPO}), (train_selfplay, {SELFPLAY}):
                out = f"{{train.__name__}}-{{number}}"
                train({GAME!r}, out=out, device="standin", **options | own)
                train({GAME!r}, out=out, device="standin", **options | own)  # reads the checkpoint
        # PyTorch runs backward passes on a thread of its own, which Python calls a dummy.
        print(*(name for name in stand_in_device.threads if not name.startswith("Dummy")))
    """
    assert run_python(code, cwd=tmp_path).split() == ["refused", "refused", "MainThread"]
    for train, options in (train_ppo, PPO), (train_selfplay, SELFPLAY):
        train(GAME, out=tmp_path / train.__name__, **options)
        on_cpu, there = (read_any_weights(tmp_path / f"{train.__name__}{n}") for n in ("", "-0"))
        assert np.abs(on_cpu.tensors["trunk"] - there.tensors["trunk"]).mean() < 1e-3
    longer = train_ppo(GAME, out=tmp_path / "train_ppo-1", network="conv", **PPO | {"steps": 3000})
    assert longer.curve()[-1]["steps"] == 3072


def test_auto_takes_the_cpu_when_the_gpu_cannot_run_this_pytorch(monkeypatch, tmp_path):
    def ones(*shape, device="cpu", ones=torch.ones, **options):
        if str(device) == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available for execution")
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert checked_device("auto", wants_gpu=True).type == "cpu"
    with pytest.raises(ValueError, match="cannot train on the device 'cuda': CUDA error"):
        train_ppo(GAME, out=tmp_path, model=Mlp, device="cuda", **PPO)
