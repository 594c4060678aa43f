"""One worker's figures, in memory that the other workers can read.

prometheus-client's own multi-process mode is chosen by a variable, at import and for the whole process,
and takes a lock and a microsecond for each figure. Here each worker adds to plain numbers of its own.
"""

import os
import time
from bisect import bisect_left
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from sagerec_index.version.arrays import Array

Tier = Literal["memory", "redis", "miss"]

TIERS = get_args(Tier)
ENDPOINTS = (
    *("similar", "context-query", "recommend", "batch"),
    *("items", "edits", "genres", "map", "model", "versions", "other"),
)
STATUSES = (200, 204, 300, 400, 401, 403, 404, 405, 413, 422, 500, 503)
BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)

_STATES = ("model_created", "store_problem", "cache_bytes", "redis_up", "redis_failures", "redis_lost_writes")
_RECORD = np.dtype(
    [
        ("requests", float, (len(ENDPOINTS), len(STATUSES))),
        ("durations", float, (len(ENDPOINTS), len(BOUNDS) + 1)),
        ("seconds", float, len(ENDPOINTS)),
        ("tiers", float, len(TIERS)),
        ("heartbeat", float),
        *((name, float) for name in _STATES),
    ]
)
_STATUS_PLACES = {status: place for place, status in enumerate(STATUSES)}
_TIER_PLACES = {tier: place for place, tier in enumerate(TIERS)}


class Tally:
    """Written by the event loop alone. A dead worker's file stays, so that no count ever goes down."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._record: Array = np.zeros(1, _RECORD)
        if folder:
            self._record = np.memmap(folder / f"{os.getpid()}-{time.time_ns()}", _RECORD, "w+", shape=1)
        own = self._record[0]
        # A memoryview's items are several times quicker than an array's.
        self._endpoints = {
            name: (own["requests"][n].data, own["durations"][n].data, own["seconds"][n:].data)
            for n, name in enumerate(ENDPOINTS)
        }
        self._tiers = own["tiers"].data

    def count(self, endpoint: str, status: int, seconds: float, tier: Tier | None = None) -> None:
        requests, durations, total = self._endpoints.get(endpoint) or self._endpoints["other"]
        requests[_STATUS_PLACES[status if status in _STATUS_PLACES else status // 100 * 100]] += 1
        durations[bisect_left(BOUNDS, seconds)] += 1
        total[0] += seconds
        if tier:
            self._tiers[_TIER_PLACES[tier]] += 1

    def note(self, **states: float) -> None:
        for name, value in {**states, "heartbeat": time.time()}.items():
            self._record[name] = value

    def of_all_workers(self) -> Array:
        if self._folder is None:
            return self._record.copy()
        return np.concatenate([np.fromfile(file, _RECORD) for file in self._folder.iterdir()])
