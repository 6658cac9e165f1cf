"""Plays on Dask distributed. Each of its threads supervises a worker process of ours."""

import contextlib
import functools
import time
import uuid
from collections.abc import Iterator, Mapping

from cornered.engine.extras import needing
from cornered.experiments.tournament.entrants import Entrant
from cornered.experiments.tournament.prints import Log
from cornered.experiments.tournament.scheduler import Task, connected, count_threads, send
from cornered.experiments.tournament.shipment import shipment_of
from cornered.experiments.tournament.terms import Terms
from cornered.experiments.tournament.venues import Away, Venue

with needing("cluster", "--cluster"):
    from cornered.experiments.tournament.station import call_crew, close_station

_BATCH_SECONDS = 0.25


@contextlib.contextmanager
def on_cluster(
    address: str, terms: Terms, entrants: Mapping[str, Entrant], log: Log
) -> Iterator[Venue]:
    shipment, run = shipment_of(terms, entrants), uuid.uuid4().hex
    with connected(address) as client:
        sent = send(client, shipment, f"cornered-shipment-{run}")
        submit = functools.partial(client.submit, call_crew, run, sent, pure=False)

        @functools.lru_cache(maxsize=1)
        def threads(_second: int) -> int:
            return count_threads(client)

        try:
            yield Away(
                lambda method, order: Task(functools.partial(submit, method, order)),
                lambda: max(1, threads(int(time.monotonic()))),
                log,
                _BATCH_SECONDS,
            )
        finally:
            if client.status == "running":
                with contextlib.suppress(Exception):  # what is not reached closes when idle
                    client.run(close_station, run, on_error="ignore", callback_timeout=10)
