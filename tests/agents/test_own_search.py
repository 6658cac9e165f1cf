"""A user's subclass of the tree search, and what the one search gives to every agent."""

import copy
import runpy
from typing import Annotated

import numpy as np
import pytest

from cornered.agents import (
    BatchSearch,
    Mcts,
    Net,
    Uct,
    available,
    load_network,
    make_agent,
    predict,
)
from cornered.engine import CorneredError, load_game
from cornered.engine import kernels as k
from cornered.engine.envs import GameVectorEnv
from cornered.engine.kernels import MAX_ACTIONS
from cornered.experiments import run_tournament

from support.fresh_python import run_python
from support.paths import ROOT
from support.searching import (
    exact_value,
    play_game,
    positions,
    random_game,
    seeded_agent,
    thoughts,
    to_act,
)

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples" / "implicit_minimax.py"
TINY = "brainy:size=3,max_turns=12"

back_up_average, determinize_uniformly = Uct.back_up, Uct.determinize
evaluate_by_network = Net.evaluate


class Counting(Uct):
    """It replaces all four kernels. Seat 0 wins every simulation, which takes the last child."""

    def __init__(self, **options):
        super().__init__(**options)
        self.calls = np.zeros(4, np.int64)

    def settings(self, game):
        return {"calls": self.calls}

    class Node(Uct.Node):
        own_visits: Annotated[int, np.int32]

    @k.kernel
    def determinize(root, search, state):
        search.settings.calls[0] += 1
        determinize_uniformly(root, search, state)

    @k.kernel
    def select(node, search, state, count):
        child = available(search, count - 1)
        search.settings.calls[1] += child.own_visits != child.visits or child.availability < 1
        search.settings.calls[1] += node.visits < child.visits
        return count - 1

    @k.kernel
    def evaluate(leaf, search, state):
        search.settings.calls[2] += k.is_over(state) or state.draws_due > 0
        for seat in range(search.rules.players):
            search.shares[seat] = seat == 0

    @k.kernel
    def back_up(node, parent, search):
        back_up_average(node, parent, search)
        node.own_visits += 1
        search.settings.calls[3] += 1


class Predicting(Mcts):
    def settings(self, game):
        return {"network": load_network(game)}

    def evaluate(leaf, search, state):
        actions, policy = (
            k.local_array(MAX_ACTIONS, np.int16),
            k.local_array(MAX_ACTIONS, np.float32),
        )
        predict(search.rules, state, search.settings.network, actions, policy, search.shares)
        for seat in range(2):
            search.shares[seat] = (search.shares[seat] + 1) / 2


class LookingAhead(Net):
    def evaluate(leaf, search, state):
        actions = k.local_array(MAX_ACTIONS, np.int16)
        k.legal_actions(search.rules, state, actions)
        k.apply(search.rules, state, actions[0])
        evaluate_by_network(leaf, search, state)


@pytest.fixture(scope="module")
def implicit():
    return runpy.run_path(str(EXAMPLE))["ImplicitMinimax"]


def seeded(agent):
    agent.reset(0)
    return agent


def test_each_kernel_is_called_as_the_manual_says():
    agent, view = seeded(Counting(sims=4)), to_act(load_game("bright").new_state(1))
    assert agent.act(view) == view.legal_actions()[-1]
    assert (agent.analysis.value, agent.analysis.candidates[0].visits) == (1, 4)
    determinizations, wrong_children, unready_leaves, backed_up = agent.calls
    assert (determinizations, wrong_children, unready_leaves) == (4, 0, 0)
    assert 4 < backed_up <= 1 + 2 + 3 + 4


@pytest.mark.parametrize("search", [Predicting, LookingAhead])
def test_a_kernel_can_ask_the_network_about_any_position(search):
    game = load_game("brainy")
    state = game.new_state(1)
    analysis = seeded(search(sims=1)).analyse(to_act(state))
    state.apply(analysis.action)
    if search is LookingAhead:
        state.apply(state.legal_actions()[0])
    value = load_network(game).predict([to_act(state)])[1][0, 0]
    assert analysis.value == pytest.approx(value if state.player == 0 else -value, abs=1e-5)


@pytest.mark.parametrize("game", ["brainy", "trapmove:players=3"])
def test_the_example_is_net_until_alpha_matters(implicit, game):
    def visits(agent, view):
        seeded(agent).act(view)
        return agent.analysis and agent.analysis.visits

    alike = {0: 0, 1: 0}
    for view in map(to_act, random_game(game, 1)[3:13]):
        for alpha in alike:
            own = visits(implicit(sims=60, alpha=alpha), view)
            alike[alpha] += own == visits(Net(sims=60), view)
    assert alike[0] >= 9  # it rounds its scores differently
    assert alike[1] <= 6


def test_the_example_has_the_solver_threads_and_a_clock(implicit):
    for options in ({"sims": 10**6}, {"sims": 10**6, "threads": 2}, {"ms": 60_000}):
        agent = seeded(implicit(transfer=True, **options))
        for state in positions(TINY, 4, last=4):
            analysis = agent.analyse(to_act(state))
            assert analysis.proven
            assert analysis.value == exact_value(state, state.player)


def test_the_example_plays_alike_in_a_batch_and_through_act(implicit):
    class ThroughAct(implicit):
        def act(self, view):
            self.acted = True
            return super().act(view)

    def episodes(opponent):
        envs = GameVectorEnv("brainy", 3, opponent=opponent)
        observations, info = envs.reset(seed=1)
        seen = [observations]
        for _ in range(20):
            observations, _, _, _, info = envs.step(info["action_mask"].argmax(axis=1))
            seen.append(observations)
        return np.array(seen)

    played = episodes(implicit(sims=30, mb=8))
    assert (played == episodes(ThroughAct(sims=30, mb=8))).all()
    assert (played != episodes(implicit(sims=30, mb=8, c=5))).any()


def test_the_example_wins_a_tournament_from_its_file():
    spec = f"{EXAMPLE}::ImplicitMinimax:sims=50,label=mine"
    results = run_tournament("brainy", [spec, "random"], games=10, seed=1, record_search=True)
    for record in results.records():
        assert record.returns[record.agents.index("mine")] == 1
        assert any(record.search)


def test_a_search_from_a_script_keeps_its_kernels_in_other_processes(tmp_path):
    script = """
        from cornered.agents import Uct
        from cornered.engine.kernels import kernel
        from cornered.experiments import run_tournament

        class Last(Uct):
            class Node(Uct.Node):
                pass

            @kernel
            def select(node, search, state, count):
                return count - 1

        def last_legal(observations, masks):
            return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)

        def games(agent):
            agents = {"mine": agent, "random": "random"}
            results = run_tournament("brainy", agents, games=4, seed=1, workers=2, progress=False)
            return [each.actions for each in results.records()]

        print(games(Last(sims=5)) == games(last_legal))
    """
    assert run_python(script, cwd=tmp_path) == "True"


def with_member(name, member, base=Uct):
    return type("Mine", (base,), {name: member})


class Redeclaring(Uct.Node):
    slot: Annotated[int, np.int32]


def write_returns(leaf, search, state):
    search.shares[0], search.shares[1] = 1, -1


def assign_setting(leaf, search, state):
    search.settings.c += 1


def select_by_name(node, search, state, count):
    return node.vists


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (
            with_member("select", select_by_name),
            "cannot compile select_by_name: .*no field 'vists'; it has .*visits",
        ),
        (with_member("select", lambda node, search, state, count: count), "select must return a"),
        (with_member("select", lambda node, search, state, count: 0.5), "select must return a"),
        (with_member("select", lambda node, search, state, count: None), "select must return a"),
        (
            with_member("select", lambda n, search, s, c: search.settings.k),
            "no field 'k'; it has c",
        ),
        (with_member("back_up", lambda self, node, parent, search: 0), "back_up .* with no self"),
        (with_member("evaluate", 3), r"Mine.evaluate must be a kernel of \(leaf, search, state\)"),
        (with_member("Node", Uct.Node, Net), "Mine.Node must be a subclass of Net.Node"),
        (with_member("settings", lambda self, game: {"name": "x"}), "but name is 'x'"),
        (with_member("settings", lambda self, game: None), "settings must be a method"),
        (with_member("settings", {"alpha": 1}), "settings must be a method"),
        (with_member("settings", lambda self, game: {"keys": 1}, Net), "cannot have '?keys"),
        (with_member("Node", Redeclaring), "cannot add '?slot"),
        (with_member("backup", Uct.back_up), "did you mean 'back_up'"),
        (with_member("__init__", lambda self, sims: None), r"must call super\(\).__init__"),
        (with_member("evaluate", lambda leaf, search, state: 0.5), "and return nothing"),
        (with_member("evaluate", write_returns), "a number from 0 to 1 for each seat"),
        (with_member("evaluate", assign_setting), "c cannot be assigned"),
        (with_member("select", lambda n, s, t, count: len(np.zeros(count))), "use local_array"),
    ],
)
def test_a_fault_in_a_subclass_is_named(search, message):
    with pytest.raises(CorneredError, match=message) as raised:
        search(sims=5).act(to_act(load_game("brainy").new_state(1)))
    assert "\x1b" not in str(raised.value)


def test_an_unknown_option_of_the_example_is_named():
    with pytest.raises(CorneredError, match=r"simz.*did you mean 'sims'"):
        make_agent(f"{EXAMPLE}::ImplicitMinimax:simz=5")


@pytest.mark.parametrize("name", ["uct", "mcts", "net"])
def test_threads_share_the_simulations_repeatably(name):
    view = to_act(load_game("trapmove").new_state(1))
    first, second = (seeded_agent(name, sims=101, threads=3).analyse(view) for _ in range(2))
    assert thoughts(first) == thoughts(second)
    assert first.nodes == sum(first.visits.values()) == 101
    assert first.visits != seeded_agent(name, sims=101).analyse(view).visits


def test_the_threads_of_net_differ_without_chance_too():
    view = to_act(random_game("brainy", 1)[4])
    one, two = seeded_agent("net:sims=300"), seeded_agent("net:sims=600,threads=2")
    one.act(view), two.act(view)
    assert two.analysis.visits != {action: 2 * n for action, n in one.analysis.visits.items()}


def test_net_keeps_its_tree_between_turns():
    def inherited(**options):
        agent, state, found = (
            seeded_agent("net:sims=200", **options),
            load_game("brainy").new_state(),
            0,
        )
        while state.turn < 8:
            is_new_turn = not state.history or state.history[-1][0] != state.player
            state.apply(agent.act(to_act(state)))
            found += is_new_turn and sum(agent.analysis.visits.values()) > 200
        return found

    assert inherited(reuse=False) == 0
    assert inherited() >= 5


@pytest.mark.parametrize("game", ["brainy", "bright"])
def test_what_net_has_cached_changes_no_action(game):
    agent = seeded_agent("net:sims=100")
    first = play_game(agent, game, 1, 30).history
    play_game(agent, game, 2, 30)
    agent.reset(0)
    assert play_game(agent, game, 1, 30).history == first
    assert play_game(copy.deepcopy(seeded(agent)), game, 1, 30).history == first


@pytest.mark.parametrize("game", ["brainy", "bright", "trapmove"])
def test_net_searches_on_when_its_memory_is_full(game):
    view = to_act(next(positions(game, 1)))
    analysis = seeded_agent("net:sims=30000,mb=1").analyse(view)
    assert analysis.proven or sum(analysis.visits.values()) == 30000
    assert sum(each.probability for each in analysis.candidates) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("algorithm", ["gumbel", "puct"])
@pytest.mark.parametrize("game", ["brainy", "trapmove:players=3"])
def test_batch_search_with_our_network_depends_only_on_its_seed(game, algorithm):
    network, views = load_network(game), [*map(to_act, positions(game, 9))]
    one, three = (
        BatchSearch(
            game, network, sims=3000, algorithm=algorithm, noise=0.25, seed=1, threads=n
        ).run(views)
        for n in (1, 3)
    )
    for name in ("actions", "policy", "values", "visits"):
        assert (getattr(one, name) == getattr(three, name)).all()
    assert one.policy.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert all(
        action in view.legal_actions() for action, view in zip(one.actions, views, strict=True)
    )
    assert 2900 < one.visits.sum(axis=1).max() <= 3000


def test_batch_search_with_our_network_agrees_with_net():
    views = [*map(to_act, positions("brainy", 10))]
    found = BatchSearch("brainy", load_network("brainy"), sims=50, algorithm="puct").run(views)
    alike = 0
    for view, visits in zip(views, found.visits, strict=True):
        agent = seeded_agent("net:sims=50,c=0.7,temperature=1")
        agent.act(view)
        alike += all(visits[a] == n for a, n in agent.analysis.visits.items())
    assert alike >= 8  # at the root, net only estimates the sum of the small priors


def test_batch_search_refuses_a_network_for_other_rules():
    with pytest.raises(CorneredError, match=r"the network is of brainy.*the search is for bright"):
        BatchSearch("bright", load_network("brainy"))


def test_a_function_can_be_shown_features():
    game, shown = load_game("bright"), []
    view = to_act(game.new_state(1))

    def evaluate(features, masks):
        shown.append(features)
        return np.zeros(masks.shape), np.zeros((len(masks), 2))

    BatchSearch(game, evaluate, inputs="features", sims=4).run([view])
    assert (shown[0] == view.features()).all()
    agent = seeded_agent("net:sims=4,inputs=features", evaluate=evaluate)
    agent.prepare(game)
    shown.clear()
    agent.act(view)
    assert (shown[0] == view.features()).all()
    assert (shown[1] != view.features()).any()
