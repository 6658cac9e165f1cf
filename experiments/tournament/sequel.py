"""Fits a plan to the run that its folder holds already, or refuses it. Nothing is written."""

import contextlib
import dataclasses
from pathlib import Path

from msgspec.structs import replace

from cornered.engine.errors import CorneredError, RecordError, listed
from cornered.engine.records import read_records
from cornered.experiments.storage import read_json
from cornered.experiments.tournament import progress
from cornered.experiments.tournament.differences import differences
from cornered.experiments.tournament.folder import GAMES, PROGRESS, stored_settings
from cornered.experiments.tournament.growth import grown_sample
from cornered.experiments.tournament.plan import Plan
from cornered.experiments.tournament.progress import Progress
from cornered.experiments.tournament.settings import Settings


def fitted(plan: Plan, folder: Path) -> Plan:
    """The plan with the settings that the folder is to have, and with the tables that it had."""
    if (found := stored_settings(folder)) is None:
        return plan
    stored, given, withdrawn = found, plan.settings, dict[str, str]()
    if any(differences(stored, plan)) and (folder / PROGRESS).exists():
        last = read_json(folder / PROGRESS, Progress, progress.FORMAT)
        stored, withdrawn = _without_non_starters(stored, last, folder / GAMES), last.withdrawn
    if changes := listed(differences(stored, plan, withdrawn)):
        raise CorneredError(
            f"{folder} holds a different tournament: {changes}; choose another folder"
        )
    left_out = {label: withdrawn[label] for label in stored.agents if label not in given.agents}
    tables = grown_sample(found, plan) if given.sample else plan.tables
    settings = replace(
        stored,
        agents=given.agents | stored.agents,
        against=tuple(sorted({*given.against, *(left_out.keys() & stored.against)})),
        tables=given.tables,
        sample=tuple(tables) if given.sample else (),
        games=max(given.games, stored.games),
    )
    return dataclasses.replace(plan, tables=tables, settings=settings, left_out=left_out)


def _without_non_starters(stored: Settings, last: Progress, games: Path) -> Settings:
    """An agent that was withdrawn before it played a game leaves no trace, and may be mended."""
    if idle := last.withdrawn.keys() - last.times.keys():
        with contextlib.suppress(RecordError):  # a torn last line is no game
            for record in read_records(games):
                idle.difference_update(record.agents)
    agents = {label: agent for label, agent in stored.agents.items() if label not in idle}
    return replace(stored, agents=agents)
