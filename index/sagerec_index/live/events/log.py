"""A store's live events. Its tables are imported on first use, since SQLAlchemy is slow to import."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakSet

from sagerec_index.database.database import STATEMENT_SECONDS, Database
from sagerec_index.live.events.erasures import Erasures
from sagerec_index.live.events.rows import EventRow, holdings_after, now, rows_of
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.events import LoggedEvent, NewEvent, Receipt

if TYPE_CHECKING:
    from sagerec_index.database.topics import Transaction
    from sagerec_index.live.events.follower import EventFollower
    from sagerec_index.version.version import Version

_BATCH = 50_000
_STEP = 10_000
_LONG_SECONDS = 60
_DAY = 86_400 * 10**6


class Erased(NamedTuple):
    was_logged: bool
    """Whether the log held anything of the person."""
    is_pending: bool
    """Whether versions may still hold them."""


@dataclass(frozen=True)
class LogView:
    """The log up to one position, as training and exports read it."""

    log: "EventLog"
    position: int = 0
    merges: dict[str, str] = field(default_factory=dict)
    """For each merged id, whose its rows in files have become."""
    erased_at: Callable[[Sequence[str]], dict[str, int]] | None = None

    def batches(self, after: int = 0) -> Iterator[list[LoggedEvent]]:
        """Under their owners' ids. Each is one transaction, so that no erasure waits for the reader."""
        for start in range(after, self.position, _BATCH):
            from sagerec_index.live.events.reading import owned_between

            with self.log.reading(_LONG_SECONDS) as transaction:
                batch = (
                    owned_between(transaction, start, min(start + _BATCH, self.position))
                    if transaction
                    else []
                )
            if batch:
                yield batch


class EventLog:
    """Threads may share it. A change is on disk, and in this process's answers for that person, on return."""

    def __init__(self, database: Database, keep_days: float | None = None) -> None:
        self.is_served = False
        """Set by a service, which keeps its followers current, and answers on through an outage."""
        self._database, self._keep_days = database, keep_days
        self._followers: WeakSet[EventFollower] = WeakSet()
        self._followers_lock = Lock()
        self._trained_position = 0

    @property
    def lag(self) -> float:
        """For how many seconds events may have arrived that no follower in this process has seen."""
        return min((follower.lag for follower in self._live_followers()), default=0)

    def add(self, events: Iterable[NewEvent]) -> Receipt:
        """Goes through all of them first, and then stores them in steps that keep no other writer waiting."""
        rows, accepted = rows_of(events), 0
        for part in _steps(len(rows)):
            accepted += sum(self.append([rows[part.start : part.stop]]))
        return Receipt(accepted=accepted, duplicates=len(rows) - accepted)

    def append(self, requests: Sequence[Sequence[EventRow]], seconds: float = STATEMENT_SECONDS) -> list[int]:
        """Stores several requests in one commit, and returns how many events of each were new."""
        from sagerec_index.live.events import writing

        with self._writing({row[0] for rows in requests for row in rows}, seconds) as transaction:
            return writing.append(transaction, requests)

    def merge(self, source: str, target: str) -> int:
        """The events of `source` so far become those of `target`. Returns how many the log held."""
        from sagerec_index.live.events import writing

        if source == target:
            raise QueryError("from", "an id can't be merged into itself")
        with self._writing((source, target), _LONG_SECONDS) as transaction:
            return writing.merge(transaction, source, target)

    def erase(self, user_id: str, is_served: bool = False) -> Erased:
        """Also erases the ids that were merged into this one. `is_served` says that a version knows them."""
        from sagerec_index.experiments import enrolment
        from sagerec_index.live.events import writing

        with self._writing(None, _LONG_SECONDS) as transaction:
            removal = writing.erase(transaction, user_id, is_served)
            enrolment.withdraw(transaction, removal.ids)
        self._database.scrub()
        return Erased(removal.was_logged, removal.is_pending)

    def erasures(self, pending: bool = False) -> Erasures:
        """With `pending`, only those that the versions have yet to be searched for."""
        with self.reading(_LONG_SECONDS) as transaction:
            if transaction is None:
                return Erasures()
            from sagerec_index.live.events.reading import erasures_after

            return erasures_after(transaction, 0, pending)

    def complete(self, erasures: Erasures) -> None:
        """Records that no version holds these people any more."""
        if erasures:
            from sagerec_index.live.events import writing

            with self._writing(()) as transaction:
                writing.complete(transaction, erasures)

    def expire(self) -> int:
        """Deletes the events that are older than `keep_events_days`, in steps that keep no writer waiting."""
        if self._keep_days is None or not (last := self.position()):
            return 0
        from sagerec_index.live.events import writing

        before, count = now() - round(self._keep_days * _DAY), 0
        with self._writing(()) as transaction:
            first = writing.first_position(transaction) or last
        for positions in _steps(last + 1, first):
            with self._writing(None) as transaction:
                count += writing.wipe_expired(transaction, before, positions)
        if count:
            self._database.scrub()
        return count

    def position(self) -> int:
        """Grows with every event, merge and erasure."""
        with self.reading() as transaction:
            return transaction.position if transaction else 0

    def view(self) -> LogView:
        with self.reading(_LONG_SECONDS) as transaction:
            if transaction is None:
                return LogView(self)
            from sagerec_index.live.events.reading import erasures_after, merges_after

            holdings, erasures = holdings_after(merges_after(transaction, 0)), erasures_after(transaction, 0)
        owners = {id: owner for owner, ids in holdings.items() for id in ids if id != owner}
        return LogView(self, transaction.position, owners, erasures.times if erasures else None)

    def follow(self, version: "Version") -> "EventFollower":
        """Reads nothing until its first `catch_up`."""
        from sagerec_index.live.events.follower import EventFollower

        follower = EventFollower(self, version.manifest.log_position)
        with self._followers_lock:
            self._followers.add(follower)
            self._trained_position = max(self._trained_position, version.manifest.log_position)
        return follower

    def reading(self, seconds: float = STATEMENT_SECONDS) -> AbstractContextManager["Transaction | None"]:
        if self._database.is_blank():
            return nullcontext()
        from sagerec_index.live.events.tables import TOPIC

        return self._database.reading(TOPIC, seconds)

    @contextmanager
    def _writing(
        self, user_ids: Collection[str] | None, seconds: float = STATEMENT_SECONDS
    ) -> Iterator["Transaction"]:
        """For a change to these people's events, or with None to anyone's."""
        from sagerec_index.live.events.tables import TOPIC

        with self._database.writing(TOPIC, seconds) as transaction:
            # After an older backup is restored, a version would take new events for ones that it has learnt.
            if transaction.position < self._trained_position:
                transaction.take_positions(self._trained_position - transaction.position)
            yield transaction
        for follower in self._live_followers():
            follower.note_write(user_ids)

    def _live_followers(self) -> list["EventFollower"]:
        with self._followers_lock:
            return list(self._followers)


def _steps(stop: int, start: int = 0) -> Iterator[range]:
    """With pauses, since SQLite has no queue: a waiting writer tries again ten times a second."""
    paused = time.monotonic()
    for first in range(start, stop, _STEP):
        if time.monotonic() - paused > 0.3:
            time.sleep(0.11)
            paused = time.monotonic()
        yield range(first, min(first + _STEP, stop))
