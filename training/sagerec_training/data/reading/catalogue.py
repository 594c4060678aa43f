"""Gathers what is known of each item from the catalogue, the tags and the log itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sagerec_index.schema.errors import DataError
from sagerec_index.schema.requests import MAX_ID_LENGTH
from sagerec_index.version.arrays import Array, offsets_of
from sagerec_index.version.item_table import NO_YEAR, ItemTable
from sagerec_index.version.titles import year_of
from sagerec_training.data.reading.columns import FACTS, speaks_of_item
from sagerec_training.data.reading.database import Workspace
from sagerec_training.data.reading.report import EXAMPLES, Note, printable, shortened
from sagerec_training.data.reading.table import Table

MAX_TITLE_LENGTH = 200
NO_LABELS = "('(no genres listed)', 'n/a', '#n/a', 'null', 'nan', '\\n', '-')"
SEPARATORS = {"genres": "[|]", "tags": "[|,]"}
ENDS_IN_YEAR = re.compile(r"\(\d{4}\)$")


def list_items(log: Table, catalogue: Table | None) -> list[str]:
    """Makes the table `items` of every id in the catalogue, the log or `added`, and returns its ids."""
    database = log.database
    database.run(f"create table taken as select item, min(n) as n from {log.view} group by all")
    if catalogue is None:
        database.run("create table items as select item from taken")
    else:
        database.run(f"create table items as select distinct item from {catalogue.view}")
        if log.size:
            require_shared_ids(catalogue, log, "taken")
        firsts = f"select min(n) from {catalogue.view} group by item"
        catalogue.note("merged", f"n not in ({firsts})", "rows of the catalogue that repeat an id")
        missing = "taken anti join items using (item)"
        count, rows = database.row(f"select count(*), min(n, {EXAMPLES}) from {missing}")
        what = "items that were added because the catalogue lacks them"
        log.report.add_note(Note(kind="noted", count=count, what=what, examples=log.examples(rows or [])))
        database.run(f"insert into items select item from {missing}")
    database.run("insert into items from added anti join items using (item)")
    return database.column("select item from items order by rowid")


def require_shared_ids(table: Table, log: Table, known: str) -> None:
    if not table.database.count(f"{table.view} semi join {known} using (item)"):
        raise DataError(
            f"The {table.layout.holds} and the interactions share no item id. Compare "
            f"{table.cite('true', 'item')} with {log.cite('true', 'item')}. "
            "If a wrong column was used, pass --catalogue-id-column or --item-column."
        )


def describe_items(log: Table, catalogue: Table | None, tags: Table | None) -> ItemTable:
    """Each item's facts, in the order of the table `items`."""
    facts = Facts(log, catalogue, log.database.count("items"))
    facts.check_options()
    titles, descriptions = facts.texts("title"), facts.texts("description")
    if not any(titles):
        # Tills call a product's name its description.
        titles = [text if len(text) <= MAX_TITLE_LENGTH else "" for text in descriptions]
    years = list(map(_year, facts.texts("year")))
    if any(years):
        titles = list(map(_with_year, titles, years))
    else:
        years = list(map(year_of, titles))
    tagged = None
    if tags:
        tags.leave_out("item not in (from items)", "tags of unknown items")
        tagged = f"select item, [tag] as labels, count(*) as uses from {tags.view} group by item, tag"
    dated = np.array([year or NO_YEAR for year in years], np.int16)
    genres, labels = facts.labels("genres"), facts.labels("tags", tagged)
    return ItemTable(titles, genres, labels, descriptions, dated, np.ones(len(titles), bool))


@dataclass(frozen=True)
class Facts:
    log: Table
    catalogue: Table | None
    size: int

    def check_options(self) -> None:
        """An option for an item's fact may name a column of either table."""
        tables = [table for table in (self.catalogue, self.log) if table]
        for role, name in self.log.layout.chosen.items():
            if name and role in FACTS and not any(role in table.columns for table in tables):
                headers = shortened(", ".join(header for table in tables for header in table.headers), 1000)
                raise DataError(printable(f"--{role}-column is {name!r}, but the columns are: {headers}."))

    def texts(self, role: str) -> list[str]:
        """Where an item has several values, the most frequent wins."""
        texts = [""] * self.size
        if values := self._values(role):
            for row, text in self.log.database.rows(f"""
                select distinct on (rowid) rowid, value from items join ({values}) using (item)
                order by rowid, uses desc, value"""):
                texts[row] = text
        return texts

    def labels(self, role: str, more: str | None = None) -> list[Sequence[str]]:
        """All that an item was given, the most used first, and otherwise in the order of their cell."""
        parts = [more] if more else []
        if values := self._values(role):
            split = (
                f"coalesce(try_cast(value as varchar[]), regexp_split_to_array(value, '{SEPARATORS[role]}'))"
            )
            parts.append(f"select item, {split} as labels, uses from ({values})")
        if not parts:
            return [()] * self.size
        spellings, rows, codes = _rank_labels(self.log.database, " union all ".join(parts))
        labels = np.array(spellings, object)[codes].tolist()
        offsets = offsets_of(np.bincount(rows, minlength=self.size)).tolist()
        return [labels[start:end] for start, end in pairwise(offsets)]

    def _values(self, role: str) -> str | None:
        """SQL for each item's values and their uses. The log only fills what the catalogue leaves empty."""
        listed = _count_values(self.catalogue, role) if self.catalogue else None
        # --title-column name means the catalogue's, though the log may have a customer's.
        if listed and role in self.log.layout.chosen:
            return f"from {listed}"
        inline = _count_values(self.log, role)
        if not inline or not self._describes_items(role, inline):
            return listed and f"from {listed}"
        return f"from {inline}" + (
            f" anti join {listed} using (item) union all from {listed}" if listed else ""
        )

    def _describes_items(self, role: str, values: str) -> bool:
        """In a log, "title" may be a review's and "year" an order's. An item's own seldom changes."""
        if role in self.log.layout.chosen or speaks_of_item(self.log.columns[role]):
            return True
        agreeing, others = self.log.database.row(f"""
            select sum(top - 1), sum(total - 1)
            from (select max(uses) as top, sum(uses) as total from {values} group by item)""")
        if not others or agreeing >= 0.7 * others:
            return True
        self.log.report.rules.append(
            f"The column {self.log.columns[role]!r} varies between one item's rows, so it isn't used. "
            f"To use it, pass --{role}-column."
        )
        return False


def _count_values(table: Table, role: str) -> str | None:
    """Makes a table of each item's values in this role and their uses, and returns its name."""
    if role not in table.columns:
        return None
    table.database.run(f"""
        create table {table.name}_{role} as select item, "{role}" as value, count(*) as uses
        from {table.view} where value is not null group by all""")
    return f"{table.name}_{role}"


def _rank_labels(database: Workspace, lists: str) -> tuple[list[str], Array, Array]:
    """Returns the labels and, in order, pairs of an item's row and a label's number.

    Labels that differ only in case are one, spelled as it is for the most items. A label is cut to
    the length that a query may name.
    """
    database.run(f"""
        create or replace table given as
        select items.rowid as row, place, uses,
            left(nfc_normalize(replace(cell(text), chr(160), ' ')), {MAX_ID_LENGTH}) as label,
            lower(label) as key
        from (
            select item, unnest(labels) as text, generate_subscripts(labels, 1) as place, uses
            from ({lists}))
        join items using (item) where key not in {NO_LABELS};

        create or replace table spellings as
        select distinct on (key) key, label from given
        group by key, label order by key, count(distinct row) desc, label""")
    ranked = database.arrays("""
        select row, spellings.rowid as code from given join spellings using (key)
        group by row, code order by row, sum(uses) desc, min(place), code""")
    return database.column("select label from spellings order by rowid"), ranked["row"], ranked["code"]


def _year(text: str) -> int | None:
    found = re.match(r"[12]\d{3}(?!\d)", text)
    return int(found[0]) if found else None


def _with_year(title: str, year: int | None) -> str:
    return f"{title} ({year})" if year and title and not ENDS_IN_YEAR.search(title) else title
