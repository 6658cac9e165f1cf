"""Depth-first proof that one seat can, or cannot, reach a target value."""

from typing import NamedTuple

import numpy as np

from cornered.agents.solver.table import LOSS, WIN, Address, bounds, locate, narrow, new_table
from cornered.engine.game import Game
from cornered.engine.jit.compiler import entry, kernel, routine
from cornered.engine.jit.memory import assign
from cornered.engine.jit.record import Array, Float64, Int64, Record
from cornered.engine.jit.rng import Rng
from cornered.engine.kernels.interface import apply, legal_actions, score
from cornered.engine.kernels.play import draw_all
from cornered.engine.kernels.seats import BaseRules, BaseState, is_over

MAX_PLY = 512  # more actions than the longest game of Brainy or TrapMove
OPEN, REACHED, MISSED, TOO_DEEP = range(4)


class Branch(Record):
    action: Int64
    promise: Float64  # for the seat that plays it
    address: Address


class Frame(Record):
    untried: Int64  # branches, which come first in their row
    verdict: Int64
    action: Int64  # the last one tried, which settled the verdict if any did
    nodes_before: Int64
    address: Address


class Goal(Record):
    seat: Int64
    target: Int64  # DRAW or WIN
    top: Int64
    nodes: Int64
    rng: Rng  # a draw from a bag of one kind needs one all the same


class Proof(NamedTuple):
    goal: Array  # one Goal
    frames: Array  # (MAX_PLY,)
    states: Array  # (MAX_PLY + 1,)
    branches: Array  # (MAX_PLY, actions)
    children: Array  # (actions,) scratch states
    actions: Array  # (actions,) scratch
    scores: Array  # (2,) scratch
    table: Array  # values for `goal.seat`


def new_proof(game: Game, size: int) -> Proof:
    """`size` is the table's, in bytes."""
    return Proof(
        goal=Goal.array(1),
        frames=Frame.array(MAX_PLY),
        states=game._state_type.array(MAX_PLY + 1),
        branches=Branch.array(MAX_PLY * game.num_actions).reshape(MAX_PLY, -1),
        children=game._state_type.array(game.num_actions),
        actions=np.zeros(game.num_actions, np.int16),
        scores=np.zeros(2),
        table=new_table(size),
    )


@routine
def play(rules: BaseRules, state: BaseState, action: int, goal: Goal, child: BaseState) -> None:
    assign(child, state)
    apply(rules, child, action)
    draw_all(rules, child, goal.rng)


@kernel
def verdict_between(goal: Goal, lower: int, upper: int) -> int:
    return REACHED if lower >= goal.target else MISSED if upper < goal.target else OPEN


@kernel
def verdict_in_table(proof: Proof, address: Address) -> int:
    lower, upper = bounds(proof.table, address)
    return verdict_between(proof.goal[0], lower, upper)


@kernel
def wish_of(goal: Goal, state: BaseState) -> int:
    """The verdict that the seat to act plays for."""
    return REACHED if state.player == goal.seat else MISSED


@kernel
def open_frame(rules: BaseRules, proof: Proof, top: int) -> None:
    """List the branches that are still open, unless one settles the frame straight away.

    The cheap checks come first: finished games, then the table, and only then the evaluation.
    """
    goal, frame, state = proof.goal[0], proof.frames[top], proof.states[top]
    branches, wish = proof.branches[top], wish_of(goal, state)
    frame.verdict, frame.untried, frame.nodes_before = wish, 0, goal.nodes
    goal.nodes += 1
    unfinished = 0
    for place in range(legal_actions(rules, state, proof.actions)):
        child, frame.action = proof.children[unfinished], proof.actions[place]
        play(rules, state, frame.action, goal, child)
        if is_over(child):
            value = child.ranks[1 - goal.seat] - child.ranks[goal.seat]
            if verdict_between(goal, value, value) == wish:
                return
        else:
            branches[unfinished].action = frame.action
            unfinished += 1
    for place in range(unfinished):
        locate(rules, proof.children[place], proof.table, branches[place].address)
    for place in range(unfinished):
        frame.action = branches[place].action
        verdict = verdict_in_table(proof, branches[place].address)
        if verdict == wish:
            return
        if verdict == OPEN:
            assign(branches[frame.untried], branches[place])
            assign(proof.children[frame.untried], proof.children[place])
            frame.untried += 1
    for place in range(frame.untried):
        score(rules, proof.children[place], proof.scores)
        branches[place].promise = proof.scores[state.player] - proof.scores[1 - state.player]
    frame.verdict = OPEN


@kernel
def take_best_branch(proof: Proof, top: int) -> None:
    """Move the most promising branch out of the untried ones, into the next frame."""
    frame, branches = proof.frames[top], proof.branches[top]
    best = 0
    for place in range(1, frame.untried):
        if branches[place].promise > branches[best].promise:
            best = place
    frame.action = branches[best].action
    assign(proof.frames[top + 1].address, branches[best].address)
    frame.untried -= 1
    assign(branches[best], branches[frame.untried])


@entry
def prove(rules_cell: Array, proof: Proof, nodes: int) -> int:
    """Search up to so many more nodes, and return the verdict. `goal.top` is -1 at the start."""
    rules, goal = rules_cell[0], proof.goal[0]
    last_node = goal.nodes + nodes
    while goal.nodes < last_node:
        top = goal.top
        if top >= 0:
            frame, state = proof.frames[top], proof.states[top]
            if frame.verdict == OPEN and frame.untried == 0:
                frame.verdict = REACHED + MISSED - wish_of(goal, state)
            if frame.verdict != OPEN:
                if top == 0:
                    return int(frame.verdict)
                lower, upper = (
                    (goal.target, WIN) if frame.verdict == REACHED else (LOSS, goal.target - 1)
                )
                narrow(proof.table, frame.address, lower, upper, goal.nodes - frame.nodes_before)
                goal.top -= 1
                if frame.verdict == wish_of(goal, proof.states[top - 1]):
                    proof.frames[top - 1].verdict = frame.verdict
                continue
            if top == MAX_PLY - 1:
                return TOO_DEEP
            take_best_branch(proof, top)
            # An elder sibling's search may have settled it since it was listed.
            verdict = verdict_in_table(proof, proof.frames[top + 1].address)
            if verdict != OPEN:
                frame.verdict = verdict if verdict == wish_of(goal, state) else OPEN
                continue
            play(rules, state, frame.action, goal, proof.states[top + 1])
        goal.top += 1
        open_frame(rules, proof, goal.top)
    return OPEN
