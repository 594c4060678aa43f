"""Adds up the workers' counters as Prometheus metrics."""

import asyncio
import time
from collections.abc import Iterator
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from sagerec_index.store.ledger import Ledger, Outcome
from sagerec_index.version.arrays import Array
from sagerec_service.metrics.counters import BOUNDS, STATUSES, TIERS, WorkerCounters
from sagerec_service.state import AppState

_HEARTBEAT = 0.25
_PRESUMED_DEAD = 3
_ALWAYS_REPORTED = (200, 500, 503)  # a rate can't see the first error of a series that starts with it


class MetricsCollector:
    """It belongs to no registry, so that any number of apps can share a process."""

    def __init__(self, state: AppState) -> None:
        self._state = state

    async def keep_gauges_current(self) -> None:
        while True:
            self._set_gauges()
            await asyncio.sleep(_HEARTBEAT)

    def collect(self) -> Iterator[Metric]:
        self._set_gauges()
        counters, watcher = self._state.counters, self._state.watcher
        everyone = counters.of_all_workers()
        alive = everyone[everyone["heartbeat"] > time.time() - _PRESUMED_DEAD]
        yield _requests(counters.endpoints, everyone)
        yield _durations(counters.endpoints, everyone)
        yield _tiers(everyone)
        yield from _workers(alive)
        yield from _events(counters, everyone, alive)
        if self._state.queries.redis:
            yield from _redis(counters, alive)
        if recommender := watcher.current:
            version = {recommender.manifest.version: 1}
            yield _labelled("sagerec_model_info", "The version that this worker serves.", "version", version)
        yield from _last_training(watcher.ledger)

    def _set_gauges(self) -> None:
        watcher, queries = self._state.watcher, self._state.queries
        recommender = watcher.current
        self._state.counters.set_gauges(
            model_created=recommender.manifest.created.timestamp() if recommender else 0,
            cache_bytes=queries.memory.currsize,
            store_problem=watcher.problem is not None,
            events_lag=self._state.store.events.lag,
            redis_up=queries.redis.is_up if queries.redis else 0,
        )


def _requests(endpoints: list[str], workers: Array) -> Metric:
    metric = CounterMetricFamily("sagerec_requests", "API requests.", labels=("endpoint", "status"))
    for endpoint, counts in zip(endpoints, workers["requests"].sum(0), strict=True):
        for status, count in zip(STATUSES, counts, strict=True):
            if count or status in _ALWAYS_REPORTED:
                metric.add_metric((endpoint, str(status)), count)
    return metric


def _durations(endpoints: list[str], workers: Array) -> Metric:
    about = "From when a worker takes up a request until its answer is ready."
    metric = HistogramMetricFamily("sagerec_request_duration_seconds", about, labels=("endpoint",))
    bounds = [*map(str, BOUNDS), "+Inf"]
    totals = workers["durations"].sum(0).cumsum(1), workers["seconds"].sum(0)
    for endpoint, counts, seconds in zip(endpoints, *totals, strict=True):
        metric.add_metric((endpoint,), list(zip(bounds, counts, strict=True)), seconds)
    return metric


def _tiers(workers: Array) -> Metric:
    metric = CounterMetricFamily("sagerec_answers", "Answered queries, by X-Cache.", labels=("cache",))
    for tier, count in zip(TIERS, workers["tiers"].sum(0), strict=True):
        metric.add_metric((tier,), count)
    return metric


def _workers(alive: Array) -> Iterator[Metric]:
    created = alive["model_created"][alive["model_created"] > 0]
    yield GaugeMetricFamily("sagerec_workers", "Running workers.", len(alive))
    yield GaugeMetricFamily("sagerec_workers_ready", "Workers that have a model.", len(created))
    yield GaugeMetricFamily("sagerec_cache_bytes", "Memory that answers take.", alive["cache_bytes"].sum())
    about = "1 if a worker can't read the live version or the edits."
    yield GaugeMetricFamily("sagerec_store_problem", about, alive["store_problem"].max())
    if len(created):
        about = "The age of the oldest version being served."
        yield GaugeMetricFamily("sagerec_model_age_seconds", about, time.time() - created.min())


def _events(counters: WorkerCounters, workers: Array, alive: Array) -> Iterator[Metric]:
    yield CounterMetricFamily("sagerec_events_accepted", "Events stored.", counters.total("events_accepted"))
    about = "Events that repeated an event_id, and were not stored again."
    yield CounterMetricFamily("sagerec_events_duplicate", about, counters.total("events_duplicate"))
    statuses = zip(STATUSES, workers["requests"][:, counters.endpoints.index("events")].sum(0), strict=True)
    refused = sum(count for status, count in statuses if status >= 400)
    yield CounterMetricFamily("sagerec_events_refused", "Requests to /events that were refused.", refused)
    about = "How long ago the slowest worker had last read the whole event log."
    yield GaugeMetricFamily("sagerec_events_lag_seconds", about, alive["events_lag"].max())


def _redis(counters: WorkerCounters, alive: Array) -> Iterator[Metric]:
    yield GaugeMetricFamily("sagerec_redis_up", "1 if every worker reaches Redis.", alive["redis_up"].min())
    about = "Round trips that failed or took too long."
    yield CounterMetricFamily("sagerec_redis_failures", about, counters.total("redis_failures"))
    about = "Answers that Redis refused, or was too slow for."
    yield CounterMetricFamily("sagerec_redis_lost_writes", about, counters.total("redis_lost_writes"))


def _last_training(ledger: Ledger) -> Iterator[Metric]:
    if run := ledger.last_run:
        name = "sagerec_last_training"
        outcomes = {outcome: int(outcome == run.outcome) for outcome in get_args(Outcome)}
        yield _labelled(f"{name}_outcome", "1 for how the last training ended.", "outcome", outcomes)
        yield GaugeMetricFamily(f"{name}_timestamp_seconds", "When it ended.", run.finished.timestamp())
        yield GaugeMetricFamily(f"{name}_duration_seconds", "How long it took.", run.seconds)


def _labelled(name: str, about: str, label: str, values: dict[str, int]) -> Metric:
    metric = GaugeMetricFamily(name, about, labels=(label,))
    for text, value in values.items():
        metric.add_metric((text,), value)
    return metric
