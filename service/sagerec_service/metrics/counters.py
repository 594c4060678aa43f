"""One worker's figures, in memory that the other workers can read.

prometheus-client's own multi-process mode is chosen by a variable, at import and for the whole process,
keeps its figures in temporary files that a cleaner may remove, and takes a lock and a microsecond for each
figure. Here each worker adds to plain numbers of its own.
"""

import time
from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from sagerec_index.version.arrays import Array
from sagerec_service.metrics import MetricsMemory

Tier = Literal["memory", "redis", "miss"]
Total = Literal["events_accepted", "events_duplicate", "redis_failures", "redis_lost_writes"]

TIERS = get_args(Tier)
UNROUTED = "other"
STATUSES = (200, 202, 204, 300, 400, 401, 403, 404, 405, 413, 422, 499, 500, 503)
BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)

_GAUGES = ("heartbeat", "model_created", "store_problem", "cache_bytes", "redis_up", "events_lag")
_STATUS_PLACES = {status: place for place, status in enumerate(STATUSES)}
_TIER_PLACES = {tier: place for place, tier in enumerate(TIERS)}
_TOTAL_PLACES = {total: place for place, total in enumerate(get_args(Total))}


class WorkerCounters:
    """Written by the event loop alone. A dead worker's successor counts on, so no count ever goes down."""

    def __init__(self, endpoints: Sequence[str], memory: MetricsMemory, worker: int) -> None:
        self.endpoints = [*endpoints, UNROUTED]
        self._records: Array = np.frombuffer(memory.buffer, _record(len(self.endpoints)), memory.workers)
        self._own = own = self._records[worker]
        # A memoryview's items are several times quicker than an array's.
        self._by_endpoint = {
            name: (own["requests"][n].data, own["durations"][n].data, own["seconds"][n:].data)
            for n, name in enumerate(self.endpoints)
        }
        self._tiers = own["tiers"].data
        self._totals = own["totals"].data

    def count_request(self, endpoint: str, status: int, seconds: float) -> None:
        requests, durations, total = self._by_endpoint[endpoint]
        requests[_STATUS_PLACES[status if status in _STATUS_PLACES else status // 100 * 100]] += 1
        durations[bisect_left(BOUNDS, seconds)] += 1
        total[0] += seconds

    def count_answer(self, tier: Tier) -> None:
        self._tiers[_TIER_PLACES[tier]] += 1

    def add(self, total: Total, count: int = 1) -> None:
        self._totals[_TOTAL_PLACES[total]] += count

    def set_gauges(self, **gauges: float) -> None:
        for name, value in {**gauges, "heartbeat": time.time()}.items():
            self._own[name] = value

    def of_all_workers(self) -> Array:
        """A copy of the records, of shape (workers,)."""
        return self._records.copy()

    def total(self, total: Total) -> float:
        """Of all workers."""
        return float(self._records["totals"][:, _TOTAL_PLACES[total]].sum())


def _record(endpoints: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("requests", float, (endpoints, len(STATUSES))),
            ("durations", float, (endpoints, len(BOUNDS) + 1)),
            ("seconds", float, endpoints),
            ("tiers", float, len(TIERS)),
            ("totals", float, len(_TOTAL_PLACES)),
            *((name, float) for name in _GAUGES),
        ]
    )
