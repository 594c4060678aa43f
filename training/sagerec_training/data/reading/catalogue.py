"""Loads the catalogue on the column that matches the interactions, and lists every item."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading import ids, stray_rows
from sagerec_training.data.reading.catalogue_columns import CatalogueChooser
from sagerec_training.data.reading.columns import ColumnRoles, NoColumnError, is_named, looks_like_id
from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.errors import ReadingError, explaining
from sagerec_training.data.reading.fields import Field, fields_of
from sagerec_training.data.reading.formats import Opener
from sagerec_training.data.reading.report import EXAMPLES, Note, Report
from sagerec_training.data.reading.table import Table, spread

MAX_KEYS_TRIED = 30
_KEYS = ("item", "family", "alias")


def column_names(opener: Opener, roles: ColumnRoles, inputs: Sequence[object]) -> Sequence[str]:
    first = next(replace(opener, report=Report()).sources(inputs, roles), None)
    return first.columns if first else ()


def load_catalogue(opener: Opener, roles: ColumnRoles, inputs: Sequence[object], log: Table) -> Table:
    """If the column with the likeliest name lacks many of the log's items, every other one is tried."""
    taken = f"select id from {log.tally('item')} where id is not null"
    wanted, load = log.database.count(f"({taken})"), partial(_load, opener, inputs, taken)
    try:
        catalogue = load(roles)
        matched = log.database.count(f"{catalogue.tally('item')} where id in ({taken})")
    except NoColumnError:
        if "item" in roles.chosen:
            raise
        name, matches = _best_key(opener, roles, inputs, taken)
        if 2 * matches < max(wanted, 1):
            raise
        return _adopt(load(replace(roles, chosen={**roles.chosen, "item": name})), opener.report)
    if matched < 0.8 * wanted and not catalogue.is_exact:
        name, matches = _best_key(opener, roles, inputs, taken)
        if matches > max(1.5 * matched, 0.5 * wanted):
            old = catalogue.columns["item"]
            found = f"The catalogue's column {name!r} holds {matches:,} of the {wanted:,} items taken"
            found += f", and {old!r} {matched:,}"
            if "item" in roles.chosen and not matched:
                raise DataError(f"{found}. Pass --catalogue-id-column with the former.")
            if "item" not in roles.chosen:
                catalogue = load(replace(roles, chosen={**roles.chosen, "item": name}))
            catalogue.report.add_rule(
                f"{found}. The id is {catalogue.columns['item']!r}; --catalogue-id-column picks another."
            )
        elif log.size:
            listed = log.database.count(catalogue.tally("item"))
            require_shared_ids(
                catalogue, log, matched, 1 if "item" in roles.chosen else min(wanted, listed) // 20
            )
    return _adopt(catalogue, opener.report)


def _load(opener: Opener, inputs: Sequence[object], taken: str, roles: ColumnRoles) -> Table:
    """It has a report of its own, until it is known to be the one that is used."""
    catalogue = Table(replace(opener, report=Report()), roles, inputs, CatalogueChooser)
    stray_rows.leave_out_catalogue_footers(catalogue, taken)
    for role in _KEYS:
        if role in catalogue.columns:
            ids.repair_ids(catalogue, role)
    if "family" in catalogue.columns:
        _inherit(catalogue)
    stray_rows.leave_out_nameless(catalogue)
    return catalogue.require_rows()


def _adopt(catalogue: Table, report: Report) -> Table:
    if catalogue.columns.keys() <= set(_KEYS) and any(each.values for each in catalogue.unused):
        raise ReadingError(
            "The catalogue gives nothing about its items, as none of its columns has a usual name. "
            f"They are: {catalogue.roles.listed(catalogue.headers)}. "
            "Pass --title-column, --genres-column or --attributes."
        )
    report.absorb(catalogue.report)
    catalogue.report = report
    return catalogue


def _best_key(opener: Opener, roles: ColumnRoles, inputs: Sequence[object], taken: str) -> tuple[str, int]:
    """The column that holds the most of the log's items, and how many."""
    database, names = opener.database, []
    database.run("create or replace table keys (name varchar, id varchar)")
    for source in replace(opener, report=Report()).sources(inputs, roles):
        with explaining(source.name):
            fields = sorted(
                filter(_may_be_key, fields_of(source, database, 200)), key=lambda f: not looks_like_id(f.name)
            )
            if not (fields := fields[:MAX_KEYS_TRIED]):
                continue
            item_list = next((each.outer for each in fields if each.inner is not None), None)
            labels, cells = (
                ", ".join(literal(f.name) for f in fields),
                ", ".join(f.sql(item_list) for f in fields),
            )
            select = f"insert into keys select unnest([{labels}]), unnest([{cells}]) from "
            source.copy(database, lambda scan: select + spread(scan, item_list), Report())  # noqa: B023
            names += [each.name for each in fields]
    is_taken = rf"regexp_replace(id, '\.0$', '') in ({taken})"
    matches = dict(database.rows(f"select name, count(distinct id) from keys where {is_taken} group by all"))
    database.run("drop table keys")
    best = max(names, key=lambda name: matches.get(name, 0), default="")
    return best, matches.get(best, 0)


def _may_be_key(each: Field) -> bool:
    """A key seldom repeats. A row's number matches any ids that count from 1, and only by chance."""
    is_position = is_named(each.name, r"index|rank|position|row(num|number)?|unnamed\d*")
    is_varied = 2 * len(set(each.values)) > len(each.values)
    return (
        is_varied
        and not (is_position or each.holds_objects or each.is_partition)
        and len(each.values[0]) < 200
    )


def _inherit(catalogue: Table) -> None:
    """A variant takes what it lacks from its parent's row, or from the first titled row of its product."""
    columns = catalogue.columns
    roles = [role for role, name in columns.items() if role not in _KEYS and not is_named(name, "variant.*")]
    if not roles:
        return
    untitled = "title is null" if "title" in columns else "item is null"
    keys = ["family"]  # A handle is no id, but it may be spelled like one.
    if is_named(columns["family"], "parent.*"):
        keys = [
            f"{prefix}{key}" for key in ("item", "alias") if key in columns for prefix in ("", "'id:' || ")
        ]
    cells = ", ".join(f'"{role}" as "donated {role}"' for role in roles)
    catalogue.database.run(f"""
        create or replace table donors as select distinct on (key) key, {cells}
        from (select *, unnest([{", ".join(keys)}]) as key from {catalogue.view})
        where key in (select family from {catalogue.view}) order by key, {untitled}, n""")
    for role in roles:
        catalogue.update(role, f'"donated {role}"', f'family = key and "{role}" is null', "donors")


def list_items(log: Table, catalogue: Table | None) -> list[str]:
    """Makes the table `items` of every id in the catalogue, the log or `added`, and returns its ids."""
    database, taken = log.database, log.tally("item")
    database.run(
        f"create table items as select id as item from {catalogue.tally('item') if catalogue else taken}"
    )
    if catalogue:
        if database.count(f"{catalogue.tally('item')} where rows > 1"):
            firsts = f"select first from {catalogue.tally('item')}"
            catalogue.note("merged", f"n not in ({firsts})", "rows of the catalogue that repeat an id")
        missing = f"{taken} anti join items on id = item"
        count, rows = database.row(f"select count(*), min(first, {EXAMPLES}) from {missing}")
        what = "items that were added because the catalogue lacks them"
        log.report.add_note(Note(kind="noted", count=count, what=what, examples=log.examples(rows or [])))
        database.run(f"insert into items select id from {missing}")
    database.run("insert into items from added anti join items using (item)")
    return database.column("select item from items order by rowid")


def require_shared_ids(table: Table, log: Table, shared: int, least: int = 1) -> None:
    if shared < max(least, 1):
        few = f"only {shared:,} item ids" if shared else "no item id"
        raise ReadingError(
            f"The {table.roles.holds} and the interactions share {few}. "
            f"Compare {table.cite('true', 'item')} with {log.cite('true', 'item') or 'the live events'}. "
            "If a wrong column was used, pass --catalogue-id-column or --item-column."
        )
