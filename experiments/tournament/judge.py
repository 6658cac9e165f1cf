"""What watches a run and may end it early, as a sequential test does."""

from pathlib import Path

from cornered.engine.records import GameRecord


class Judge:
    """Sees every game in order, the stored ones first, and may end the run. This one never does."""

    is_decided = False

    def see(self, record: GameRecord) -> None:
        pass

    def status(self) -> str:
        """A few words for the progress bar."""
        return ""

    def save(self, folder: Path) -> None:
        pass
