"""Turns a request's item or person into a `QueryContext`, and picks the model that answers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from sagerec_index.live.activity import SiteState
from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.schema.events import LoggedEvent
from sagerec_index.schema.manifest import TREND_MODEL
from sagerec_index.scorers.interface import OwnItems, QueryContext, Question
from sagerec_index.scorers.sparse import by_latest, without
from sagerec_index.version.arrays import Array
from sagerec_index.version.events import EVENT, SECOND, already_known, from_log, history_of, in_order, joined
from sagerec_index.version.neighbours import View
from sagerec_index.version.trends import Clock
from sagerec_index.version.version import Version

VISIT_GAP = 1800 * SECOND
"""A longer pause ends a visit."""

_MAX_SEEDS = 200
_MAX_UNORDERED, _MAX_ALL, _MAX_RECENT = 1000, 300, 50
_NO_EVENTS, _NO_ROWS, _ONE = np.empty(0, EVENT), np.empty(0, np.intp), np.ones(1, np.float32)
_BY_RANK = 1 / np.arange(_MAX_SEEDS, 0, -1, dtype=np.float32)


class PersonLog(NamedTuple):
    """What the event log knows of one person."""

    stored_ids: tuple[str, ...]
    """Whose stored histories count: the person's own and merged ones, or none after a deletion."""
    events: Sequence[LoggedEvent] = ()
    """Those after the version's `log_position`, in the log's order."""


class People(Protocol):
    def of(self, user_id: str) -> PersonLog:
        """May wait for the database."""

    def peek(self, user_id: str) -> PersonLog | None:
        """None where `of` would have to wait."""


class Past(NamedTuple):
    """A person's stored and live events as one."""

    user: int | None = None
    """Their row in the version."""
    events: Array = _NO_EVENTS
    """`EVENT` records, oldest first."""
    is_stored: bool = True
    """Whether these are just the events that the version holds for `user`."""
    clock: Clock | None = None
    """A replay gives the exact moment, because its trends advance in long steps."""


class Subject(NamedTuple):
    """The items that a request names, as rows."""

    seed: int | None = None
    history: tuple[int, ...] = ()
    like: tuple[int, ...] = ()
    unlike: tuple[int, ...] = ()
    basket: tuple[int, ...] = ()
    seen: str = "exclude"


class RowFinder:
    """Translates lists of ids, and notes those that are unknown or hidden."""

    def __init__(self, catalogue: LiveCatalogue) -> None:
        self._catalogue = catalogue
        self.ignored: dict[str, None] = {}

    def __call__(self, ids: Iterable[str]) -> tuple[int, ...]:
        rows = []
        for id in ids:
            if (row := self._catalogue.row(id)) is None:
                self.ignored[id] = None
            else:
                rows.append(row)
        return tuple(rows)


def past_of(version: Version, catalogue: LiveCatalogue, log: PersonLog) -> Past:
    stored = version.interactions
    users = [row for id in log.stored_ids if (row := stored.ids.row(id)) is not None]
    user = max(users, key=lambda row: len(stored.events[row]), default=None)
    parts = [stored.events[row] for row in users]
    if not log.events and len(parts) < 2:
        return Past(user, parts[0] if parts else _NO_EVENTS)
    known = [(event, row) for event in log.events if (row := catalogue.row(event.item_id)) is not None]
    rows = np.array([row for _, row in known], np.intp)
    events, live = joined(_NO_EVENTS, *parts), from_log(stored.rules, [event for event, _ in known], rows)
    if len(without(events["item"].astype(np.intp), np.sort(rows))) < len(events):
        live = live[~already_known(live, np.zeros(len(live), int), events, np.zeros(len(events), int))]
    return Past(user, in_order(joined(events, live)), is_stored=False)


def context_of(
    version: Version, site: SiteState, subject: Subject, past: Past, has_baskets: bool
) -> QueryContext:
    """Without a ranker that `has_baskets`, a cart counts as a few likes."""
    item_model = version.graph_models["items"].name
    if subject.seed is not None:
        seed = View(np.array([subject.seed]), _ONE)
        question: Question = "similar" if version.interactions.taken_by(subject.seed) else "cold"
        return QueryContext(question, item_model, site, seed, {"all": seed}, seed.rows, [subject.seed])

    liked, disliked = _verdicts(past.events)
    refused = {*disliked.tolist(), *subject.unlike}
    if subject.unlike:
        liked = liked[~np.isin(liked["item"], subject.unlike)]
    history = [row for row in subject.history if row not in refused]
    like = [row for row in dict.fromkeys(subject.like + subject.basket) if row not in subject.unlike]
    own, last_size = _own_items(past.clock or site.trends.clock, liked, history)
    taken = own.rows if own else _NO_ROWS
    barred = np.fromiter(refused.union(like), np.intp)
    barred = np.sort(np.concatenate([barred, taken]) if subject.seen == "exclude" else barred)

    is_ordered = bool(history) or version.interactions.timed
    context = QueryContext(
        "recommend" if subject.seen == "exclude" else "repeat",
        _model_for(version, past, history, taken) or item_model,
        site,
        _seeds(taken, is_ordered, like),
        _views(taken, is_ordered, like, last_size),
        barred,
        named=history + like,
        seen=subject.seen,
        own=own,
        user=past.user,
        liked=like,
        unliked=list(subject.unlike),
    )
    if past.user is not None and (history or subject.unlike or not past.is_stored):
        context.stored = by_latest(
            _verdicts(version.interactions.events[past.user])[0]["item"].astype(np.intp)
        )[0]
    if not context.views:
        context.question, context.model = "trending", TREND_MODEL
    elif subject.basket and has_baskets:
        context.question, context.seeds = "basket", _seeds(_NO_ROWS, False, like)
        context.views = _views(_NO_ROWS, False, like, 0)
    return context


def _verdicts(events: Array) -> tuple[Array, Array]:
    """The liked events, and the rows that were seen but aren't liked."""
    if events["weight"].all():
        return events, _NO_ROWS
    items, is_liked = events["item"].astype(np.intp), events["weight"] > 0
    if len(by_latest(items)[0]) == len(items):  # no event can overrule another
        return events.compress(is_liked), items[~is_liked]
    history = history_of(events)
    return events.compress(history.is_liked), events["item"][history.firsts[history.weights == 0]]


def _own_items(clock: Clock, liked: Array, history: list[int]) -> tuple[OwnItems | None, int]:
    """Also returns how many items were taken at the very last moment. A request's history is of just now."""
    if not len(liked) and not history:
        return None, 0
    items, times = liked["item"].astype(np.intp), liked["time"]
    ages = np.maximum(clock.now - clock.seconds(times), 0)
    starts_visit = np.zeros(len(items) + len(history), bool)
    starts_visit[1 : len(items)] = times[1:] - times[:-1] > VISIT_GAP
    if history:
        starts_visit[max(1, len(items)) :] = True
        items, ages = np.concatenate([items, history]), np.concatenate([ages, np.zeros(len(history))])
    own = OwnItems(*by_latest(items), ages, starts_visit.cumsum())
    at_last = 1 if history else len(times) - times.searchsorted(times[-1])
    return own, len(own.rows) - int(own.event_items[-at_last:].min())


def _seeds(taken: Array, is_ordered: bool, like: list[int]) -> View:
    """Recent items weigh most. Likes, together, weigh as much as the whole past."""
    rows = taken[-_MAX_SEEDS:]
    weights: Array = _BY_RANK[_MAX_SEEDS - len(rows) :] if is_ordered else np.ones(len(rows), np.float32)
    if like:
        share = (weights.sum() or 1) / len(like)
        rows, weights = np.append(rows, like), np.append(weights, np.full(len(like), share, np.float32))
    return View(rows, weights / (weights.sum() or 1))


def _views(taken: Array, is_ordered: bool, like: list[int], last_size: int) -> dict[str, View]:
    """Likes count as the latest visit."""
    rows = np.append(without(taken, np.sort(like)), like) if like else taken
    rows = rows[-(_MAX_ALL if is_ordered else _MAX_UNORDERED) :]
    if not len(rows):
        return {}
    views = {"all": View(rows, np.ones(len(rows), np.float32))}
    if is_ordered:
        recent = rows[-_MAX_RECENT:]
        last = recent[-(len(like) or last_size) :]
        # Items of one moment have no order among themselves, so they share their ranks' weights.
        weights = _BY_RANK[-len(recent) :].copy()
        if len(last) > 1:
            weights[-len(last) :] = weights[-len(last) :].sum() / len(last)
        views |= {
            "recent": View(recent, weights),
            "last": View(last, np.full(len(last), 1 / len(last), np.float32)),
        }
    return views


def _model_for(version: Version, past: Past, history: list[int], taken: Array) -> str | None:
    """The person model of the table in docs/api.md, if any."""
    users, histories = version.graph_models.get("users"), version.graph_models.get("histories")
    taken_by = version.interactions.taken_by
    if histories and any(map(taken_by, history)):
        return histories.name
    if (users or histories) and len(past.events) and any(map(taken_by, taken.tolist())):
        return users.name if users else histories.name if histories and not history else None
    return None
