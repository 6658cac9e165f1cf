"""How `ppo` plays the network of `net`, written once for `act` and for batches."""

from typing import NamedTuple

from cornered.agents.network.policy import PolicyWorkspace, choose_place, find_logits
from cornered.engine.jit.compiler import entry, routine
from cornered.engine.jit.record import Array, UInt64
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels.seats import BaseRules, BaseState
from cornered.engine.kernels.seeds import NONE, derive_word
from cornered.engine.players.compiled import ActionHistory, AgentState, AgentView, choose, restart


class PpoState(AgentState):
    rng: Rng


class PpoWorkspace(NamedTuple):
    policy: PolicyWorkspace
    temperature: float


@routine
def policy_action(
    rules: BaseRules, state: BaseState, work: PpoWorkspace, legal: Array, rng: Rng
) -> int:
    if len(legal) == 1:
        return int(legal[0])
    find_logits(rules, state, state.player, work.policy, legal)
    return int(legal[choose_place(work.policy, len(legal), work.temperature, rng)])


@entry
def act_once(rules: Array, seen: Array, work: PpoWorkspace, legal: Array, rng: Array) -> int:
    return policy_action(rules[0], seen[0], work, legal, rng[0])


@restart.register(PpoState)
def restart_ppo(agent: PpoState, seed: UInt64) -> None:
    agent.rng.counter = derive_word(seed, NONE, NONE, NONE)


@choose.register(PpoState)
def choose_by_policy(
    agent: PpoState, work: PpoWorkspace, view: AgentView, count: int, history: ActionHistory
) -> int:
    return policy_action(view.rules[0], view.seen[0], work, view.legal[:count], agent.rng)
