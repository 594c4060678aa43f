"""From the user's tables to a `Dataset`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from sagerec_index.schema.errors import DataError
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.reading import database, files
from sagerec_training.data.reading.catalogue import describe_items, list_items
from sagerec_training.data.reading.columns import Layout
from sagerec_training.data.reading.files import File, PathLike
from sagerec_training.data.reading.formats import Opener, explaining
from sagerec_training.data.reading.interactions import events_of, find_crawlers
from sagerec_training.data.reading.report import Report
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table
from sagerec_training.data.reading.times import add_times
from sagerec_training.data.reading.vectors import VectorTable
from sagerec_training.data.reading.weights import settle_rules


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Data = PathLike | Sequence[PathLike] | Frame
"""A file, a folder, a zip or a glob, several of those, or a data frame."""


def read(
    data: Data,
    items: Data | None = None,
    settings: DataSettings = DataSettings(),  # noqa: B008 (it is immutable)
) -> tuple[Dataset, Report]:
    """Reads interactions and, from `items` or from beside them, a catalogue. Bad input raises `DataError`."""
    report = Report()
    with explaining("The data"), database.temporary() as db:
        log, catalogue, tags, vectors = _load(data, items, settings, Opener(db, report, settings.encoding))
        find_crawlers(log, catalogue, settings.max_user_items)
        item_ids = list_items(log, catalogue)
        facts = describe_items(log, catalogue, tags)
        if vectors:
            facts = replace(facts, vectors=vectors.matrix(log))
        rules = settle_rules(log, settings)
        timed = add_times(log, settings.date_order)
        users, events = events_of(log, rules)
        user_ids = db.column('select "user" from users order by rowid')
        crawlers = db.column('select users.rowid from users semi join crawlers using ("user")')
    dataset = Dataset.of(user_ids, item_ids, facts, users, events, timed, rules=rules, crawlers=crawlers)
    if not dataset.histories.weights.any():
        raise DataError("No interaction counts as liked. Check --min-rating and --event-weights.")
    report.users, report.items = len(user_ids), len(item_ids)
    report.events, report.interactions = len(events), len(dataset.histories.weights)
    return dataset, report


def _load(
    data: Data, items: Data | None, settings: DataSettings, opener: Opener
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
    log = Table(opener, Layout.of_interactions(settings), logs).require_rows()
    key = log.columns["item"]
    return (
        log,
        Table(opener, Layout.of_items(settings, key), catalogues).require_rows() if catalogues else None,
        Table(opener, Layout.of_tags(settings, key), tags) if tags else None,
        VectorTable(opener, Layout.of_vectors(settings, key), vectors).require_rows() if vectors else None,
    )


def _inputs(data: Data | None, scratch: Path) -> Sequence[object]:
    if data is None:
        return []
    return files.find(data, scratch) if isinstance(data, str | os.PathLike | Sequence) else [data]
