"""What one worker's handlers share, and the threads that keep its model in step with the store."""

import logging
from collections.abc import Callable
from threading import Event, Thread

from sagerec_index.experiments.lifecycle import Experiments
from sagerec_index.query.recommender import Recommender
from sagerec_index.store.store import Store
from sagerec_index.store.watcher import VersionWatcher
from sagerec_service.access import Keys
from sagerec_service.event_writer import EventWriter
from sagerec_service.metrics.counters import WorkerCounters
from sagerec_service.problems import Refusal
from sagerec_service.queries.answering import QueryService
from sagerec_service.queries.arms import TrafficSplit
from sagerec_service.settings import ServiceSettings

log = logging.getLogger("sagerec.service")

EVENTS_INTERVAL = 0.1
_EDITS_INTERVAL = _EXPERIMENTS_INTERVAL = 0.2
_VERSIONS_INTERVAL = 0.5


class AppState:
    def __init__(
        self,
        store: Store,
        settings: ServiceSettings,
        keys: Keys,
        queries: QueryService,
        counters: WorkerCounters,
    ) -> None:
        self.store = store
        self.settings = settings
        self.keys = keys
        self.queries = queries
        self.counters = counters
        store.events.is_served = True
        self.event_writer = EventWriter(store.events, counters)
        self.watcher = VersionWatcher(store, on_damage=queries.redis.retract if queries.redis else None)
        self.experiments = Experiments(store)
        self.split = TrafficSplit(self.experiments, self.watcher)
        self.has_read_store = Event()
        """Set once the store has been read, whether or not it holds a model."""
        self._announced = ""
        self._stopped = Event()

    def recommender(self) -> Recommender:
        if recommender := self.watcher.current:
            return recommender
        if self.watcher.problem:
            raise Refusal(503, "no model could be loaded; the service's log has the cause")
        raise Refusal(503, "there is no model yet: run `sagerec train`, and it is served at once")

    def start(self) -> None:
        """A thread each, so that a slow download never delays an edit, nor a frozen database a version."""
        intervals: dict[Callable[[], object], float] = {
            self.watcher.refresh_edits: _EDITS_INTERVAL,
            self.watcher.refresh_events: EVENTS_INTERVAL,
            self.watcher.advance: self.settings.trend_seconds,
            self.split.refresh: _EXPERIMENTS_INTERVAL,
            self._follow_versions: _VERSIONS_INTERVAL,
        }
        for step, interval in intervals.items():
            Thread(target=self._repeat, args=(step, interval), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self.event_writer.close()
        self.split.write_last_answers()

    def _repeat(self, step: Callable[[], object], interval: float) -> None:
        while not self._stopped.is_set():
            try:
                step()
            except Exception:
                log.exception("Couldn't follow the store")
            self._stopped.wait(interval)

    def _follow_versions(self) -> None:
        if self.has_read_store.is_set():
            self.watcher.refresh_version()
        else:
            self._look_first()
        recommender = self.watcher.current
        if recommender and recommender.manifest.version != self._announced:
            self._announced = recommender.manifest.version
            log.info("Serving version %s", self._announced, extra={"version": self._announced})
            recommender.warm_up()

    def _look_first(self) -> None:
        try:
            self.split.refresh()
            self.watcher.refresh()
        finally:
            self.has_read_store.set()
        if self.watcher.current is None:
            log.info("Waiting for a model")
