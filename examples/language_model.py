"""A language model as an agent, through any OpenAI-compatible server. It needs `openai`.

    python examples/language_model.py http://localhost:8080/v1 MODEL runs/model

This rates the model on the ladder. If the server needs a key, put it in LLM_API_KEY.
"""

import json
import os
import random
import re
import sys
import time
from pathlib import Path
from typing import Any

import openai
import typer

from cornered.engine import CorneredError, View
from cornered.experiments import rate_agent

ASK = "Your legal actions: {}.\nThink briefly. Then write one of them, alone on the last line."


class LanguageModel:
    """After so many `tries` with no legal action in the answer, it plays a random one."""

    def __init__(
        self, base_url: str, model: str, log: str = "transcripts.jsonl", tries: int = 3
    ) -> None:
        key = os.environ.get("LLM_API_KEY") or "none"
        self.client = openai.OpenAI(base_url=base_url, api_key=key)
        self.model, self.log, self.tries = model, Path(log), tries

    def reset(self, seed: int) -> None:
        self.seed, self.rng = seed, random.Random(seed)

    def act(self, view: View) -> int:
        legal = {view.game.action_name(action): action for action in view.legal_actions()}
        if len(legal) == 1:
            return view.legal_actions()[0]
        ask = ASK.format(", ".join(legal))
        messages: list[Any] = [
            {"role": "system", "content": view.game.rules_text()},
            {"role": "user", "content": f"You are seat {view.seat}.\n\n{view}\n\n{ask}"},
        ]
        for attempt in range(self.tries):
            if attempt:
                messages.append({"role": "user", "content": f"I could not read that. {ask}"})
            answer = self.answer(messages)
            messages.append({"role": "assistant", "content": answer})
            last = answer.strip("` \n").rpartition("\n")[2].lower()
            named = [name for name in legal if re.search(rf"\b{re.escape(name)}(?![\w-])", last)]
            if len(named) == 1:
                break
        name = named[0] if len(named) == 1 else self.rng.choice(list(legal))
        self.write(action=name, random=len(named) != 1, messages=messages)
        return legal[name]

    def answer(self, messages: list[Any]) -> str:
        """It waits for a server that fails, since an exception would lose the game."""
        while True:
            try:
                reply = self.client.chat.completions.create(model=self.model, messages=messages)
                return reply.choices[0].message.content or ""
            except openai.APIError as error:
                self.write(error=str(error))
                if isinstance(error, openai.BadRequestError):  # such as a prompt that is too long
                    return ""
                time.sleep(5)

    def write(self, **entry: object) -> None:
        with self.log.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"seed": self.seed} | entry) + "\n")


def main(base_url: str, model: str, out: Path, game: str = "brainy", games: int = 100) -> None:
    log = Path(f"{out}-transcripts.jsonl")
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        # A wrong address or name must not be taken for an outage.
        LanguageModel(base_url, model).client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": "Say OK."}]
        )
        spec = f'{__file__}::LanguageModel:base_url="{base_url}",model="{model}",log="{log}"'
        print(rate_agent(game, f'{spec},label="{model}"', games=games, out=out, assume_same=True))
        found = [json.loads(line).get("random") for line in log.read_text("utf-8").splitlines()]
    except (openai.OpenAIError, CorneredError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"In {log}: {found.count(False):,} choices read, {found.count(True):,} made at random")


if __name__ == "__main__":
    typer.run(main)
