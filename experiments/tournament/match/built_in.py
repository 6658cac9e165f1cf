"""A built-in agent's instance, which plays in compiled code where its whole table can."""

from cornered.agents.host.instance import LocalInstance
from cornered.engine.game import Game
from cornered.engine.players.autoplay import Autoplayer, acts_briefly, is_searching
from cornered.engine.players.compiled import CompiledAgent, compile_agent
from cornered.experiments.tournament.match.config import MatchConfig


class BuiltInInstance(LocalInstance):
    """It is compiled, or prepared for `act`, when a table first needs that.

    An agent that searches keeps only one memory, so once it has played by `act`, it stays so.
    """

    _compiled: CompiledAgent | None = None
    _may_compile = _can_act = False

    def __init__(self, config: MatchConfig, has_only_built_in: bool, peeks: bool) -> None:
        super().__init__(runs_users_code=False)
        self._config, self._has_only_built_in = config, has_only_built_in
        self._peeks = peeks  # compiled play always hides the other hands

    def compiled(self) -> CompiledAgent | None:
        """None if it must play by `act`."""
        if self._compiled is None and self._may_compile:
            config, compiled = self._config, compile_agent(self.agent, self._config.game, 1)
            is_timed = config.turn_limit or config.time_control
            self._compiled = None if is_timed and is_searching(self.agent) else compiled
            self._may_compile = self._compiled is not None
        return self._compiled

    def prepare_to_act(self) -> None:
        if not self._can_act:
            super()._prepare(self._config.game)
            self._can_act = True
            if self._may_compile and is_searching(self.agent):
                self._compiled, self._may_compile = None, False

    def _prepare(self, game: Game) -> None:
        is_recorded = self._config.record_search and hasattr(type(self.agent), "analysis")
        self._may_compile = acts_briefly(self.agent) and not is_recorded and not self._peeks
        if self._has_only_built_in and (compiled := self.compiled()):
            Autoplayer(game).prepare(compiled)
        else:
            self.prepare_to_act()
