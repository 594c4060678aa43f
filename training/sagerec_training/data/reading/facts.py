"""Gathers what is known of each item from the catalogue, the tags and the log itself."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sagerec_index.schema.errors import DataError
from sagerec_index.version.arrays import Array
from sagerec_index.version.item_table import NO_YEAR, AttributeValues, ItemTable
from sagerec_index.version.titles import year_of
from sagerec_training.data.reading import attributes, lists, names
from sagerec_training.data.reading.columns import is_named
from sagerec_training.data.reading.errors import ReadingError
from sagerec_training.data.reading.lists import Labels
from sagerec_training.data.reading.report import Note
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table

MAX_TITLE_LENGTH = 200
_LIKELY_YEARS = range(1900, 2050)
_ENDS_IN_YEAR = re.compile(r"\(\d{4}\)$")
_MARKUP = re.compile(r"(?is)<(script|style)\b[^<]*</\1>|</?[a-z][a-z0-9]*(\s[^<>]*)?/?>")


def describe_items(
    log: Table, catalogue: Table | None, tags: Table | None, settings: DataSettings
) -> ItemTable:
    """Each item's facts, in the order of the table `items`."""
    facts = Facts(log, catalogue, log.database.count("items"))
    facts.check_options()
    titles, descriptions = facts.texts("title"), facts.texts("description")
    if not facts.is_exact:
        descriptions = list(map(_prose, descriptions))
    if not any(titles):
        # Tills call a product's name its description.
        titles = [text if len(text) <= MAX_TITLE_LENGTH else "" for text in descriptions]
    years = list(map(_year, facts.texts("year")))
    if not facts.is_exact:
        titles, years = list(map(_with_year, titles, years)), _fill_years(years, titles)
    dated = np.array([year or NO_YEAR for year in years], np.int16)
    genres, labels = facts.genres(settings.genre_separator), facts.tags(tags)
    return ItemTable(
        titles, genres, labels, descriptions, dated, facts.availability(), facts.attributes(settings)
    )


@dataclass(frozen=True)
class Facts:
    log: Table
    catalogue: Table | None
    size: int

    @property
    def is_exact(self) -> bool:
        return bool(self.catalogue and self.catalogue.is_exact)

    def check_options(self) -> None:
        """An option for an item's fact may name a column of either table."""
        for role, name in self.log.roles.chosen.items():
            if name and role in names.FACTS and not self._table_with(role):
                raise ReadingError(f"--{role}-column is {name!r}, but the columns are: {self._headers()}.")

    def texts(self, role: str) -> list[str]:
        """Where an item has several values, the most frequent wins."""
        values = self._values(role)
        return self._column(
            values and f"select item, arg_min(value, (-uses, value)) as value from ({values}) group by item"
        )

    def genres(self, chosen: str | None) -> list[Labels]:
        given = self._cells("genres")
        cells = {cell for _, cell, _ in given}
        separator = chosen or ("|" if self.is_exact else lists.separator_of(cells))
        if not separator and lists.are_interchangeable(cells, "/"):
            separator = "/"
        split = lists.split_cells(cells, [separator] if separator else [], keep_names=not chosen)
        if separator not in (None, "|") and not chosen and any(len(parts) > 1 for parts in split.values()):
            self.log.report.add_rule(
                f"Genres have {separator!r} between them. --genre-separator changes that."
            )
        split = split if self.is_exact else lists.with_ancestors(split)
        return lists.ranked_labels(((row, split[cell], uses) for row, cell, uses in given), self.size)

    def tags(self, tags: Table | None) -> list[Labels]:
        given = self._cells("tags")
        cells = {cell for _, cell, _ in given}
        split = lists.split_cells(
            cells, "|" if self.is_exact else "|,;" if lists.separator_of(cells) == ";" else "|,"
        )
        labels = [(row, split[cell], uses) for row, cell, uses in given]
        if tags:
            tags.leave_out("item not in (from items)", "unknown items")
            labels += tags.database.rows(f"""
                select items.rowid, [tag], count(*) from {tags.view} join items using (item)
                group by items.rowid, tag""")
        return lists.ranked_labels(labels, self.size)

    def availability(self) -> Array:
        """An item is unavailable if the catalogue says so in every row of it."""
        available = np.ones(self.size, bool)
        if self.catalogue and "available" in self.catalogue.columns:
            rows = self.log.database.column(f"""
                select items.rowid from {self.catalogue.view} join items using (item)
                group by all having bool_and(coalesce(available, '') = 'false')""")
            available[rows], name = False, self.catalogue.columns["available"]
            if not available.any() and "available" not in self.catalogue.roles.chosen:
                raise DataError(
                    f"The column {name!r} makes every item unavailable. "
                    'Pass --available-column "" to use none.'
                )
            what = f'items that are unavailable by {name!r} (--available-column "" uses none)'
            self.log.report.add_note(Note(kind="noted", count=len(rows), what=what))
        return available

    def attributes(self, settings: DataSettings) -> dict[str, AttributeValues]:
        found = {}
        for at, wanted in enumerate(settings.wanted_attributes):
            role = f"attribute{at}"
            if not (table := self._table_with(role)):
                raise ReadingError(
                    f"--attributes names {wanted.column!r}, but the columns are: {self._headers()}."
                )
            value, is_filled = f"arg_min({role}, n)", f"{role} is not null"
            if table is self.log:
                value, is_filled = f"arg_max({role}, (moment, {role}))", f"not is_blank({role})"
            cells = self._column(
                f"select item, {value} as value from {table.view} where {is_filled} group by all"
            )
            found[wanted.name] = attributes.typed(wanted, cells, self.log.report)
        return found

    def _table_with(self, role: str) -> Table | None:
        return next((table for table in (self.catalogue, self.log) if table and role in table.columns), None)

    def _headers(self) -> str:
        return ", ".join(
            table.roles.listed(table.headers)
            for table in (self.catalogue, self.log)
            if table and table.headers
        )

    def _column(self, values: str | None) -> list[str]:
        texts = np.full(self.size, "", object)
        if values:
            found = self.log.database.arrays(
                f"select items.rowid as row, value from items join ({values}) using (item)"
            )
            texts[found["row"]] = found["value"]
        column: list[str] = texts.tolist()
        return column

    def _cells(self, role: str) -> list[tuple[int, str, int]]:
        """An item's row, one of its cells in this role, and how many rows have that."""
        values = self._values(role)
        return (
            self.log.database.rows(f"select items.rowid, value, uses from items join ({values}) using (item)")
            if values
            else []
        )

    def _values(self, role: str) -> str | None:
        """SQL for each item's values and their uses. The log only fills what the catalogue leaves empty."""
        listed = _count_values(self.catalogue, role) if self.catalogue else None
        # --title-column name means the catalogue's, though the log may have a customer's.
        if listed and role in self.log.roles.chosen:
            return f"from {listed}"
        inline = _count_values(self.log, role)
        if not inline or not self._describes_items(role, inline):
            return listed and f"from {listed}"
        return f"from {inline}" + (
            f" anti join {listed} using (item) union all from {listed}" if listed else ""
        )

    def _describes_items(self, role: str, values: str) -> bool:
        """In a log, "title" may be a review's and "tags" an order's. An item's own seldom changes."""
        log, name = self.log, self.log.columns[role]
        if role in log.roles.chosen or is_named(name, names.OWN_NAME):
            return True
        # An order's tags are on few of an item's rows, so there the blank ones count as disagreeing.
        of_orders = role == "tags" and "order" in log.columns
        rows = (
            f"(select count(*) from {log.view} as rows where rows.item = counts.item and n < {log.size})"
            if of_orders
            else "total"
        )
        agreeing, others = log.database.row(f"""
            select sum(top - 1), sum({rows} - 1)
            from (select item, max(uses) as top, sum(uses) as total from {values} group by item) as counts""")
        if agreeing is None or (agreeing >= 0.7 * others and (others or not of_orders)):
            return True
        owner = "the order" if "order" in log.columns else "the interaction"
        log.report.add_rule(
            f"The column {name!r} varies between one item's rows, so it belongs to {owner} and isn't used. "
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


def _prose(text: str) -> str:
    """A description as plain text, where it came as a list of paragraphs or as HTML."""
    if text.startswith(('["', "['")):
        text = " ".join(lists.bracketed_list(text) or [text]).strip()
    if "<" in text and (bare := _MARKUP.sub(" ", text)) != text:
        text = " ".join(html.unescape(bare).split())
    return text


def _year(text: str) -> int | None:
    found = text and re.search(r"(?<![\d.,])[12]\d{3}(?!\d)|(?<=\d\.)[12]\d{3}$", text)
    return int(found[0]) if found else None


def _with_year(title: str, year: int | None) -> str:
    return f"{title} ({year})" if year and title and not _ENDS_IN_YEAR.search(title) else title


def _fill_years(years: Sequence[int | None], titles: Sequence[str]) -> list[int | None]:
    """Where few titles end in a number, as "Drill (1200)" does, only a recent one is a year."""
    endings = [year_of(title) if ")" in title else None for title in titles]
    is_usual = 2 * sum(map(bool, endings)) > sum(map(bool, titles)) and not any(years)
    return [
        year or (ending if is_usual or ending in _LIKELY_YEARS else None)
        for year, ending in zip(years, endings, strict=True)
    ]
