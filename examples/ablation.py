"""An ablation of self-play: another network, an auxiliary loss and another value target.

    python examples/ablation.py
    cornered report runs/ablation

docs/guides/ablation.md explains it.
"""

from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from cornered.experiments import NetModule, train_selfplay


class Mlp(nn.Module):
    """Another network: two plain layers over the features."""

    def __init__(self, game):
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(game.feature_size, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
        )
        self.policy = nn.Linear(64, game.num_actions)
        self.value = nn.Linear(64, game.num_players)

    def forward(self, features, masks):
        hidden = self.body(features)
        return self.policy(hidden), self.value(hidden).tanh()


class WithFinalBoard(NetModule):
    """Cornered's network, with one more head. It predicts the board at the end of the game."""

    def __init__(self, game):
        super().__init__(game)
        self.final_board = nn.Linear(self.width, game.observation_size)

    def forward(self, features, masks):
        logits, values, hidden = super().forward(features, masks)
        return logits, values, self.final_board(hidden)


def final_board_loss(outputs, batch):
    targets = batch.final_observations.clamp(max=1)
    errors = binary_cross_entropy_with_logits(outputs[2], targets, reduction="none").mean(1)
    return 5 * (errors * batch.has_ended).mean()


VARIANTS = {
    "usual": {},
    "mlp": {"model": Mlp},
    "final-board": {"model": WithFinalBoard, "loss": final_board_loss},
    "result": {"td_lambda": 1},
}


def main(out="runs/ablation", **changes):
    settings = {"rounds": 16, "seeds": [1, 2, 3], "chunk": 128, "evaluation_interval": 4}
    settings |= {"evaluate": ["mcts:sims=100"], "evaluation_games": 200} | changes
    for name, options in VARIANTS.items():
        train_selfplay("brainy:size=5", out=f"{out}/{name}", **settings, **options)


if __name__ == "__main__":
    main()
