"""Counts the people of each arm, and those with a goal event after their first answer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import sqlalchemy as sql

from sagerec_index.database.bulk import RowsQuery
from sagerec_index.database.database import Database
from sagerec_index.database.topics import Transaction
from sagerec_index.experiments.tables import TOPIC, enrolments
from sagerec_index.live.events.tables import events, merges
from sagerec_index.schema.errors import StoreError
from sagerec_index.schema.events import LoggedEvent
from sagerec_index.schema.experiments import ArmCounts, ExperimentRecord, Outcomes
from sagerec_index.version.arrays import Array
from sagerec_index.version.event_types import plain
from sagerec_index.version.events import from_log

Condition = sql.ColumnElement[bool]

_SECONDS = 120
_PEOPLE_AT_ONCE = 200_000  # an erasure has to wait for the readers of a SQLite file
_MERGED_KEYS = (merges.c.source_key, merges.c.target_key)
_TYPE = sql.func.coalesce(events.c.event, "")
_IS_NEGATIVE = sql.func.coalesce(events.c.quantity, 0) < 0


def outcomes_of(database: Database, record: ExperimentRecord) -> Outcomes:
    is_new = events.c.position > record.log_position
    with _reading(database) as transaction:
        enrolled = transaction.position - record.enrolled_before
        last_merge = transaction.connection.scalar(sql.select(sql.func.max(merges.c.position))) or 0
        types = [name for (name,) in _rows(transaction, sql.select(_TYPE).where(is_new).distinct())]
    is_goal = sql.and_(is_new, _is_goal(record, types))
    since_start = merges.c.position.between(record.log_position + 1, last_merge)
    with _reading(database) as transaction:
        counts = _of_merged(transaction, since_start, is_goal)
    parts = 1 + enrolled // _PEOPLE_AT_ONCE
    for low, high in pairwise(part * 2**64 // parts - 2**63 for part in range(parts + 1)):
        with _reading(database) as transaction:
            counts += _of_unmerged(
                transaction, enrolments.c.person.between(low, high - 1), since_start, is_goal
            )
    a, b = (ArmCounts(people=people, converted=converted) for people, converted in counts.tolist())
    return Outcomes(a=a, b=b, event_types=sorted(filter(None, types))[:10])


def _is_goal(record: ExperimentRecord, types: list[str]) -> Condition:
    if record.goal is not None:
        return _TYPE.in_([name for name in types if plain(name) == plain(record.goal)]) & ~_IS_NEGATIVE
    rules = record.rules

    def liked_with(quantity: float | None) -> Condition:
        samples = [LoggedEvent(0, "", "", 0, name, quantity=quantity) for name in types]
        weights = from_log(rules, samples, np.zeros(len(types), int))["weight"]
        return _TYPE.in_([name for name, weight in zip(types, weights, strict=True) if weight])

    is_liked = (~_IS_NEGATIVE & liked_with(None)) | (_IS_NEGATIVE & liked_with(-1))
    if rules.min_rating is None:
        return is_liked
    rating = events.c.rating
    return is_liked & (rating.is_(None) | (rating >= rules.min_rating) | rating.in_(rules.unrated))


def _of_unmerged(
    transaction: Transaction, among: Condition, since_start: Condition, is_goal: Condition
) -> Array:
    """People and conversions [arm, 2], of those whom no merge names."""
    person = enrolments.c.person
    converted = sql.exists().where(events.c.person == person, events.c.time > enrolments.c.time, is_goal)
    unmerged = [~sql.exists().where(key == person, since_start) for key in _MERGED_KEYS]
    totals = sql.select(enrolments.c.in_b, sql.func.count(), sql.func.sum(sql.case((converted, 1), else_=0)))
    counts = np.zeros((2, 2), int)
    for arm, *own in transaction.connection.execute(
        totals.where(among, *unmerged).group_by(enrolments.c.in_b)
    ):
        counts[arm] = own
    return counts


def _of_merged(transaction: Transaction, since_start: Condition, is_goal: Condition) -> Array:
    """The same of the others. Ids that were merged are one person, in the arm of their earliest answer."""
    owners: dict[int, int] = {}
    steps = sql.select(merges.c.position, *_MERGED_KEYS).where(since_start, merges.c.source_key.is_not(None))
    for _, source, target in sorted(map(tuple, _rows(transaction, steps)), reverse=True):
        owners[source] = owners.get(target, target)
    named = sql.union(*(sql.select(key).where(since_start) for key in _MERGED_KEYS))
    firsts: dict[int, tuple[int, int]] = {}
    for person, arm, time in _rows(transaction, sql.select(enrolments).where(enrolments.c.person.in_(named))):
        owner = owners.get(person, person)
        firsts[owner] = min((time, arm), firsts.get(owner, (time, arm)))
    goals = sql.select(events.c.person, sql.func.max(events.c.time)).where(
        events.c.person.in_(named), is_goal
    )
    converted = {
        owner
        for person, time in _rows(transaction, goals.group_by(events.c.person))
        if (owner := owners.get(person, person)) in firsts and time > firsts[owner][0]
    }
    counts = np.zeros((2, 2), int)
    for owner, (_, arm) in firsts.items():
        counts[arm] += 1, owner in converted
    return counts


def _rows(transaction: Transaction, query: sql.Select[Any]) -> Sequence[Sequence[Any]]:
    return RowsQuery(query).rows(transaction)


@contextmanager
def _reading(database: Database) -> Iterator[Transaction]:
    with database.reading(TOPIC, _SECONDS) as transaction:
        if transaction is None:
            raise StoreError("the experiments' tables have vanished from the database")
        yield transaction
