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

    def __init__(self, config: MatchConfig, has_only_built_in: bool) -> None:
        super().__init__(runs_users_code=False)
        self._config, self._has_only_built_in = config, has_only_built_in

    def compiled(self) -> CompiledAgent | None:
        """None if it must play by `act`."""
        if self._compiled is None and self._may_compile:
            self._compiled = compile_agent(self.agent, self._config.game, 1)
            self._may_compile = self._compiled is not None
        return self._compiled

    def prepare_to_act(self) -> None:
        if not self._can_act:
            if is_searching(self.agent):
                self._compiled, self._may_compile = None, False
            super()._prepare(self._config.game)
            self._can_act = True

    def _prepare(self, game: Game) -> None:
        agent, config = self.agent, self._config
        is_timed = config.turn_limit or config.time_control
        self._may_compile = acts_briefly(agent) and not (
            (is_timed and is_searching(agent))
            or (config.record_search and hasattr(type(agent), "analysis"))
        )
        if self._has_only_built_in and (compiled := self.compiled()):
            Autoplayer(game).prepare(compiled)
        else:
            self.prepare_to_act()
