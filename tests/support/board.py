"""Plays through the routes of `cornered play`, as its page does."""

from cornered.engine import GameRecord


def review_at(client, path):
    """The verdicts on a recorded game's turns, and which of them decided it."""
    verdicts, answer = [], {"is_complete": False}
    while not answer["is_complete"]:
        answer = client.get(f"{path}/verdicts?start={len(verdicts)}").json
        verdicts += answer["verdicts"]
    return verdicts, answer["decisive"]


class Sitting:
    """What a page does."""

    def __init__(self, client, game, *players, seed=1, **options):
        seats = [{"player": player, "level": 2} for player in players]
        options = {key: str(value) for key, value in options.items()}
        body = {"game": game, "seats": seats, "options": options, "seed": seed, "shuffle": False}
        self.client, self.frame = client, client.post("/api/games", json=body).json
        self.path = f"/api/games/{self.frame['id']}"

    def post(self, command, **details):
        body = {"version": self.frame["version"], **details}
        return self.client.post(f"{self.path}/{command}", json=body)

    def do(self, command, **details):
        response = self.post(command, **details)
        assert response.status_code == 200, response.json
        self.frame = response.json
        return self.frame

    def reopen(self):
        self.frame = self.client.get(self.path).json
        return self.frame

    def step(self, rng):
        if self.frame["waits_for"] == "human":
            return self.do("play", action=rng.choice(self.frame["choices"])["action"])
        return self.do("advance" if self.frame["waits_for"] == "agent" else "hand-over")

    def record(self):
        record = GameRecord.from_json(self.client.get(f"{self.path}/record").data)
        record.verify()
        return record

    def hands_in_sight(self):
        hands = (seat["hand"] for seat in self.frame["seats"])
        return [n for n, hand in enumerate(hands) if any(c and not c["is_played"] for c in hand)]
