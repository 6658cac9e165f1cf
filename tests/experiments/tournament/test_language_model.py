"""examples/language_model.py, against a stand-in server on loopback."""

import json
import re
import runpy
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cornered.engine import load_game

from support.paths import ROOT

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples" / "language_model.py"


class Handler(BaseHTTPRequestHandler):
    """It gives the server's next answer: a text, a status, or None to hang up. Then it plays."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.heard.append(request | {"key": self.headers["Authorization"]})
        legal = re.search(r"legal actions: ([^,.]+)", request["messages"][-1]["content"])
        if (answer := next(self.server.answers, legal[1] if legal else "OK")) is None:
            return
        body = json.dumps({"choices": [{"message": {"role": "assistant", "content": answer}}]})
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "not for this server")
    monkeypatch.setenv("LLM_API_KEY", "secret")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.answers = [], iter(())
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("answers", "action"),
    [
        (["Not wall a1n.\n\n**Wall C3n**\n"], "wall c3n"),
        (["", "wall a1n or wall b1n", "```\nwall b2e\n```"], "wall b2e"),
        ([503, 429, 500, None, 401, 404, "wall b2e"], "wall b2e"),
        ([400, 400, 400], None),
        (["move c3", "wall h9n", "no"], None),
    ],
)
def test_it_retries_until_it_can_read_an_answer(server, answers, action, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    agent = runpy.run_path(str(EXAMPLE))["LanguageModel"](server.url, "tiny")
    game, server.answers = load_game("brainy"), iter(answers)
    agent.reset(1)
    played = game.action_name(agent.act(view := game.new_state(1).view(0)))
    logged = (tmp_path / "transcripts.jsonl").read_text()
    *errors, entry = map(json.loads, logged.splitlines())
    assert len(errors) == (0 if isinstance(answers[0], str) else 3)
    assert (entry["action"], entry["random"]) == (action or played, action is None)
    assert played == entry["action"]
    said = [each["content"] for each in entry["messages"] if each["role"] == "assistant"]
    assert said == ([answer for answer in answers if isinstance(answer, str)] or [""] * 3)
    system, user = (each["content"] for each in server.heard[0]["messages"])
    assert (system, str(view) in user) == (game.rules_text(), True)
    assert ({each["key"] for each in server.heard}, "secret" in logged) == (
        {"Bearer secret"},
        False,
    )


def test_it_gets_a_rating(server, tmp_path, capsys):
    main = runpy.run_path(str(EXAMPLE))["main"]
    main(server.url, "org/tiny:1b", tmp_path / "my, run", "trapmove", games=2)
    printed = capsys.readouterr().out
    assert "on the Cornered ladder" in printed
    assert f"{len(server.heard) - 1} choices read, 0 made at random" in printed
    assert {each["model"] for each in server.heard} == {"org/tiny:1b"}


def test_a_wrong_name_is_not_waited_out(server, tmp_path):
    server.answers = iter([404])
    with pytest.raises(SystemExit, match="404"):
        runpy.run_path(str(EXAMPLE))["main"](server.url, "typo", tmp_path / "run")
    assert not (tmp_path / "run").exists()
