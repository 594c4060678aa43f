"""Stores the events of concurrent requests with one commit."""

import asyncio
from asyncio import Future
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from sagerec_index.live.events.log import EventLog
from sagerec_index.live.events.rows import EventRow
from sagerec_index.schema.errors import StoreError
from sagerec_service.metrics.counters import WorkerCounters
from sagerec_service.problems import busy, refusal_of

_MAX_WAITING = 50_000
_GATHERING_TURNS = 4


class _Request(NamedTuple):
    rows: list[EventRow]
    receipt: Future[bytes]


class EventWriter:
    """For the event loop only. The requests that arrive during one commit share the next."""

    def __init__(self, log: EventLog, counters: WorkerCounters) -> None:
        self._log, self._counters = log, counters
        self._thread = ThreadPoolExecutor(1, "events")
        self._waiting: list[_Request] = []
        self._waiting_events = 0
        self._is_busy = False

    def add(self, rows: list[EventRow]) -> Future[bytes]:
        """The result is a `Receipt` in JSON, once the events are on disk."""
        if self._waiting_events >= _MAX_WAITING:
            raise busy("too many events are waiting for the database")
        receipt: Future[bytes] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Request(rows, receipt))
        self._waiting_events += len(rows) or 1
        if not self._is_busy:
            self._is_busy = True
            self._gather()
        return receipt

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _gather(self, known: int = -1, turns: int = _GATHERING_TURNS) -> None:
        """Commits once a turn of the loop brings no more requests. A commit costs as much as 15 of them."""
        if turns and len(self._waiting) != known:
            asyncio.get_running_loop().call_soon(self._gather, len(self._waiting), turns - 1)
        else:
            self._commit()

    def _commit(self) -> None:
        group = self._take_waiting()
        self._is_busy = bool(group)
        if group:
            rows = [request.rows for request in group]
            stored = asyncio.get_running_loop().run_in_executor(self._thread, self._log.append, rows)
            stored.add_done_callback(partial(self._acknowledge, group))

    def _acknowledge(self, group: list[_Request], stored: Future[list[int]]) -> None:
        if error := stored.exception():
            # Those behind a database that doesn't answer would wait as long again.
            group += self._take_waiting() if isinstance(error, StoreError) else []
            refusal = refusal_of(error) if isinstance(error, Exception) else error  # logged once for them all
            for request in group:
                if not request.receipt.done():
                    request.receipt.set_exception(refusal)
        else:
            counts = stored.result()
            self._counters.add("events_accepted", sum(counts))
            self._counters.add("events_duplicate", sum(len(request.rows) for request in group) - sum(counts))
            for (rows, receipt), count in zip(group, counts, strict=True):
                if not receipt.done():
                    receipt.set_result(b'{"accepted":%d,"duplicates":%d}' % (count, len(rows) - count))
        asyncio.get_running_loop().call_soon(self._gather)  # after the answers have left

    def _take_waiting(self) -> list[_Request]:
        group, self._waiting, self._waiting_events = self._waiting, [], 0
        return group
