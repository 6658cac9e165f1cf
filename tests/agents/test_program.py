"""The agent `program`, `cornered serve`, `cornered check` and the examples."""

import copy
import gc
import json
import os
import pickle
import random
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium
import pytest

import cornered.engine.envs  # noqa: F401
from cornered.agents import make_agent
from cornered.agents.program import protocol
from cornered.agents.program.protocol import answers
from cornered.engine import CorneredError, load_game
from cornered.experiments import run_tournament
from cornered.experiments.board.catalogue import Catalogue
from cornered.experiments.board.routes import play_app

from support.fresh_python import run_python, start_python
from support.paths import ROOT
from support.programs import (
    ANSWER,
    LOGS,
    FirstLegal,
    heard_by,
    is_running,
    wait_until,
    write_program,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these programs are shell scripts")

EXAMPLES = ROOT / "examples" / "programs"
JOUST = "trapmove:width=8,height=8,chips=(0,0,100,0,0)"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_view(game="brainy", **times):
    return load_game(game).new_state(1).view(0, **times)


def needs(tool):
    if not shutil.which(tool) and not os.environ.get("CORNERED_REQUIRE_BROWSER"):
        pytest.skip(f"{tool} is not installed")


@pytest.mark.parametrize("game", ["brainy", "bright:players=3", "trapmove:players=4"])
def test_it_is_told_in_order_all_that_its_seat_may_know_and_no_more(game):
    agent, game, rng = (
        make_agent(write_program("bot", each=LOGS)),
        load_game(game),
        random.Random(1),
    )
    state, views = game.new_state(5), []
    agent.reset(1234)
    while not state.is_over:
        views += [state.view(1)] * (state.player == 1)
        state.apply(
            agent.act(views[-1]) if state.player == 1 else rng.choice(state.legal_actions())
        )
    agent.finish(state.view(1))
    agent.close()

    greeting, new_game, *lines, result, last = heard_by("bot")
    assert (greeting, last) == ("cornered 1", "quit")
    assert new_game == f"newgame seat 1 seed 1234 rules {game.spec}"
    assert list(map(float, result.split()[1:])) == pytest.approx(state.returns(), abs=1e-5)
    seen = state.view(1).information_state().splitlines()[1:]
    expected = [
        f"drew {line.split()[2]}" if line.startswith("1 draws ") else f"played {line}"
        for line in seen
        if not line.endswith(" draws") and " shows " not in line
    ]
    assert [line for line in lines if line.startswith(("played", "drew"))] == expected
    assert [line for line in lines if not line.startswith(("played", "drew"))] == [
        line
        for view in views
        for line in (
            f"position {json.dumps(view.position(), separators=(',', ':'))}",
            f"legal {','.join(map(game.action_name, view.legal_actions()))}",
            "go",
        )
    ]


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ({"bank": 100, "increment": 0.29}, ["time", "increment"]),
        ({"bank": 100}, ["time"]),
        ({"time_limit": 100}, ["limit"]),
        ({"bank": 100, "increment": 0.29, "time_limit": 100}, ["time", "increment", "limit"]),
    ],
)
def test_go_has_the_times_that_apply(times, words):
    agent = make_agent(write_program("bot", each=LOGS))
    agent.act(first_view(**times))
    _, *pairs = heard_by("bot")[-1].split()
    given = dict(zip(pairs[::2], map(int, pairs[1::2]), strict=True))
    assert list(given) == words
    assert given.pop("increment", 290) == 290
    assert all(0 < ms < 100_000 for ms in given.values())


def test_with_no_seed_each_gets_its_own():
    for _ in range(3):
        make_agent(write_program("bot", each=LOGS)).act(first_view())
    assert len({line for line in heard_by("bot") if line.startswith("newgame")}) == 3


def test_it_is_told_of_resignations_and_serve_passes_them_on():
    program, state = (
        make_agent(write_program("bot", each=LOGS)),
        load_game("bright:players=4").new_state(1),
    )
    state.resign()
    while state.player != 2:
        state.apply(program.act(state.view(1)))
    state.apply(state.legal_actions()[0])
    state.resign()
    while state.player != 1:
        state.apply(state.legal_actions()[0])
    program.act(state.view(1))
    told = [line for line in heard_by("bot") if line.startswith(("played", "resigned"))]
    assert (told[0], told[4][:13], told[5]) == ("resigned 0", "played 2 card", "resigned 2")

    views = []

    class Served(FirstLegal):
        def act(self, view):
            views.append(view)
            return super().act(view)

    list(answers(Served(), heard_by("bot"), None))
    assert (views[0].resignations, views[-1].resignations) == ([(0, 0)], [(0, 0), (2, 4)])
    assert views[-1].position() == state.view(1).position()


def test_a_view_of_another_game_or_seat_begins_a_new_game():
    agent, state = make_agent(write_program("bot", each=LOGS)), load_game("brainy").new_state()
    for _ in range(3):
        state.apply(agent.act(state.clone().view(state.player)))
    agent.act(first_view("bright"))
    assert [line[:14] for line in heard_by("bot") if "newgame" in line] == [
        f"newgame seat {seat}" for seat in (0, 1, 0)
    ]


def test_answers_may_be_as_people_print_them(capsys):
    go = r"""printf '\r\ninfo thinking\033c\r\n ACTION  %s \r\n' "$(echo $first | tr a-z A-Z)" """
    spec = write_program("bot", go, r"printf '\357\273\277Ready\r\n'", start="echo hello >&2")
    assert make_agent(spec).act(first_view()) == first_view().legal_actions()[0]
    assert sorted(capsys.readouterr().err.splitlines()) == ["hello", "info thinking?c"]


@pytest.mark.parametrize(
    ("printed", "logged"),
    [
        (r"INFO:root:loaded\nWARNING:root:slow\n", ["INFO:root:loaded", "WARNING:root:slow"]),
        (r"\r1/2\r2/2\r   \r", ["1/2", "2/2"]),
        (r"\033[1m1/2\033[0m\r\033[2K", ["1/2"]),
    ],
)
def test_what_comes_before_an_answer_goes_to_the_log_line_by_line(printed, logged, capsys):
    go, ready = rf'printf "{printed}action $first\n"', rf'printf "{printed}ready\n"'
    agent, lines = make_agent(write_program("bot", go, ready)), []
    agent.log = lines.append
    assert agent.act(first_view()) == first_view().legal_actions()[0]
    assert (lines, capsys.readouterr().err) == (logged * 2, "")


def test_a_banner_goes_to_the_log(capsys):
    agent = make_agent(write_program("bot", start="echo Ready when you are"))
    assert agent.act(first_view()) == first_view().legal_actions()[0]
    assert capsys.readouterr().err == "Ready when you are\n"


def test_a_line_that_never_ends_does_not_add_up_to_the_limit():
    agent, lines = make_agent(write_program("bot", f"printf %0400000d 0 >&2; {ANSWER}")), []
    agent.log = lines.append
    assert [agent.act(first_view()) for _ in range(4)] == first_view().legal_actions()[:1] * 4
    assert sum(map(len, lines)) >= 1_200_000


@pytest.mark.parametrize(
    ("go", "reason"),
    [
        ("echo oops >&2; exit 3", "exit status 3; its last lines:\noops"),
        ("kill -SEGV $$", "was killed by SIGSEGV"),
        ("sleep 100 & exit 4", "ended with exit status 4"),
        ("exec >&-; sleep 100", "closed its input or output"),
        ("printf half; sleep 100", r"did not answer in 1 s .*\nhalf"),
        ("echo bestmove e2", "answered 'bestmove e2' to go"),
        ("yes info $(seq 99)", "printed over 1,000,000 bytes"),
        ("yes $(seq 99) >&2", "printed over 1,000,000 bytes"),
        (r"yes $(seq 99) | tr '\n' '\r'", "printed over 1,000,000 bytes"),
        ("cat /dev/zero", "printed over 1,000,000 bytes"),
        (r'printf "action $first\naction $first\n"', "without being asked"),
        (r"printf 'action \377\n'", "no action's name"),
        ("echo action", "no action's name"),
        ("echo action move a1", "not legal now"),
    ],
)
def test_a_program_that_fails_is_killed_and_started_afresh(go, reason):
    once = f"if [ -e failed ]; then {ANSWER}; else echo $$ > failed; {go}; fi"
    agent = make_agent(write_program("bot", once), timeout=1 if "half" in go else 60)
    with pytest.raises(CorneredError, match=reason):
        [agent.act(first_view()) for _ in range(2)]
    assert agent.pid is None
    assert not is_running(int(Path("failed").read_text()))
    assert agent.act(first_view()) == first_view().legal_actions()[0]


def test_one_that_never_reads_cannot_block_us():
    agent = make_agent(write_program("bot", ready="echo ready; sleep 100"), timeout=1)
    deck = "".join(f"({'c' * 30}{n},1000,(move 1))," for n in range(3))
    state = load_game(f"bright:deck=({deck})").new_state(1)
    hands = state.position()["hands"]
    discard = [name for name in state.game.items for _ in range(990)]
    view = state.game.from_position(state.position() | {"discard": discard, "hands": hands}).view(0)
    with pytest.raises(CorneredError, match="did not read its input"):
        agent.act(view)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("./absent", "there is no program './absent'"),
        ("./plain", "chmod \\+x ./plain"),
        ("bot", "write ./bot"),
        ("./bot 'open", "No closing quotation"),
        ("", "expected a command"),
        (None, "expected a command"),
    ],
)
def test_bad_commands(command, message):
    write_program("bot")
    Path("plain").touch()
    with pytest.raises(CorneredError, match=message):
        make_agent("program", command=command)


@pytest.mark.parametrize(
    ("first_line", "message"),
    [
        ("#!/bin/sh\r\n", "first line has a Windows line ending"),
        ("#!/usr/bin/env sh\r\n", "first line has a Windows line ending"),
        ("\ufeff#!/bin/sh\n", "first line begins with a byte order mark"),
        ("\n#!/bin/sh\n", "first line must name its interpreter"),
        ("#!\n", "first line must name its interpreter"),
        ("#!/absent/sh -e\n", "first line names the interpreter '/absent/sh'"),
        ("#!/usr/bin/env absent-sh\n", "first line names the interpreter 'absent-sh'"),
        ("\x7fELF\0\0", "cannot start './bot': Exec format error"),
    ],
)
def test_a_fault_in_the_first_line_is_named(first_line, message):
    spec = write_program("bot")
    Path("bot").write_bytes(f"{first_line}echo ready\n".encode())
    with pytest.raises(CorneredError, match=message):
        make_agent(spec).prepare(load_game("brainy"))


def test_prepare_only_greets_and_close_ends_the_whole_group():
    agent = make_agent(write_program("bot", start="sleep 100 & echo $$ $! > pids", each=LOGS))
    assert agent.pid is None
    agent.prepare(load_game("brainy"))
    own, child = map(int, Path("pids").read_text().split())
    assert (agent.pid, is_running(child)) == (own, True)
    agent.close()
    agent.close()
    assert (agent.pid, heard_by("bot")) == (None, ["cornered 1", "quit"])
    assert wait_until(lambda: not is_running(own) and not is_running(child))


def test_each_takes_three_open_files_and_no_thread():
    def used():
        gc.collect()  # earlier tests' programs
        return len(list(Path("/dev/fd").iterdir())), threading.active_count()

    first, *others = [make_agent(write_program("bot")) for _ in range(4)]
    first.act(first_view())
    files, threads = used()
    for agent in others:
        agent.act(first_view())
    assert used() == (files + 9, threads)


def test_no_shell_reads_the_command():
    spec = write_program("bot", start='printf "%s\\n" "$@" > arguments')
    make_agent(f"{spec} $HOME '; touch x' > out *").prepare(load_game("brainy"))
    assert Path("arguments").read_text().splitlines() == ["$HOME", "; touch x", ">", "out", "*"]
    assert sorted(path.name for path in Path().iterdir()) == ["arguments", "bot"]


def test_a_copy_has_a_process_of_its_own():
    agent = make_agent(write_program("bot", start="echo $$ >> pids"))
    agent.act(first_view())
    copy.deepcopy(agent).act(first_view())
    first, second = map(int, Path("pids").read_text().split())
    assert (is_running(first), is_running(second)) == (True, False)  # the copy has been dropped


@pytest.mark.slow
def test_no_process_outlives_kill_9_of_a_tournament(tmp_path):
    spec = write_program("bot", "trap '' TERM HUP; sleep 500 & echo $$ $! >> pids; wait")
    code = f"""
        from cornered.experiments import run_tournament
        run_tournament("brainy", [{spec!r}, "random"], progress=False)
    """
    with start_python(code, cwd=tmp_path) as ours:
        assert wait_until(lambda: Path("pids").exists() and Path("pids").read_text())
        pids = list(map(int, Path("pids").read_text().split()))
        assert all(map(is_running, pids))
        ours.kill()
    assert wait_until(lambda: not any(map(is_running, pids)), 10)


def test_it_is_an_opponent_in_environments():
    def rewards(opponent):
        env, found = gymnasium.make("TrapMove-v0", opponent=opponent), []
        _, info = env.reset(seed=1)
        while len(found) < 3:
            _, reward, is_over, _, info = env.step(info["action_mask"].argmax())
            if is_over:
                found.append((reward, env.unwrapped.state.history))
                _, info = env.reset()
        envs = gymnasium.make_vec("TrapMove-v0", num_envs=3, opponent=opponent)
        _, info = envs.reset(seed=1)
        for _ in range(60):
            observations, _, ended, _, info = envs.step(info["action_mask"].argmax(axis=1))
            found.append((observations.tobytes(), ended.sum()))
        env.close()
        envs.close()
        return found, (env, envs)

    found, _kept = rewards(write_program("bot", each=LOGS, start="echo $$ >> pids"))
    assert found == rewards(FirstLegal())[0]
    endings = 3 + sum(ended for _, ended in found[3:])
    assert sum(line.startswith("result") for line in heard_by("bot")) == endings
    assert [is_running(int(pid)) for pid in Path("pids").read_text().split()] == [False] * 2


# It chooses by all that it has been told since `newgame`, and never looks at `position`.
REMEMBERS = """
import os, sys, zlib
log = open(f"heard-{os.getpid()}", "w", buffering=1)
for line in sys.stdin:
    log.write(line)
    word, _, rest = line.strip().partition(" ")
    if word == "cornered": print("ready", flush=True)
    if word == "newgame": memory = [rest.split()[1]]
    if word in ("played", "drew"): memory.append(rest)
    if word == "legal": legal = rest.split(",")
    if word == "go":
        print("action", legal[zlib.crc32(str(memory).encode()) % len(legal)], flush=True)
    if word == "quit": break
"""


def remembering_program():
    Path("bot.py").write_text(REMEMBERS)
    return f"program:command={sys.executable} bot.py"


def observations_in(envs, steps):
    found = [envs.reset(seed=1)]
    for _ in range(steps):
        found.append(envs.step(found[-1][-1]["action_mask"].argmax(axis=1)))
    envs.close()
    return [step[0].tolist() for step in found]


def test_a_batch_has_one_process_for_each_other_seat_and_plays_as_single_environments_do():
    options = {"num_envs": 4, "players": 3, "opponent": remembering_program()}
    batch = gymnasium.make_vec("TrapMove-v0", **options)
    for index in range(4):  # as Stable-Baselines3 does
        batch.set_opponent(options["opponent"], [index])
    found = observations_in(pickle.loads(pickle.dumps(batch)), 40)
    batch.close()
    heard = [path.read_text() for path in Path().glob("heard-*")]
    seats = [set(re.findall(r"newgame seat (\d)", text)) for text in heard]
    # Whichever seat the learner has, the two others are different processes.
    assert sorted(map(sorted, seats)) == [[], [], ["0", "1"], ["1", "2"]]
    singles = gymnasium.make_vec("TrapMove-v0", vectorization_mode="sync", **options)
    assert found == observations_in(singles, 40)


def test_a_batch_never_repeats_a_seed_and_repeats_as_a_whole():
    def seeds():
        envs = gymnasium.make_vec("GotEmBrainy-v0", 2, opponent=write_program("bot", each=LOGS))
        observations_in(envs, 12)
        found = [line.split()[4] for line in heard_by("bot") if line.startswith("newgame")]
        Path("bot.log").unlink()
        return found

    found = seeds()
    assert len(set(found)) == len(found) > 4
    assert seeds() == found


@pytest.mark.slow
def test_exploit_with_its_defaults_needs_few_processes_and_files(tmp_path):
    spec = write_program("bot", start="echo >> started")
    code = f"""
        import resource
        from cornered.experiments import train_exploiter
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        train_exploiter(
            "brainy:size=4", {spec!r}, out="run", steps=512, games=10, threads=1, progress=False
        )
    """
    run_python(code, cwd=tmp_path)
    assert len(Path("started").read_text()) < 10


def test_the_board_plays_one_from_the_command_line_and_no_other():
    spec = write_program("bot", start="touch started")
    client = play_app(Catalogue(None, [f"{spec},label=mine"])).test_client()

    def start(agent):
        body = {
            "game": "brainy",
            "seats": [{"player": agent}, {"player": "human"}],
            "shuffle": False,
        }
        return client.post("/api/games", json=body)

    assert [start(name).status_code for name in (spec, "program")] == [400, 400]
    assert not Path("started").exists()
    game = start("mine").json
    answer = client.post(f"/api/games/{game['id']}/advance", json={"version": game["version"]})
    assert (answer.status_code, Path("started").exists()) == (200, True)


@pytest.mark.parametrize("game", ["brainy:size=5", "bright:players=3,max_turns=40", "trapmove"])
@pytest.mark.parametrize("spec", ["random", "mcts:sims=30,mb=2", "minimax:nodes=200,mb=1"])
def test_a_served_agent_chooses_as_it_does_directly(game, spec):
    game, direct, served = load_game(game), make_agent(spec), make_agent(spec)
    lines, expected, rng = [], [], random.Random(2)
    for seat in range(2):
        state, told = game.new_state(seat), None
        direct.reset(7 + seat)
        while not state.is_over:
            action = rng.choice(state.legal_actions())
            if state.player == seat:
                view = state.view(seat)
                lines += protocol.news(told, view, 7 + seat)
                lines += protocol.question(view, view.legal_actions()).splitlines()
                action, told = direct.act(view), view
                expected.append(f"action {game.action_name(action)}")
            state.apply(action)
    assert list(answers(served, lines, None)) == expected


@pytest.mark.slow
def test_serve_in_a_tournament():
    def games(agent):
        agents = {"one": agent, "other": "greedy"}
        return list(run_tournament("bright", agents, games=4, seed=1, progress=False).records())

    spec = "net:sims=20,mb=2"
    command = [sys.executable, "-m", "cornered.experiments.cli", "serve", "--agent", spec]
    assert games(make_agent("program", command=command, timeout=300)) == games(spec)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["cornered 2"], "protocol 1 only"),
        (["go"], "newgame must come first"),
        (["newgame seat 0"], "expected: newgame"),
        (["newgame seat 2 seed 1 rules brainy"], "seat must be from 0 to 1"),
        (["newgame seat 0 seed 1 rules my.toml"], "unknown game"),
        (["newgame seat 0 rules brainy", "go"], "position must come first"),
        (["newgame seat 0 rules brainy", "position [1"], "not a position"),
        (["newgame seat 0 rules bright", 'position {"hands": 1}', "go"], "bad position"),
        (["newgame seat 0 rules brainy", "played 0"], "unknown action"),
    ],
)
def test_serve_says_what_is_wrong_with_a_line(lines, message):
    with pytest.raises(CorneredError, match=message):
        list(answers(make_agent("random"), lines, None))


def test_serve_reads_lines_as_people_type_them():
    position = json.dumps(first_view().position())
    lines = ["\ufeffCornered 1\r\n", "\r\n", "novelty\n", "NEWGAME  Seat 0 seed 1 rules Brainy\r\n"]
    lines += [f"position {position}\r\n", "GO time 100 nodes 5\r\n", "quit\n", "go\n"]
    assert list(answers(FirstLegal(), lines, None)) == ["ready", "action wall a1n"]


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"each": '[ "$word" = quit ] && exit'}, 0, "It follows the protocol"),
        ({"ready": "echo hello; exit"}, 1, "FAILED  answers 'cornered 1'"),
        ({"each": '[ "$word" = weather ] && echo what'}, 1, "FAILED  ignores lines"),
        ({"each": '[ "$word" = result ] && exit'}, 1, "FAILED  plays brainy"),
        ({"go": f'[ -n "$rest" ] && echo action $rest; {ANSWER}'}, 1, "FAILED  keeps to a clock"),
        ({}, 0, "note    ends after 'quit'"),
    ],
)
def test_check_says_what_is_wrong(cornered, changes, status, words):
    write_program("bot", **changes)
    found, printed, _ = cornered("check --game brainy ./bot --own-flag")
    assert (found, words in printed) == (status, True), printed


@pytest.mark.parametrize(("tool", "command"), [("cc", "./bot"), ("node", "node starter.js")])
def test_the_starters_pass_every_check(cornered, tool, command):
    needs(tool)
    shutil.copy(EXAMPLES / "starter.js", ".")
    if tool == "cc":
        subprocess.run(["cc", "-Wall", "-Werror", "-o", "bot", EXAMPLES / "starter.c"], check=True)
    status, printed, _ = cornered(f"check {command}")
    assert status == 0
    assert {line.split()[0] for line in printed.splitlines()[:-2]} == {"ok"}


def test_the_uci_example_translates_both_ways():
    engine = """#!/bin/sh
    while read -r word rest; do
        echo "$word $rest" >> engine.log
        case $word in
        uci) echo id name Mock; echo uciok ;;
        isready) echo readyok ;;
        go) echo info depth 1; echo bestmove e5g6,g6e5 ;;
        esac
    done"""
    Path("engine").write_text(engine)
    command = [sys.executable, EXAMPLES / "uci.py", "--option", "Hash=8", "sh", "engine"]
    agent, game = make_agent("program", command=command), load_game(JOUST)
    state = game.new_state(1)
    for _ in range(2):
        state.apply(agent.act(state.view(state.player)))
    opening = json.loads((EXAMPLES / "joust.json").read_text())["position"]
    assert state.position()["pawns"] == opening["pawns"]
    state.apply(game.parse_action("chip3 b3"))
    assert game.action_name(agent.act(state.view(1, bank=100, increment=2))) == "chip3 g6"
    heard = heard_by("engine")
    assert heard[1:3] == ["setoption name Hash value 8", "setoption name UCI_Variant value joust"]
    assert heard[-2] == "position fen 8/8/8/4n3/3*4/1N6/8/8 b - - 0 1"
    assert heard[-1].startswith("go wtime ")
    assert heard[-1].endswith(" winc 2000 binc 2000")
