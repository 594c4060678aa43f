"""From the user's tables to a `Dataset`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from sagerec_index.schema.errors import TooLittleDataError
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.reading import database, files
from sagerec_training.data.reading.catalogue import describe_items, list_items
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.files import File, PathLike
from sagerec_training.data.reading.formats import Opener, explaining
from sagerec_training.data.reading.interactions import events_of, find_crawlers
from sagerec_training.data.reading.joining import apply_live_items, join_live_events, summarise_files
from sagerec_training.data.reading.live import LiveData
from sagerec_training.data.reading.report import Report
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table
from sagerec_training.data.reading.times import add_times, date_the_undated
from sagerec_training.data.reading.vectors import VectorTable
from sagerec_training.data.reading.weights import settle_rules


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Data = PathLike | Sequence[PathLike] | Frame
"""A file, a folder, a zip or a glob, several of those, or a data frame."""


def read(
    data: Data | None,
    items: Data | None = None,
    settings: DataSettings = DataSettings(),  # noqa: B008 (it is immutable)
    live: LiveData = LiveData(),  # noqa: B008
) -> tuple[Dataset, Report]:
    """Reads interactions and, from `items` or from beside them, a catalogue. Bad input raises `DataError`.

    With no `data`, the live events are the only interactions.
    """
    report = Report()
    with explaining("The data"), database.temporary() as db:
        log, catalogue, tags, vectors = _load(data, items, settings, Opener(db, report, settings.encoding))
        summary = summarise_files(log, catalogue)
        add_times(log, settings.date_order)
        join_live_events(log, live)
        timed = date_the_undated(log.require_rows())
        db.load("added", {"item": "varchar"}, ([item.id] for item in live.items if item.added))
        find_crawlers(log, catalogue, settings.max_user_items)
        item_ids = list_items(log, catalogue)
        facts = apply_live_items(describe_items(log, catalogue, tags), item_ids, live.items)
        if vectors:
            facts = replace(facts, vectors=vectors.matrix(log))
        rules = settle_rules(log, settings, live.position > 0)
        users, events = events_of(log, rules)
        user_ids = db.column('select "user" from users order by rowid')
        crawlers = db.column('select users.rowid from users semi join crawlers using ("user")')
    dataset = Dataset.of(user_ids, item_ids, facts, users, events, timed, rules=rules, crawlers=crawlers)
    dataset = replace(dataset, log_position=live.position, files=summary)
    if not dataset.histories.weights.any():
        raise TooLittleDataError("No interaction counts as liked. Check --min-rating and --event-weights.")
    report.users, report.items = len(user_ids), len(item_ids)
    report.events, report.interactions = len(events), len(dataset.histories.weights)
    return dataset, report


def _load(
    data: Data | None, items: Data | None, settings: DataSettings, opener: Opener
) -> tuple[Table, Table | None, Table | None, VectorTable | None]:
    given = (data, items, settings.tags_file, settings.vectors_file)
    logs, catalogues, tags, vectors = (_inputs(each, opener.database.scratch) for each in given)
    if found := [file for file in logs if isinstance(file, File)]:
        # What an option names may lie in the same folder as the interactions.
        named = {file.path.resolve() for file in (*catalogues, *tags, *vectors) if isinstance(file, File)}
        logs, items_beside, tags_beside = files.divide(
            [f for f in found if f.path.resolve() not in named] or found
        )
        catalogues, tags = catalogues or items_beside, tags or tags_beside
    log = Table(opener, ColumnRoles.of_interactions(settings), logs)
    key = log.require_rows().columns["item"] if logs else "item_id"
    return (
        log,
        Table(opener, ColumnRoles.of_items(settings, key), catalogues).require_rows() if catalogues else None,
        Table(opener, ColumnRoles.of_tags(settings, key), tags) if tags else None,
        VectorTable(opener, ColumnRoles.of_vectors(settings, key), vectors).require_rows()
        if vectors
        else None,
    )


def _inputs(data: Data | None, scratch: Path) -> Sequence[object]:
    if data is None:
        return []
    return files.find(data, scratch) if isinstance(data, str | os.PathLike | Sequence) else [data]
