"""Splits one worker's queries between the arms of the running experiment, and records who was answered."""

import logging
import time
from collections import deque
from dataclasses import dataclass
from threading import Lock
from typing import Any

from xxhash import xxh3_64_intdigest

from sagerec_index.experiments.defaults import OptionDefaults
from sagerec_index.experiments.lifecycle import Experiments, holder_of, promoted_options, running_in
from sagerec_index.live.events.rows import key_of
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.errors import StoreError
from sagerec_index.schema.experiments import ArmName, ExperimentRecord
from sagerec_index.schema.requests import Query, RecommendQuery, SimilarQuery
from sagerec_index.store.watcher import VersionWatcher

log = logging.getLogger("sagerec.service")

# Past this, as in an outage of the database, a person is recorded at a later answer instead.
_MAX_UNWRITTEN = 200_000
# A write touches pages all over the table, so under heavy traffic fewer and larger ones cost less.
_MANY, _PAUSE_SECONDS = 1000, 1

_Answers = deque[tuple[int, int, int]]
"""A person's key, 1 for arm b or else 0, and the time in microseconds."""


def person_of(query: Query) -> str | None:
    return query.visitor_id or (query.user_id if type(query) is RecommendQuery else None)


class Arm:
    def __init__(
        self,
        recommender: Recommender,
        options: dict[str, Any],
        name: ArmName | None,
        answers: _Answers | None,
    ) -> None:
        self.recommender = recommender
        self.name = name
        """None while no experiment runs."""
        self.cache_tag = f"{recommender.manifest.version} {options}"
        """Equal for arms that give a request the same answer."""
        self.defaults = OptionDefaults(recommender, options)
        self._answers = answers
        for error in self.defaults.unusable:
            log.warning("An experiment's option is left out: %s", error)

    def note_answer(self, person: str | None) -> None:
        """Any thread may call it."""
        if person is not None and self._answers is not None:
            self._answers.append((key_of(person), 1 if self.name == "b" else 0, time.time_ns() // 1000))


@dataclass(frozen=True, slots=True)
class Arms:
    a: Arm
    b: Arm | None = None
    seed: int = 0
    threshold: int = 0

    def of(self, person: str | None) -> Arm:
        """By a hash of the experiment's name and the id, which is the same in every process."""
        if person is None or self.b is None:
            return self.a
        return self.b if xxh3_64_intdigest(person.encode(), self.seed) < self.threshold else self.a

    def prepare(self, arm: Arm, query: Query) -> tuple[Recommender, Query]:
        """Arm b's version ages while arm a's is retrained, so arm a answers for items that it lacks."""
        is_other_version = arm.recommender is not self.a.recommender
        if is_other_version and isinstance(query, SimilarQuery):
            arm = self.a if arm.recommender.catalogue.row(query.item_id) is None else arm
        return arm.recommender, arm.defaults.applied(query)


class TrafficSplit:
    """Threads may share it."""

    def __init__(self, experiments: Experiments, watcher: VersionWatcher) -> None:
        self._experiments, self._watcher = experiments, watcher
        self._plan: tuple[dict[str, Any], ExperimentRecord | None, _Answers] = {}, None, deque()
        self._built: tuple[object, Arms] | None = None
        self._unwritten: dict[int, tuple[int, int]] = {}
        self._paused_until = 0.0
        self._is_failing = False
        self._refreshing = Lock()

    def arms(self, live: Recommender) -> Arms:
        built = self._built
        return built[1] if built and built[1].a.recommender is live else self._build(live)

    def refresh(self, is_last: bool = False) -> None:
        """Writes who was answered, and looks for a start or a stop. An outage changes nobody's arm."""
        try:
            with self._refreshing:
                self._read_plan()
                if is_last or time.monotonic() > self._paused_until:
                    self._write_answers()
            self._is_failing = False
        except StoreError as error:
            if not self._is_failing:
                log.warning("Can't follow the experiments: %s", error)
            self._is_failing = True
        if live := self._watcher.current:
            self._build(live)
        else:
            self._built = None

    def write_last_answers(self) -> None:
        if self._plan[1]:
            self.refresh(is_last=True)

    def _read_plan(self) -> None:
        records, (_, before, answers) = self._experiments.records(), self._plan
        running = running_in(records)
        if not (running and before and running.name == before.name):
            answers, self._unwritten = deque(maxlen=_MAX_UNWRITTEN), {}
        self._plan = promoted_options(records), running, answers

    def _write_answers(self) -> None:
        (_, running, answers), unwritten = self._plan, self._unwritten
        for _ in range(min(len(answers), _MAX_UNWRITTEN - len(unwritten))):
            person, arm, moment = answers.popleft()
            unwritten.setdefault(person, (arm, moment))
        if running and unwritten:
            if len(unwritten) > _MANY:
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
            self._experiments.enrol(running.name, unwritten)
            unwritten.clear()

    def _build(self, live: Recommender) -> Arms:
        promoted, running, answers = self._plan
        other = self._watcher.held.get(holder_of(running.name)) if running and running.version else live
        inputs = live, other, promoted, running
        if (built := self._built) and built[0] == inputs:
            return built[1]
        if running is None or other is None:  # until arm b's version is open, the experiment has not begun
            arms = Arms(Arm(live, promoted, None, None))
        else:
            noted = None if running.is_full else answers
            a, b = Arm(live, promoted, "a", noted), Arm(other, promoted | running.options, "b", noted)
            arms = Arms(a, b, xxh3_64_intdigest(running.name.encode()), int(running.share * 2**64))
        self._built = inputs, arms
        return arms
