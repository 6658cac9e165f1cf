import random
from pathlib import Path

import helper


class Bot:
    def act(self, view):
        legal, shift = view.legal_actions(), Path(__file__).with_name("shift.bin").read_text()
        return legal[(helper.STEP * random.randrange(9) + int(shift)) % len(legal)]
