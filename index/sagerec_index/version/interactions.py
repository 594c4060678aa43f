"""Who took which items, and when. Apart from some models' tables, nothing else tells of a person."""

from pathlib import Path

import numpy as np

from sagerec_index.schema.events import EventRules
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged, largest, sorted_with_places
from sagerec_index.version.events import history_of
from sagerec_index.version.ids import Ids
from sagerec_index.version.trends import Trends

RECENT_EVENTS = 60_000
"""How many of the latest events count for the live pairs."""

_RULES = "event_rules.json"


class Interactions:
    def __init__(self, folder: Path) -> None:
        self.ids = Ids.load(folder, "user_ids")
        self.events = Ragged.load(folder, "user_events")
        """Each user's `EVENT` records, oldest first."""
        self.timed = bool(arrays.load(folder, "user_timed")[0])
        self.recent = arrays.load(folder, "user_recent")
        """The places of the latest events that count for the trends, oldest first."""
        self.takers = Ragged.load(folder, "item_users")
        self.popularity = arrays.load(folder, "item_popularity")
        self.trends = Trends.load(folder)
        self.rules = EventRules.model_validate_json((folder / _RULES).read_bytes())

    @staticmethod
    def write(
        folder: Path, ids: Ids, events: Ragged, timed: bool, item_count: int, rules: EventRules
    ) -> None:
        counted = _write_people(folder, ids, events, timed, item_count)
        arrays.save(folder, "item_popularity", np.bincount(counted["item"], minlength=item_count))
        Trends.of(item_count, counted["item"], counted["time"] if timed else None).save(folder)
        (folder / _RULES).write_bytes(rules.model_dump_json().encode())

    def write_only(self, folder: Path, users: Array) -> None:
        """Writes the files that hold people, for these ascending rows. Counts across people stay."""
        ids, _ = Ids.of([self.ids[user] for user in users.tolist()])  # their order stays
        _write_people(folder, ids, self.events.take(users), self.timed, len(self.popularity))

    def taken_by(self, row: int) -> int:
        return int(self.popularity[row]) if row < len(self.popularity) else 0

    def taken_together(self, one: int, other: int) -> int:
        if not self.taken_by(one) or not self.taken_by(other):
            return 0
        few, many = sorted((self.takers[one], self.takers[other]), key=len)
        return int(np.count_nonzero(many.take(many.searchsorted(few), mode="clip") == few))


def latest_likes(events: Ragged) -> Array:
    """The ascending places of each user's latest liked event with each item. A person counts once."""
    users = events.owners
    liked = np.flatnonzero(history_of(events.values, users).is_liked)
    items, order = sorted_with_places(events.values["item"][liked])
    places = liked[order]
    is_last = np.ones(len(places), bool)
    is_last[:-1] = (np.diff(items) != 0) | (np.diff(users[places]) != 0)
    return np.sort(places[is_last])


def _write_people(folder: Path, ids: Ids, events: Ragged, timed: bool, item_count: int) -> Array:
    """Returns the events that count for the trends."""
    ids.save(folder, "user_ids")
    events.save(folder, "user_events")
    arrays.save(folder, "user_timed", np.array([timed]))
    places = latest_likes(events)
    counted: Array = events.values.take(places)
    Ragged(places.searchsorted(events.offsets), counted["item"]).inverted(item_count).save(
        folder, "item_users"
    )
    recent = np.sort(largest(counted["time"], RECENT_EVENTS)) if timed else places[:0]
    arrays.save(folder, "user_recent", places[recent[counted["time"][recent].argsort(kind="stable")]])
    return counted
