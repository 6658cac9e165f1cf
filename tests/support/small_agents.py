"""Agents for worker processes, which import this file and none of what the tests import."""


class First:
    def act(self, view):
        return view.legal_actions()[0]


class Faulty:
    def __init__(self, fault):
        self.fault = fault

    def reset(self, seed):
        if self.fault == "reset":
            raise KeyError("no memory")

    def act(self, view):
        if self.fault == "raise":
            raise RuntimeError(f"lost\n\x1b[31m\ud800 {self!r}")
        if self.fault == "exit":
            raise SystemExit(3)
        if self.fault == "interrupt":
            raise SystemError from KeyboardInterrupt()
        return {"none": None, "huge": 10**30, "float": 1.0, "name": "wall a1n"}[self.fault]
