"""A slow, plain referee for the three games, written from the rules and sharing no engine code.

Squares are (column, row) pairs and actions are names. Chance is explicit: while `drawing` is not
empty, its first seat is due an item from `pool`. `seen` counts the rulings that a game has met.
"""

from collections import Counter
from functools import cache

OUT = "out"
STRAIGHT = [(0, 1), (1, 0), (0, -1), (-1, 0)]
DIAGONAL = [(1, 1), (1, -1), (-1, -1), (-1, 1)]
KNIGHT = [(x, y) for x in (-2, -1, 1, 2) for y in (-2, -1, 1, 2) if abs(x) != abs(y)]

COLOURS = {"R": "red", "Y": "yellow", "G": "green", "B": "blue", ".": None}
MOSAIC = ["GRGRGRB", "BYBYBGY", "YGRGYRB", "BRY.BGY", "YGBRGRB", "BRYBYBY", "YGRGRGR"]
DECK = [
    *(
        (colour + suffix, copies, [f"wall {colour}", movement])
        for colour in ("red", "yellow", "green", "blue")
        for suffix, copies, movement in [
            ("1", 3, "move 1"),
            ("2", 4, "move 2"),
            ("3", 3, "move 3"),
            ("-ghost", 1, "ghost 2"),
        ]
    ),
    ("wild", 5, ["wall any", "move 2"]),
    ("breach", 4, ["remove", "move 2"]),
    ("shift", 2, ["remove", "wall any", "move 1"]),
]


def name_of(square):
    return f"{'abcdefghij'[square[0]]}{square[1] + 1}"


def square_of(name):
    return ord(name[0]) - ord("a"), int(name[1:]) - 1


def plus(square, step):
    return square[0] + step[0], square[1] + step[1]


@cache
def groove_between(one, other):
    return name_of(min(one, other)) + ("n" if one[0] == other[0] else "e")


class Referee:
    """What all games share: seats, hands, going out and the result."""

    def __init__(self, players, width, height):
        self.players = players
        self.squares = {(x, y) for x in range(width) for y in range(height)}
        self.pawns = [None] * players
        self.seat = 0
        self.turn = 0
        self.gone = []  # groups of seats, in the order in which they went out
        self.winners = None
        self.hands = [[] for _ in range(players)]
        self.pool = []
        self.discard = []
        self.drawing = []
        self.seen = Counter()

    @property
    def is_over(self):
        return self.winners is not None

    @property
    def player(self):
        if self.is_over:
            return None
        return self.drawing[0] if self.drawing else self.seat

    def seats_in(self):
        return [seat for seat in range(self.players) if self.pawns[seat] != OUT]

    def pass_turn(self):
        later = [seat for seat in self.seats_in() if seat > self.seat]
        self.seat = (later or self.seats_in())[0]

    def deal(self):
        self.drawing = [seat for seat in self.seats_in() for _ in range(self.hand)]

    def put_out(self, seats):
        self.gone.append(seats)
        for seat in seats:
            self.pawns[seat] = OUT
            self.discard += self.hands[seat]
            self.hands[seat] = []
        if len(self.seats_in()) <= 1:
            self.winners = self.seats_in() or self.gone.pop()

    def chances(self):
        return {item: copies / len(self.pool) for item, copies in Counter(self.pool).items()}

    def draw(self, item):
        self.pool.remove(item)
        self.hands[self.drawing.pop(0)].append(item)
        if not self.drawing:
            self.after_draws()

    def returns(self):
        n = self.players
        shares = [(seat in self.winners) / len(self.winners) for seat in range(n)]
        return [(n * share - 1) / (n - 1) for share in shares]

    def ranks(self):
        """One more than the number of seats that did better."""
        groups = [self.winners, *reversed(self.gone)]
        rank = {s: 1 + sum(map(len, groups[:i])) for i, group in enumerate(groups) for s in group}
        return [rank[seat] for seat in range(self.players)]

    def position(self):
        pawns = [pawn if pawn in (None, OUT) else name_of(pawn) for pawn in self.pawns]
        return {"player": self.player, "pawns": pawns}

    def cards_position(self):
        return {"hands": [sorted(hand) for hand in self.hands], "discard": sorted(self.discard)}


class GotEm(Referee):
    """Walls, walking and trapping. `todo` holds what is left of the turn's instructions."""

    def __init__(self, players, size, max_turns, double_trap):
        super().__init__(players, size, size)
        self.max_turns = max_turns
        self.double_trap = double_trap
        self.walls = set()
        self.colours = {}
        self.todo = []
        low, high = size // 2 - 1, (size + 1) // 2
        starts = [(low, high), (high, high), (high, low), (low, low)]
        self.pawns = starts[::2] if players == 2 else starts[:players]

    def neighbours(self, square):
        return [there for step in STRAIGHT if (there := plus(square, step)) in self.squares]

    def exits(self, square):
        return [n for n in self.neighbours(square) if groove_between(square, n) not in self.walls]

    def empty_grooves(self, colour):
        squares = [s for s in self.squares if colour == "any" or self.colours[s] == colour]
        return {groove_between(s, there) for s in squares for there in self.exits(s)}

    def reach(self, steps, crossings):
        start = self.pawns[self.seat]
        others = [pawn for pawn in self.pawns if pawn != start]
        walks, extended = {(start, crossings)}, set()
        for _ in range(steps):
            for square, left in walks - extended:
                extended.add((square, left))
                for there in self.neighbours(square):
                    cost = groove_between(square, there) in self.walls
                    if there not in others and cost <= left:
                        walks.add((there, left - cost))
        return {square for square, _ in walks}

    def choices(self, instruction):
        verb, _, detail = instruction.partition(" ")
        if verb == "wall":
            return {f"wall {groove}" for groove in self.empty_grooves(detail)}
        if verb == "remove":
            return {f"remove {wall}" for wall in self.walls} | ({"keep"} if self.walls else set())
        squares = self.reach(self.steps(detail), crossings=1 if verb == "ghost" else 0)
        return {f"move {name_of(square)}" for square in squares}

    def steps(self, detail):
        return int(detail)

    def legal(self):
        return set() if self.is_over or self.drawing else self.choices(self.todo[0])

    def apply(self, action):
        verb, _, place = action.partition(" ")
        self.todo.pop(0)
        if verb == "wall":
            self.walls.add(place)
        elif verb == "remove":
            self.walls.remove(place)
        elif verb == "move":
            self.pawns[self.seat] = square_of(place)
        trapped = [seat for seat in self.seats_in() if not self.exits(self.pawns[seat])]
        if trapped:
            self.trap(trapped, verb)
        if not self.is_over:
            self.carry_on()

    def trap(self, trapped, verb):
        self.put_out(trapped)
        ending = "ends the game" if self.is_over else "in mid-game"
        if not self.seats_in():
            self.seen[f"nobody left, {self.double_trap}"] += 1
            others = [seat for seat in trapped if seat != self.seat]
            if self.double_trap == "mover_wins":
                self.gone.append(others)
                self.winners = [self.seat]
            elif self.double_trap == "mover_loses":
                self.gone.append([self.seat])
                self.winners = others
        if len(trapped) == 2:
            self.seen[f"double trap {ending}"] += 1
        if self.seat in trapped:
            self.seen[f"self-trap by {verb} {ending}"] += 1
            self.todo = []
        elif not self.is_over:
            self.seen[f"bonus of {len(trapped)}"] += 1
            self.todo = ["remove"] * len(trapped) + self.todo

    def resign(self):
        self.put_out([self.seat])
        self.seen[f"resigns {'at the end' if self.is_over else 'in mid-game'}"] += 1
        self.seen["resigns before a remove"] += self.todo[:1] == ["remove"]
        self.todo = []
        if not self.is_over:
            self.finish_turn()

    def carry_on(self):
        while self.todo and not self.choices(self.todo[0]):
            self.seen[f"skipped {self.todo.pop(0).split()[0]}"] += 1
        if not self.todo:
            self.finish_turn()

    def next_turn(self):
        self.turn += 1
        if self.turn >= self.max_turns:
            self.seen["turn limit"] += 1
            self.winners = self.seats_in()
        else:
            self.pass_turn()
            self.begin_turn()

    def position(self):
        return super().position() | {"walls": sorted(self.walls)}


class Brainy(GotEm):
    def __init__(self, players=2, size=7, edge_counts=True, max_turns=500, double_trap="draw"):
        super().__init__(players, size, max_turns, double_trap)
        self.edge_counts = edge_counts
        self.begin_turn()

    def begin_turn(self):
        self.todo = ["wall any", "move N"]

    def finish_turn(self):
        self.next_turn()

    def steps(self, detail):
        square = self.pawns[self.seat]
        sides = 4 if self.edge_counts else len(self.neighbours(square))
        return 1 + sides - len(self.exits(square))


class Bright(GotEm):
    def __init__(
        self,
        players=2,
        open_hands=False,
        max_turns=500,
        mosaic=MOSAIC,
        deck=DECK,
        double_trap="draw",
        hand=3,
    ):
        super().__init__(players, len(mosaic), max_turns, double_trap)
        self.hand = hand
        for y, row in enumerate(reversed(mosaic)):
            for x, letter in enumerate(row):
                self.colours[x, y] = COLOURS[letter]
        self.instructions = {name: instructions for name, _, instructions in deck}
        self.pool = [name for name, copies, _ in deck for _ in range(copies)]
        self.card = None
        self.dealt = False
        self.deal()

    def begin_turn(self):
        self.todo = []

    def legal(self):
        if self.is_over or self.drawing or self.todo:
            return super().legal()
        return {f"card {name}" for name in self.hands[self.seat]}

    def apply(self, action):
        verb, _, name = action.partition(" ")
        if verb == "card":
            self.hands[self.seat].remove(name)
            self.card = name
            self.todo = list(self.instructions[name])
            self.carry_on()
        else:
            super().apply(action)
        if self.is_over:
            self.discard_card()

    def resign(self):
        self.seen[f"resigns {'with' if self.card else 'without'} a card on the table"] += 1
        self.discard_card()
        super().resign()

    def discard_card(self):
        self.discard += [self.card] if self.card else []
        self.card = None

    def finish_turn(self):
        self.discard_card()
        if self.pawns[self.seat] == OUT:
            return self.next_turn()
        if not self.pool:
            self.seen["reshuffle"] += 1
            self.pool, self.discard = self.discard, []
        self.drawing = [self.seat]

    def after_draws(self):
        if self.dealt:
            self.next_turn()
        self.dealt = True

    def position(self):
        return super().position() | self.cards_position()


class TrapMove(Referee):
    def __init__(
        self,
        players=2,
        width=10,
        height=10,
        chips=(20,) * 5,
        chip2="walk",
        open_hands=False,
        hand=3,
    ):
        super().__init__(players, width, height)
        self.hand = hand
        self.chip2 = chip2
        self.pool = [f"chip{kind}" for kind, count in enumerate(chips, 1) for _ in range(count)]
        self.blocked = set()

    def is_free(self, square):
        return square in self.squares and square not in self.blocked and square not in self.pawns

    def slides(self, start, directions):
        for step in directions:
            square = start
            while self.is_free(square := plus(square, step)):
                yield square

    def can_walk(self, start, jump):
        across = [(1 if jump[0] > 0 else -1, 0)] * abs(jump[0])
        along = [(0, 1 if jump[1] > 0 else -1)] * abs(jump[1])
        return any(
            self.is_free(plus(start, first)) and self.is_free(plus(plus(start, first), second))
            for first, second, _ in (across + along, along + across)
        )

    def targets(self, chip):
        start = self.pawns[self.seat]
        if chip == "chip2" and self.chip2 == "rook":
            return self.slides(start, STRAIGHT)
        if chip in ("chip4", "chip5"):
            return self.slides(start, DIAGONAL if chip == "chip4" else DIAGONAL + STRAIGHT)
        steps = STRAIGHT + DIAGONAL if chip == "chip1" else KNIGHT
        if chip == "chip2" and self.chip2 == "walk":
            steps = [jump for jump in steps if self.can_walk(start, jump)]
        return [plus(start, step) for step in steps if self.is_free(plus(start, step))]

    def legal(self):
        if self.is_over or self.drawing:
            return set()
        if self.pawns[self.seat] is None:
            return {f"start {name_of(square)}" for square in self.squares if self.is_free(square)}
        hand = self.hands[self.seat]
        return {f"{chip} {name_of(square)}" for chip in hand for square in self.targets(chip)}

    def apply(self, action):
        chip, place = action.split()
        left_behind, self.pawns[self.seat] = self.pawns[self.seat], square_of(place)
        if chip == "start":
            return self.pass_turn() if None in self.pawns else self.deal()
        self.blocked.add(left_behind)
        self.hands[self.seat].remove(chip)
        self.discard.append(chip)
        if self.pool:
            self.drawing = [self.seat]
        else:
            self.seen["empty bag"] += 1
            self.after_draws()

    def resign(self):
        square = self.pawns[self.seat]
        self.put_out([self.seat])
        if square is not None:
            self.blocked.add(square)
        if self.is_over:
            self.seen["resigns at the end"] += 1
        elif None in self.pawns:
            self.seen["resigns while others have to place"] += 1
            self.pass_turn()
        elif square is None:
            self.seen["resigns as the last to place"] += 1
            self.deal()
        else:
            seats = len(self.seats_in())
            self.after_draws()
            self.seen["resigns before a stuck seat"] += len(self.seats_in()) < seats

    def after_draws(self):
        self.pass_turn()
        outs = 0
        while not self.is_over and not self.legal():
            outs += 1
            self.seen["out with chips" if self.hands[self.seat] else "out with no chips"] += 1
            self.seen["out before the first move"] += not self.blocked
            self.seen["outs in a row"] += outs == 2
            self.blocked.add(self.pawns[self.seat])
            self.put_out([self.seat])
            self.pass_turn()
        if self.is_over:
            hand = self.hands[self.seat]
            self.seen["winner is stuck"] += not any(list(self.targets(chip)) for chip in hand)

    def position(self):
        blocked = sorted(map(name_of, self.blocked))
        return super().position() | {"blocked": blocked} | self.cards_position()


REFEREES = {"brainy": Brainy, "bright": Bright, "trapmove": TrapMove}
