"""Chooses each role's column. Options come first. Otherwise names propose, and a sample of values decides."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from sagerec_index.version.event_types import plain
from sagerec_training.data.reading import names, values
from sagerec_training.data.reading.columns import ColumnRoles, NoColumnError, is_named, looks_like_id, rank_of
from sagerec_training.data.reading.delimited import Delimited
from sagerec_training.data.reading.errors import ReadingError
from sagerec_training.data.reading.fields import Field
from sagerec_training.data.reading.source import Source

CatalogueNames = Callable[[], Collection[str]]
"""The names of the catalogue's columns. It is asked only when in doubt, since that opens the file."""

_LISTS = ("genres", "tags", "description", "vector")
_ENVELOPE = "properties|data|payload|attributes|fields|event|ecommerce|source|node"


@dataclass
class Choice:
    cells: dict[str, str] = field(default_factory=dict)
    """For each role, the SQL that reads it."""
    names: dict[str, str] = field(default_factory=dict)
    item_list: str | None = None
    """SQL for the list whose elements are the items, where a row holds several."""
    unused: list[Field] = field(default_factory=list)
    is_exact: bool = False
    """Whether sagerec wrote the file, so that its cells are what they seem."""


class Chooser:
    """For tags and vectors, and the base for the other tables."""

    sample_rows = 0

    def __init__(
        self, roles: ColumnRoles, source: Source, fields: list[Field], catalogue: CatalogueNames
    ) -> None:
        self.roles, self.source, self.fields, self.catalogue_names = roles, source, fields, catalogue
        own = roles.own_columns(source.columns)
        self.choice = Choice(is_exact=bool(own))
        self.free = [each for each in fields if not own or each.name in own]
        self.assigned: dict[str, Sequence[Field]] = {}

    def choose(self) -> Choice:
        order = sorted(self.roles.usual, key=lambda role: (role != "item", role not in self.roles.chosen))
        # The item comes first, as it tells which list makes rows. It mustn't take what an option names.
        self.free = [each for each in self.free if each.name not in self.roles.chosen.values()]
        for role in order:
            found = self._by_option(role) if role in self.roles.chosen else self.propose(role)
            if found:
                self.assign(role, found)
        self.add_extras()
        for role in self.roles.required:
            if role not in self.choice.cells:
                raise self.error(role, f"has no {role} column with a usual name")
        self._add_attributes()
        self.choice.unused = list(filter(self._is_unused, self.fields))
        return self.choice

    def propose(self, role: str) -> list[Field]:
        return self.settle(role, next(iter(self.ranked(role)), []))

    def add_extras(self) -> None:
        """Roles that have no option, and that depend on the others."""

    def ranked(self, role: str, fields: Sequence[Field] | None = None) -> list[list[Field]]:
        """The fields whose names fit, in groups that fit equally well, the best first."""
        ranks = [
            (rank, each)
            for each in (self.free if fields is None else fields)
            if self._may_be(role, each)
            and (rank := self.roles.rank(role, each.name, self._is_near(role, each))) is not None
        ]
        ranks.sort(key=lambda pair: pair[0])
        return [[each for _, each in group] for _, group in groupby(ranks, lambda pair: pair[0])]

    def named(self, pattern: str) -> list[Field]:
        near = (each for each in self.free if self._may_be("", each))
        return [each for each in near if rank_of(each.name, (pattern,), self._is_near("", each)) is not None]

    def settle(self, role: str, rivals: list[Field]) -> list[Field]:
        """One of equally named fields, or one key at several places of a nested record."""
        rivals = [each for each in rivals if each.values] or rivals
        if len({each.name.rpartition(".")[2] for each in rivals}) > 1 or len({f.name for f in rivals}) < len(
            rivals
        ):
            raise self.error(
                role, f"has more than one {role} column: {' and '.join(repr(f.name) for f in rivals)}"
            )
        return sorted(
            rivals, key=lambda each: each.name.count("."), reverse=self.roles.holds == "interactions"
        )

    def assign(self, role: str, found: Sequence[Field], sql: str | None = None) -> None:
        """Without `sql`, a row takes the first of the fields that it fills."""
        if role == "item":
            found = [replace(each, inner=()) if self._is_basket(each) else each for each in found]
            self.choice.item_list = next((each.outer for each in found if each.inner is not None), None)
        self.choice.cells[role] = sql or self._joined(role, found)
        self.choice.names[role] = " + ".join(each.name for each in found)
        self.assigned[role] = found
        if role != "item" or looks_like_id(
            found[0].name
        ):  # A product's name may be both its id and its title.
            self.free = [each for each in self.free if each not in found]

    def sql(self, each: Field) -> str:
        cell = each.sql(self.choice.item_list)
        if self.choice.is_exact and isinstance(self.source, Delimited):
            return f"unescaped({cell})"
        return cell

    def error(self, role: str, problem: str) -> ReadingError:
        advice = (
            f"Pass {self.roles.option(role)} with the one to use"
            if role not in ("tag", "vector")
            else "Rename one"
        )
        if role == "user" and "order" in self.choice.cells:
            advice += ', or with "" if every order is a guest\'s'
        elif role not in self.roles.required and role != "vector":
            advice += ', or with "" to use none'
        if len(self.source.columns) == 1 and len(self.roles.required) > 1 and len(self.fields) == 1:
            problem, advice = (
                "has only one column, as no separator was found",
                "Separate them with commas or tabs",
            )
        over_numbers = any(
            values.mostly(each.values, lambda value: re.search(r"\d", value)) for each in self.fields
        )
        listed = self.roles.listed([each.name for each in self.fields], over_numbers)
        return NoColumnError(f"{self.source.name} {problem}. Its columns are: {listed}. {advice}.")

    def _is_unused(self, each: Field) -> bool:
        """Of nested keys, only those are listed that stand beside one that is used."""
        used = [other.name + "." for found in self.assigned.values() for other in found]
        if any(name.startswith(each.name + ".") or (each.name + ".").startswith(name) for name in used):
            return False
        return each.name in self.source.columns or any(
            name.startswith(each.name.rpartition(".")[0]) for name in used
        )

    def _by_option(self, role: str) -> list[Field]:
        if not (name := self.roles.chosen[role]):
            return []
        found = next(iter(self.ranked(role, self.fields)), [])
        if not found and (inside := [each for each in self.fields if each.name.startswith(name + ".")]):
            keys = (*self.roles.usual[role], "id")
            ranks = {each: rank for each in inside if (rank := rank_of(each.name, keys)) is not None}
            found = [each for each, rank in ranks.items() if rank == min(ranks.values())]
            if not found:
                raise self.error(role, f"has objects in {name!r}, and one of their keys is needed")
        if not found and role not in names.FACTS:
            raise self.error(role, f"has no column {name!r}")
        return self.settle(role, found)

    def _add_attributes(self) -> None:
        for at, column in enumerate(self.roles.attributes):
            patterns = (plain(column), f"(unit|variant|lineitem|item|product|regular){plain(column)}")
            ranks = {
                each: -1 if each.name == column else rank
                for each in self.fields
                if (rank := rank_of(each.name, patterns)) is not None or each.name == column
            }
            if ranks:
                self.assign(
                    f"attribute{at}", [min(ranks, key=lambda each: (ranks[each], each.name.count(".")))]
                )

    def _joined(self, role: str, found: Sequence[Field]) -> str:
        cells = [self.sql(each) for each in found]
        if role in names.FACTS and not self.choice.is_exact:
            cells = [f"nullif(nullif(nullif({cell}, '[]'), '\\N'), '(not set)')" for cell in cells]
        if role in ("genres", "tags"):
            spaced = (each.name.endswith(":token_seq") for each in found)
            cells = [
                f"replace({cell}, ' ', '|')" if is_spaced else cell
                for cell, is_spaced in zip(cells, spaced, strict=True)
            ]
            if numbered := [is_named(each.name, names.NUMBERED_GENRE) for each in found].count(True):
                levels = numbered + (not is_named(found[0].name, names.NUMBERED_GENRE))
                cells[:levels] = [f"nullif(concat_ws('|', {', '.join(cells[:levels])}), '')"]
        return f"coalesce({', '.join(cells)})" if len(cells) > 1 else cells[0]

    def _may_be(self, role: str, each: Field) -> bool:
        if role in _LISTS:
            return True
        return not each.holds_objects and (
            role == "item" or each.inner is None or each.outer == self.choice.item_list
        )

    def _is_near(self, role: str, each: Field) -> bool:
        """Whether a nested key speaks for the row, as properties.rating does and user.created_at doesn't."""
        parent = each.name.rpartition(".")[0]
        return (
            role in ("user", "item", "visitor")
            or role in self.roles.chosen
            or self.choice.names.get("item", "").startswith(parent + ".")
            or is_named(parent, _ENVELOPE)
        )

    def _is_basket(self, each: Field) -> bool:
        if self.roles.holds != "interactions" or each.inner is not None or self.choice.is_exact:
            return False
        return is_named(each.name, names.BASKET) or values.mostly(
            each.values, re.compile(r"\[.*\]", re.DOTALL).fullmatch
        )
