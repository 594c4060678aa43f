"""Turns held-out events into the questions that a site would have asked just before them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sagerec_index.query.context import Past, Subject
from sagerec_index.scorers.interface import Question
from sagerec_index.version.arrays import Array, offsets_of
from sagerec_index.version.events import SECOND
from sagerec_index.version.trends import DAY, Clock
from sagerec_training.data.splits import Part, Split, starts_of_moments

_MAX_BASKET = 5
_VISITS_OF_A_PERSON = 20
_MAX_ASKED_OF_AN_ORDER = 4
_NEXT_EVENTS = 2
_SAME_SITTING = DAY * SECOND


class Case(NamedTuple):
    """One question, with its right answers."""

    question: Question
    user: int
    time: int
    subject: Subject
    past: Past
    wanted: Array


def cold_cases(split: Split, limit: int) -> list[Case]:
    """Asks about withheld items, for what their takers took next. Few other visits hold a new item."""
    events, found = split.dataset.events, list[Case]()
    items, is_liked = events.values["item"], events.values["weight"] > 0
    places = np.flatnonzero((split.parts == Part.WITHHELD) & is_liked)
    users = events.offsets.searchsorted(places, "right") - 1
    for number in _thinned(users, np.random.default_rng(0))[:limit].tolist():
        place, user = int(places[number]), int(users[number])
        after = slice(place + 1, min(place + 1 + _NEXT_EVENTS, events.offsets[user + 1]))
        wanted = np.unique(items[after][is_liked[after] & (split.parts[after] == Part.TRAIN)])
        if len(wanted):
            time = int(events.values["time"][place])
            found.append(Case("cold", user, time, Subject(int(items[place])), Past(), wanted))
    return found


def _thinned(users: Array, rng: np.random.Generator) -> Array:
    """Places in `users`, shuffled so that the further visits of busy people come last, or not at all."""
    turns = rng.random(len(users)) * np.bincount(users)[users]
    return np.argsort(turns)[: np.count_nonzero(turns < _VISITS_OF_A_PERSON)]


@dataclass(frozen=True)
class Visits:
    """A visit is one order, or a user's events of one time. Without times, it is all that they lost."""

    split: Split
    part: Part

    def cases(self, question: Question, limit: int) -> list[Case]:
        """At most `limit`, in time order. People with many visits are thinned first."""
        rng, found = np.random.default_rng(0), list[Case]()
        users, starts, ends = self._visits
        suits = {"similar": (ends - starts > 1) | self._follows_closely, "basket": ends - starts > 1}
        is_suited = suits.get(question, np.ones(len(users), bool))
        if (
            question == "similar" and is_suited.sum() < limit / 4
        ):  # on this site, people take an item at a time
            is_suited = np.ones(len(users), bool)
        chosen = np.flatnonzero(
            is_suited & (self.split.dataset.timed or question in ("similar", "recommend"))
        )
        chosen = chosen[_thinned(users[chosen], rng)]
        # Where visits are few, a large one is asked about several times.
        rounds = min(_MAX_ASKED_OF_AN_ORDER, limit // max(1, len(chosen)))
        for visit in chosen[: 2 * limit].tolist():
            found += self._ask(
                question, int(users[visit]), int(starts[visit]), int(ends[visit]), max(1, rounds), rng
            )
            if len(found) >= limit:
                break
        return sorted(found[:limit], key=lambda case: case.time)

    @property
    def people(self) -> int:
        return len(np.unique(self._visits[0]))

    def _ask(
        self, question: Question, user: int, start: int, end: int, rounds: int, rng: np.random.Generator
    ) -> Iterator[Case]:
        events = self.split.dataset.events
        before, now = events.values[events.offsets[user] : start], events.values[start:end]
        items, time = np.unique(now["item"][now["weight"] > 0]), int(now["time"][0])
        is_timed, liked = self.split.dataset.timed, before["item"][before["weight"] > 0]

        def case(subject: Subject, wanted: Array, is_known: bool = True) -> Iterator[Case]:
            if len(wanted):
                yield Case(
                    question, user, time, subject, self._past(user, start) if is_known else Past(), wanted
                )

        if question == "recommend":
            yield from case(Subject(), np.setdiff1d(items, before["item"]))
        elif question == "repeat":
            yield from case(Subject(seen="allow"), items)
        elif question == "basket":
            for turn in range(min(rounds, len(items) - 1)):
                shuffled, size = rng.permutation(items), rng.integers(1, min(_MAX_BASKET, len(items) - 1) + 1)
                is_known = (user + turn) % 2 == 1  # a cart may or may not come with its owner
                subject = Subject(
                    basket=tuple(shuffled[:size].tolist()), seen="allow" if is_known else "exclude"
                )
                yield from case(subject, shuffled[size:], is_known)
        else:
            seeds = liked if not is_timed else items if len(items) > 1 else liked[-1:]
            for seed in rng.permutation(seeds)[:rounds].tolist():
                yield from case(Subject(seed), items[items != seed], is_known=False)

    def _past(self, user: int, start: int) -> Past:
        events = self.split.dataset.events
        known = slice(events.offsets[user], start)
        clock = None
        if self.split.dataset.timed:  # ages run from the site's newest event
            times = self._times
            clock = self._clock.until(
                int(times[max(0, times.searchsorted(events.values["time"][start]) - 1)])
            )
        return Past(user, events.values[known], not self.split.parts[known].any(), clock)

    @cached_property
    def _visits(self) -> tuple[Array, Array, Array]:
        """Each one's user, and the places of its first event and of the one after its last."""
        events, is_held = self.split.dataset.events, self.split.parts == self.part
        is_start = np.diff(is_held, prepend=False)
        is_start[events.offsets[:-1][events.lengths > 0]] = True
        if self.split.dataset.timed:
            is_start |= starts_of_moments(events)
        bounds = np.append(np.flatnonzero(is_start), len(is_held))
        has_like = np.diff(offsets_of(is_held & (events.values["weight"] > 0))[bounds]) > 0
        starts, ends = bounds[:-1][has_like], bounds[1:][has_like]
        return events.offsets.searchsorted(starts, "right") - 1, starts, ends

    @cached_property
    def _follows_closely(self) -> Array:
        events, (users, starts, _) = self.split.dataset.events, self._visits
        times = events.values["time"]
        follows: Array = (starts > events.offsets[users]) & (
            times[starts] - times[starts - 1] < _SAME_SITTING
        )
        return follows

    @cached_property
    def _times(self) -> Array:
        return np.sort(self.split.dataset.events.values["time"])

    @cached_property
    def _clock(self) -> Clock:
        return Clock.of(self._times)
