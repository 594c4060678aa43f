"""The statements that keep the experiments' records, and who first got an answer when."""

from collections.abc import Mapping, Sequence

import numpy as np
import sqlalchemy as sql

from sagerec_index.database import topics
from sagerec_index.database.bulk import RowsQuery, chunks, insert_rows
from sagerec_index.database.topics import Transaction
from sagerec_index.experiments.tables import TOPIC, enrolments, experiments
from sagerec_index.live.events.reading import erasures_after
from sagerec_index.live.events.rows import key_of
from sagerec_index.live.events.tables import erasures
from sagerec_index.schema.experiments import ExperimentRecord

_RECORDS = RowsQuery(sql.select(experiments.c.number, experiments.c.record))
_KNOWN = RowsQuery(
    sql.select(enrolments.c.person, enrolments.c.time).where(
        enrolments.c.person.in_(sql.bindparam("keys", expanding=True))
    )
)
_DELETED_AT_ONCE = 100_000


def records(transaction: Transaction) -> list[ExperimentRecord]:
    """Oldest first."""
    rows = sorted(map(tuple, _RECORDS.rows(transaction)))
    return [ExperimentRecord.model_validate_json(text) for _, text in rows]


def add_record(transaction: Transaction, record: ExperimentRecord) -> None:
    insert_rows(
        transaction, experiments, [(len(records(transaction)), record.name, record.model_dump_json())]
    )


def update_record(transaction: Transaction, record: ExperimentRecord, **changes: object) -> ExperimentRecord:
    record = record.model_copy(update=changes)
    own = experiments.update().where(experiments.c.name == record.name)
    transaction.connection.execute(own.values(record=record.model_dump_json()))
    return record


def enrol(transaction: Transaction, name: str, answers: Mapping[int, tuple[int, int]], limit: int) -> None:
    """`answers` has, by a person's key, 1 for arm b or else 0, and the time. The earliest time is kept."""
    record = records(transaction)[-1]
    if record.name != name or record.status != "running":
        return
    new, execute = _without_erased(transaction, record, answers), transaction.connection.execute
    for keys in chunks(sorted(new)):
        for person, time in _KNOWN.rows(transaction, keys=keys):
            if (own_time := new.pop(person)[1]) < time:  # another worker wrote a later answer first
                execute(enrolments.update().where(enrolments.c.person == person).values(time=own_time))
    room = max(0, min(limit, record.max_people) - (transaction.position - record.enrolled_before))
    if rows := [(person, *answer) for person, answer in new.items()][:room]:
        transaction.take_positions(len(rows))
        insert_rows(transaction, enrolments, sorted(rows))
    if len(new) > room:
        update_record(transaction, record, is_full=True)


def withdraw(transaction: Transaction, user_ids: Sequence[str]) -> None:
    """Part of an erasure, whose transaction this is."""
    if topics.has_table(transaction.connection, enrolments.name):
        topics.lock(transaction.connection, TOPIC)
        for keys in chunks(list(map(key_of, user_ids))):
            transaction.connection.execute(enrolments.delete().where(enrolments.c.person.in_(keys)))


def delete_some(transaction: Transaction) -> bool:
    """Unless an experiment is running. Returns whether any may be left."""
    if any(record.status == "running" for record in records(transaction)):
        return False
    some = sql.select(enrolments.c.person).order_by(enrolments.c.person).limit(_DELETED_AT_ONCE)
    deletion = enrolments.delete().where(enrolments.c.person.in_(some))
    return transaction.connection.execute(deletion).rowcount == _DELETED_AT_ONCE


def _without_erased(
    transaction: Transaction, record: ExperimentRecord, answers: Mapping[int, tuple[int, int]]
) -> dict[int, tuple[int, int]]:
    """A person may have been erased while their answer waited to be written."""
    kept, earliest = dict(answers), min(time for _, time in answers.values())
    is_recent = sql.and_(erasures.c.position > record.log_position, erasures.c.time >= earliest)
    if first := transaction.connection.scalar(sql.select(sql.func.min(erasures.c.position)).where(is_recent)):
        keys = list(answers)
        for place, erasure in erasures_after(transaction, first - 1).find(np.array(keys)).items():
            if answers[keys[place]][1] <= erasure.time:
                del kept[keys[place]]
    return kept
