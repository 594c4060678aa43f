"""Follows the event log for one version, in time and memory that don't grow with the log."""

import time
from collections.abc import Collection, Iterator
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from sagerec_index.live.activity import Activity
from sagerec_index.live.events.erasures import Erasures
from sagerec_index.live.events.people import MAX_PERSON_EVENTS, Lookup, PeopleCache
from sagerec_index.live.events.rows import holdings_after
from sagerec_index.query.context import PersonLog
from sagerec_index.schema.errors import StoreError
from sagerec_index.schema.events import LoggedEvent
from sagerec_index.version.arrays import Array
from sagerec_index.version.ids import Ids

if TYPE_CHECKING:
    from sagerec_index.database.topics import Transaction
    from sagerec_index.live.events.log import EventLog

_READ_WHOLE = 20_000
_SAMPLE, _STRETCH_GROWTH = 6000, 4
_CURRENT_SECONDS = 0.8


class EventFollower:
    """The recommender's `People`. A person is looked up by index when first asked about."""

    def __init__(self, log: "EventLog", trained_position: int) -> None:
        self.people = PeopleCache()
        self.position = trained_position
        self._log, self._trained_position = log, trained_position
        self._erasures = Erasures()
        """Those that the version has not heard of."""
        self._caught_up_at, self._created = -inf, time.monotonic()
        self._is_down = False

    @property
    def lag(self) -> float:
        """For how many seconds events may have arrived unseen."""
        return time.monotonic() - max(self._caught_up_at, self._created)

    def peek(self, user_id: str) -> PersonLog | None:
        if not self._log.is_served:
            return None
        if self._is_down:
            return self._last_known(user_id)
        if time.monotonic() - self._caught_up_at > _CURRENT_SECONDS:
            return None
        return PersonLog((user_id,)) if self.people.is_untouched else self.people.get(user_id)

    def of(self, user_id: str) -> PersonLog:
        if not self._log.is_served:
            return self._look_up(user_id).log
        try:
            return self.peek(user_id) or self.people.load(user_id, self._look_up)
        except StoreError:
            self._is_down = True  # so that no other query waits. The next `catch_up` reports or ends it.
            return self._last_known(user_id)

    def everyone(self, trained: Ids) -> Iterator[tuple[str, PersonLog]]:
        """Each person whom the version or the log knows. Only those with news are looked up."""
        view = self._log.view()
        with_news = {event.user_id: None for batch in view.batches(self._trained_position) for event in batch}
        with_news |= dict.fromkeys([*view.merges, *view.merges.values()])
        with_news |= dict.fromkeys(view.erased_at(list(trained)) if view.erased_at else ())
        yield from ((id, PersonLog((id,))) for id in trained if id not in with_news)
        for user_id in with_news:
            log = self._look_up(user_id).log
            if log.events or any(trained.row(id) is not None for id in log.stored_ids):
                yield user_id, log

    def note_write(self, user_ids: Collection[str] | None) -> None:
        """This process has changed their events, or with None anyone's, so they are looked up afresh."""
        self.people.drop(user_ids)
        self._is_down = False

    def catch_up(self, activity: Activity) -> None:
        """One thread at a time."""
        began = time.monotonic()
        try:
            with self._log.reading() as transaction:
                if transaction:
                    self._apply_news(transaction, activity)
        except StoreError:
            self._is_down = True
            raise
        self._caught_up_at, self._is_down = began, False

    def _apply_news(self, transaction: "Transaction", activity: Activity) -> None:
        from sagerec_index.live.events import reading

        after, last = self.position, max(transaction.position, self._trained_position)
        if last <= after:
            if last < after:  # an older backup was restored
                self.people.drop(None)
                self.position = last
            return
        whole_after = max(after, last - _READ_WHOLE)
        samples = [(reading.sent_at(transaction, s), s.step) for s in _samples(after, whole_after)]
        events, erasures = (
            reading.sent_between(transaction, whole_after, last),
            reading.erasures_after(transaction, after),
        )
        merges = [] if samples else reading.merges_after(transaction, after)

        if erasures:
            self._erasures |= erasures
            activity.forget(lambda hashes: hashes[list(erasures.find(hashes))])
        if erasures or samples:
            self.people.drop(None)
        self.people.extend(events)
        self.people.drop({id for merge in merges for id in (merge.source, merge.target)})
        for sample, step in reversed(samples):
            activity.add(sample, _people_behind(sample, step))
        activity.add(events)
        self.position = last

    def _look_up(self, user_id: str) -> Lookup:
        after = self._trained_position
        with self._log.reading() as transaction:
            if transaction is None:
                return Lookup(PersonLog((user_id,)), 0)
            from sagerec_index.live.events import reading

            events = reading.latest_of(transaction, user_id, after, MAX_PERSON_EVENTS)
            ids = holdings_after(reading.merges_leading_to(transaction, user_id, after)).get(
                user_id, [user_id]
            )
            unseen = reading.erasures_after(transaction, self.position)
        stored_ids = tuple(id for id in ids if not (self._erasures.of(id) or unseen.of(id)))
        return Lookup(PersonLog(stored_ids, tuple(events)), transaction.position)

    def _last_known(self, user_id: str) -> PersonLog:
        return self.people.get(user_id) or PersonLog(() if self._erasures.of(user_id) else (user_id,))


def _samples(after: int, until: int) -> Iterator[range]:
    """Positions from stretches of a backlog, newest first. Older ones are longer, and sampled more thinly."""
    length = _READ_WHOLE
    while until > after:
        length *= _STRETCH_GROWTH
        start = max(after, until - length)
        step = -((start - until) // _SAMPLE)
        yield range(start + 1, until + 1, step)
        until = start


def _people_behind(sample: list[LoggedEvent], step: int) -> Array:
    """[events]: an item's first taker stands for nobody else, since one person's flood is always sampled."""
    first_takers = {event.item_id: event.user_id for event in reversed(sample)}
    return np.array([1 if first_takers[event.item_id] == event.user_id else step for event in sample], float)
