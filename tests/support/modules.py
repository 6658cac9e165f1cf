"""Modules and losses as a researcher would write them."""

import torch
from torch import nn


class Mlp(nn.Module):
    """With batch statistics, dropout, unbounded values and a third output."""

    def __init__(self, game):
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(game.feature_size, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dropout(0.05)
        )
        self.policy = nn.Linear(64, game.num_actions)
        self.value = nn.Linear(64, game.num_players)
        self.final_head = nn.Linear(64, game.observation_size)

    def forward(self, features, masks):
        hidden = self.body(features)
        logits = self.policy(hidden).masked_fill(~masks, -torch.inf)
        return logits, self.value(hidden), self.final_head(hidden)


def final_board(outputs, batch):
    errors = (outputs[2] - batch.final_observations.clamp(max=1)).square().mean(1)
    return (errors * batch.has_ended).mean()
