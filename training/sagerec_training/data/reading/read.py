"""From the user's tables and the store's live data to a `Dataset`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

from sagerec_index.schema.errors import DataError, TooLittleDataError
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.reading import database, files, ids, orders, stray_rows
from sagerec_training.data.reading.attributes import suggestions
from sagerec_training.data.reading.catalogue import column_names, list_items, load_catalogue
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.errors import explaining
from sagerec_training.data.reading.facts import describe_items
from sagerec_training.data.reading.files import File, PathLike
from sagerec_training.data.reading.formats import Opener
from sagerec_training.data.reading.interactions import events_of, find_crawlers, order_ids
from sagerec_training.data.reading.joining import apply_live_items, join_live_events, summarise_files
from sagerec_training.data.reading.live import LiveData
from sagerec_training.data.reading.log_columns import LogChooser
from sagerec_training.data.reading.overview import add_overview
from sagerec_training.data.reading.report import Report
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table
from sagerec_training.data.reading.times import add_times, date_the_undated
from sagerec_training.data.reading.vectors import read_vectors
from sagerec_training.data.reading.weights import add_numbers, settle_rules
from sagerec_training.data.reading.writing import NAMES, add_written_ratings, write_tables


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Data = PathLike | Sequence[PathLike] | Frame
"""A file, a folder, a zip or a glob, several of those, or a data frame."""


class Inputs(NamedTuple):
    """Each holds `File`s or one data frame."""

    logs: Sequence[object]
    catalogues: Sequence[object]
    tags: Sequence[object]
    vectors: Sequence[object]


def read(
    data: Data | None,
    items: Data | None = None,
    settings: DataSettings = DataSettings(),  # noqa: B008 (it is immutable)
    live: LiveData = LiveData(),  # noqa: B008
    write_to: Path | None = None,
) -> tuple[Dataset, Report]:
    """Reads interactions and, from `items` or from beside them, a catalogue. Bad input raises `DataError`.

    With no `data`, the live events are the only interactions. `write_to` is a folder for what was understood.
    """
    report = Report()
    with explaining("The data"), database.temporary() as db:
        opener = Opener(db, report, settings.encoding)
        inputs = _find(data, items, settings, opener)
        if write_to:
            _protect(inputs, write_to)
        log, catalogue = _load(inputs, settings, opener)
        summary = summarise_files(log, catalogue)
        add_written_ratings(log, inputs.logs)
        add_numbers(log)
        add_times(log, settings.date_order)
        join_live_events(log, live)
        timed, undated = date_the_undated(log.require_rows())
        db.load("added", {"item": "varchar"}, ([item.id] for item in live.items if item.added))
        find_crawlers(log, catalogue, settings.max_user_items)

        item_ids, key = list_items(log, catalogue), log.columns.get("item", "item_id")
        tags = Table(opener, ColumnRoles.of_tags(settings, key), inputs.tags) if inputs.tags else None
        if tags:
            ids.repair_ids(tags, "item")
            stray_rows.leave_out_nameless(tags)
        facts = apply_live_items(describe_items(log, catalogue, tags, settings), item_ids, live.items)
        if inputs.vectors:
            facts = replace(
                facts,
                vectors=read_vectors(opener, ColumnRoles.of_vectors(settings, key), inputs.vectors, log),
            )

        rules = settle_rules(log, settings, live.position > 0)
        users, events = events_of(log, rules)
        user_ids = db.column('select "user" from users order by rowid')
        crawlers = db.column('select users.rowid from users semi join crawlers using ("user")')
        order_names = order_ids(log) if write_to else {}
    dataset = Dataset.of(user_ids, item_ids, facts, users, events, timed, rules=rules, crawlers=crawlers)
    dataset = replace(dataset, log_position=live.position, files=summary)
    if not dataset.histories.weights.any():
        raise TooLittleDataError(
            "No interaction counts as liked. Check --min-rating, --event-weights and --weight-column."
        )
    add_overview(
        report,
        dataset,
        [] if settings.attributes else suggestions(catalogue.unused if catalogue else [], log.unused),
    )
    if write_to:
        write_tables(write_to, dataset, order_names, undated)
    return dataset, report


def _find(data: Data | None, items: Data | None, settings: DataSettings, opener: Opener) -> Inputs:
    def inputs(given: Data | None) -> Sequence[object]:
        if isinstance(given, str | os.PathLike | Sequence):
            return files.find(given, opener.database.scratch, opener.report)
        return [] if given is None else [given]

    logs, catalogues, tags, vectors = map(inputs, (data, items, settings.tags_file, settings.vectors_file))
    if found := [file for file in logs if isinstance(file, File)]:
        # What an option names may lie in the same folder as the interactions.
        named = {file.path.resolve() for file in (*catalogues, *tags, *vectors) if isinstance(file, File)}
        logs, items_beside, tags_beside = files.divide(
            [f for f in found if f.path.resolve() not in named] or found
        )
        for file in (*(items_beside if catalogues else ()), *(tags_beside if tags else ())):
            opener.report.add_rule(f"Passed over {file.name}, as an option names another file in its place.")
        catalogues, tags = catalogues or items_beside, tags or tags_beside
    return Inputs(logs, catalogues or (logs if settings.items_query else ()), tags, vectors)


def _protect(inputs: Inputs, folder: Path) -> None:
    written = {(folder / name).resolve() for name in NAMES}
    for file in (given for group in inputs for given in group if isinstance(given, File)):
        if file.path.resolve() in written:
            raise DataError(
                f"Writing to {folder} would replace {file.name}, which is being read. Choose another folder."
            )


def _load(inputs: Inputs, settings: DataSettings, opener: Opener) -> tuple[Table, Table | None]:
    """The files' rows with sound ids, and the catalogue that goes with them."""
    names = cache(lambda: column_names(opener, ColumnRoles.of_items(settings, ""), inputs.catalogues))
    log = Table(opener, ColumnRoles.of_interactions(settings), inputs.logs, LogChooser, names)
    stray_rows.note_likely_headers(log)
    stray_rows.leave_out_log_footers(log)
    orders.fill_continuations(log)
    for role in ("item", "user", "order"):
        if role in log.columns:
            ids.repair_ids(log, role)
            if role != "item":
                ids.clear_placeholders(log, role)
    orders.carry_down(log)
    orders.name_guests(log)
    orders.apply_statuses(log, settings)
    catalogue = None
    if inputs.catalogues:
        roles = ColumnRoles.of_items(settings, log.columns.get("item", "item_id"))
        catalogue = load_catalogue(opener, roles, inputs.catalogues, log)
    ids.clear_placeholders(log, "item", f"select id from {catalogue.tally('item')}" if catalogue else None)
    stray_rows.leave_out_nameless(log)
    return log.require_rows() if inputs.logs else log, catalogue
