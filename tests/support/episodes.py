"""Plays environments with random legal actions, and compares what they return."""

import functools

import numpy as np
import pytest

import cornered.engine.envs  # noqa: F401  (registers the ids)
from cornered.agents import make_agent

IDS = ["GotEmBrainy-v0", "GotEmBright-v0", "TrapMove-v0"]


def episode(env, seed=None, choices=0):
    """What `reset` and each `step` returned."""
    rng = np.random.default_rng(choices)
    results = [env.reset(seed=seed)]
    while len(results) == 1 or not results[-1][2]:
        results.append(env.step(rng.choice(np.flatnonzero(results[-1][-1]["action_mask"]))))
    return results


def assert_same(ours, theirs, where="result"):
    assert type(ours) is type(theirs), where
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), where
        for key in ours:
            assert_same(ours[key], theirs[key], key)
    elif isinstance(ours, tuple | list) or getattr(ours, "dtype", None) == np.dtype(object):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, where)
    else:
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype, where
        assert np.array_equal(ours, theirs), where


def forbid_act(monkeypatch, specs):
    """The stand-in passes for the built-in `act`, or the agent would count as a user's."""
    for kind in (type(make_agent(spec)) for spec in specs):
        stand_in = functools.wraps(kind.act)(lambda *_: pytest.fail("in Python"))
        monkeypatch.setattr(kind, "act", stand_in)


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def by_checksum(observations, masks):
    """A policy that depends on every byte that it is shown."""
    sums = observations @ np.arange(1, observations.shape[1] + 1)
    return (masks.cumsum(axis=1) > (sums % masks.sum(axis=1))[:, None]).argmax(axis=1)


class Historian:
    """An agent whose choice depends on its seed, and on all that its view tells."""

    def reset(self, seed):
        self.count = seed

    def act(self, view):
        self.count += sum(map(sum, view.history)) + len("".join(view.draws))
        legal = view.legal_actions()
        return legal[(self.count + int(view.observation().sum())) % len(legal)]
