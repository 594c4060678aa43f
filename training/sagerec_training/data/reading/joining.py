"""Joins the files' rows with the store's live data: logged events, merged ids, erasures and edited items."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from sagerec_index.version.item_table import NO_YEAR, ItemTable
from sagerec_index.version.titles import year_of
from sagerec_training.data.dataset import FilesSummary
from sagerec_training.data.reading.live import LiveData, LiveItem
from sagerec_training.data.reading.report import Input, Note
from sagerec_training.data.reading.table import Table

_LOGGED = {"position": "bigint", "user": "varchar", "item": "varchar", "moment": "bigint"}
_LOGGED |= {"event": "varchar", "stars": "double", "units": "double", "order": "varchar"}
_OPTIONAL = {"event": "event", "rating": "stars", "quantity": "units", "order": "order"}
_ITEM_COLUMNS = {"title": "titles", "genres": "genres", "tags": "tags", "description": "descriptions"}


def summarise_files(log: Table, catalogue: Table | None) -> FilesSummary:
    database, taken = log.database, log.tally("item")
    events, active = database.row(f"select coalesce(sum(rows), 0), count(*) from {taken}")
    items = (
        database.count(f"(select id from {taken} union select id from {catalogue.tally('item')})")
        if catalogue
        else active
    )
    counts = {
        "events": events,
        "users": database.count(log.tally("user")),
        "items": items,
        "items with events": active,
    }
    digests = []
    for table in (table for table in (log, catalogue) if table and table.size):
        cells = ", ".join(f'"{role}"' for role in sorted(table.columns))
        digests.append(f"{database.row(f'select sum(hash({cells})) from {table.name}')[0] % 2**64:016x}")
    return FilesSummary("".join(digests), counts)


def join_live_events(log: Table, live: LiveData) -> None:
    """Live events are numbered after the files' rows. The log must have its times and numbers by now."""
    database = log.database
    if database.load("merges", {"merged": "varchar", "target": "varchar"}, live.merges.items()):
        # An id may have been erased under its own name, before or after it was merged.
        _leave_out_erased(log, live.erased_at)
        log.replace_rows(f"""(
            select rows.* replace (coalesce(target, "user") as "user")
            from {log.view} as rows left join merges on "user" = merged)""")
    if count := database.load("logged", _LOGGED, chain.from_iterable(live.events)):
        filled = {
            role: name
            for role, name in _OPTIONAL.items()
            if database.row(f"select count(logged.{name}) from logged")[0]
        }
        log.add_roles({role: role for role in filled})
        cells = ", ".join(f"logged.{name}" for name in ("user", "item", "moment", *filled.values()))
        log.replace_rows(
            f"(from {log.view} union all by name select {log.size} + rowid as n, {cells} from logged)"
        )
        log.report.add_input(Input(holds="live events", names=["the store"], rows=count))
    _leave_out_erased(log, live.erased_at)


def _leave_out_erased(log: Table, erased_at: Callable[[Sequence[str]], Mapping[str, int]] | None) -> None:
    if not erased_at or not (erased := erased_at(log.database.column(f"select id from {log.tally('user')}"))):
        return
    name = log.database.new_name("erased")
    log.database.load(name, {"person": "varchar", "until": "bigint"}, erased.items())
    rows = f'{log.view} as rows left join {name} on "user" = person'
    before = "until is not null and (moment is null or moment <= until)"
    what = "rows of erased people from before their erasure"
    log.report.add_note(Note(kind="left out", count=log.database.count(f"{rows} where {before}"), what=what))
    log.replace_rows(f"(select rows.* from {rows} where not ({before}))")


def apply_live_items(table: ItemTable, item_ids: Sequence[str], items: Sequence[LiveItem]) -> ItemTable:
    """`table` has a row for each of `item_ids`. An edit of any other item is passed over."""
    if not items:
        return table
    rows = {id: row for row, id in enumerate(item_ids)}
    columns: dict[str, list[Any]] = {
        field: list(getattr(table, column)) for field, column in _ITEM_COLUMNS.items()
    }
    columns["year"] = [None if year == NO_YEAR else year for year in table.years.tolist()]
    for item in items:
        if (row := rows.get(item.id)) is None:
            continue
        for field, value in item.fields.items():
            if value and not columns[field][row]:
                columns[field][row] = value
        columns["year"][row] = columns["year"][row] or year_of(columns["title"][row])
    years = np.array([year or NO_YEAR for year in columns["year"]], np.int16)
    edited: dict[str, Any] = {column: columns[field] for field, column in _ITEM_COLUMNS.items()}
    return replace(table, years=years, **edited)
