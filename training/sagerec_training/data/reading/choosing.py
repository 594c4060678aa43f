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
        self._used: list[Field] = []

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
        used = {each.name for each in self._used}
        self.choice.unused = [
            each
            for each in self.fields
            if not any(name == each.name or each.name.startswith(name + ".") for name in used)
            and not any(name.startswith(each.name + ".") for name in used)
            and each.name.count(".")
            <= self.choice.names["item"].count(".") + (not each.path and each.inner is None) * 9
        ]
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
        self._used += found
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
        """Whether a nested key speaks for the row. customer.created_at doesn't, but properties.rating does."""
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


class CatalogueChooser(Chooser):
    sample_rows = 1000

    def propose(self, role: str) -> list[Field]:
        groups = self.ranked(role)
        if role == "genres":
            groups = [
                kept
                for group in groups
                if (kept := [f for f in group if not values.are_product_kinds(f.values)])
            ]
        if not groups or role == "item":
            return super().propose(role) if groups else []
        if any(is_named(each.name, names.NUMBERED_GENRE) for each in groups[0]):
            best = sorted(groups[0], key=lambda each: plain(each.name))
        else:
            best = self.settle(role, groups[0]) if self._is_first_rank(role, groups[0]) else groups[0][:1]
        # A blank cell is filled from the next best column.
        return best + [group[0] for group in groups[1:] if role != "year"]

    def add_extras(self) -> None:
        self._add_availability()
        for pattern in names.FAMILY:
            if found := [each for each in self.named(pattern) if each.values]:
                self.assign("family", found[:1])
                if own := self.named("id"):
                    self.assign("number", own[:1])
                break

    def _is_first_rank(self, role: str, group: list[Field]) -> bool:
        return (self.roles.rank(role, group[0].name) or 0) < 2

    def _add_availability(self) -> None:
        name = self.roles.chosen.get("available")
        if name:
            found = [each for each in self.fields if plain(each.name) == plain(name)][:1]
            if not found:
                raise self.error("available", f"has no column {name!r}")
        else:
            found = (
                [] if name == "" else [each for each in self.named(".+") if self._tells_availability(each)]
            )
        if found:
            flags = [
                f"{'not ' * is_named(each.name, names.HIDDEN)}is_shown({self.sql(each)})" for each in found
            ]
            self.assign("available", found, f"list_bool_and([{', '.join(flags)}])::varchar")

    def _tells_availability(self, each: Field) -> bool:
        if is_named(each.name, names.PRODUCT_STATUS):
            return values.are_availabilities(each.values)
        if not is_named(each.name, f"{names.SHOWN}|{names.HIDDEN}"):
            return False
        # A book's "published" holds a year, while "in stock" may hold a count.
        is_count = is_named(each.name, ".*(stock|available)") and values.are_numbers(each.values)
        return (
            not each.values
            or is_count
            or values.are_flags(each.values)
            or values.are_availabilities(each.values)
        )


class LogChooser(CatalogueChooser):
    def propose(self, role: str) -> list[Field]:
        if self.choice.is_exact:
            return Chooser.propose(self, role)
        if role in names.INLINE_FACTS:
            self.free = [each for each in self.free if not self._is_part_of_date(each)]
            return super().propose(role)
        if role in ("visitor", "order", "weight"):
            test = getattr(self, f"_may_be_{role}")
            return [each for group in self.ranked(role) for each in group if test(each)][:1] or self._unnamed(
                role
            )
        finder: Callable[[], list[Field]] = getattr(self, f"_find_{role}")
        return finder()

    def add_extras(self) -> None:
        cells, chosen = self.choice.cells, self.choice.names
        if "time" in cells and plain(chosen["time"]).endswith("date"):
            if clock := self.named(plain(chosen["time"]).removesuffix("date") + "time"):
                self.assign("clock", clock[:1])
        if "event" not in self.roles.chosen:
            if "event" in cells and (status := self.named(names.STATUS)):
                self.assign("status", status[:1])
            self._add_undone()
        if (
            "order" not in cells
            and "time" not in cells
            and self.choice.item_list
            and "order" not in self.roles.chosen
        ):
            cells["order"], chosen["order"] = "getvariable('source') || '-' || source_row", "each row"
        if (
            "user" not in cells
            and "order" in cells
            and (self.roles.chosen.get("user") == "" or self._has_no_customer())
        ):
            cells["user"], chosen["user"] = "null", "a guest for each order"

    def _find_user(self) -> list[Field]:
        return Chooser.propose(self, "user")

    def _find_item(self) -> list[Field]:
        groups = self.ranked("item")
        best = groups[0] if groups else []
        if len(best) > 1 and len(best[0].values) >= 20:  # The number of an order's line never repeats.
            best = [each for each in best if len(set(each.values)) < len(each.values)] or best
        ids = [each for group in groups for each in group if looks_like_id(each.name)]
        if len(ids) != 1:
            ids = ids or [each for each in self.free if looks_like_id(each.name) and plain(each.name) != "id"]
            listed = {plain(name) for name in self.catalogue_names()} if ids else set()
            shared = [each for each in ids if plain(each.name) in listed]
            if any(each in shared for each in best):
                best = [each for each in best if each in shared]
            elif shared and not any(
                re.fullmatch("|".join(("id", *names.ITEM_ID)), name)
                for name in listed - {plain(shared[0].name)}
            ):
                best = shared[:1]
        return self.settle("item", best)

    def _find_time(self) -> list[Field]:
        groups = self.ranked("time")
        dated = [
            kept for group in groups if (kept := [each for each in group if values.are_times(each.values)])
        ]
        if dated:
            return self.settle(
                "time", next((group for group in dated if values.have_clock(group[0].values)), dated[0])
            )
        if groups and self.roles.rank("time", groups[0][0].name) == 0 and groups[0][0].values:
            return self.settle("time", groups[0])
        if unnamed := [each for each in self.named(".+") if self._holds_event_times(each)]:
            return [
                max(
                    unnamed,
                    key=lambda each: (
                        not each.is_partition,
                        len(each.values),
                        is_named(each.name, ".*(order|creat|add).*"),
                    ),
                )
            ]
        if (parts := [self.named(name)[:1] for name in ("year", "month", "day(ofmonth)?", "hour")])[
            0
        ] and parts[1]:
            year, month, day, hour = (self.sql(part[0]) if part else None for part in parts)
            stamp = f"{year} || '-' || {month} || '-' || {day or 1}" + (
                f" || ' ' || {hour} || ':00'" if hour else ""
            )
            self.assign("time", [each for part in parts for each in part], stamp)
            return []
        counters = [kept for group in groups if (kept := [f for f in group if not self._is_no_time(f)])]
        return self.settle("time", counters[0]) if counters else []

    def _holds_event_times(self, each: Field) -> bool:
        if is_named(each.name, names.NOT_EVENT_TIME) or looks_like_id(each.name):
            return False
        return (values.are_times if is_named(each.name, names.LOOSE["time"]) else values.are_dates)(
            each.values
        )

    def _is_no_time(self, each: Field) -> bool:
        return is_named(each.name, names.AMOUNT) or (plain(each.name) == "day" and bool(self.named("month")))

    def _is_part_of_date(self, each: Field) -> bool:
        return plain(each.name) == "year" and (
            each.is_partition or any(plain(f.name) == "month" for f in self.fields)
        )

    def _find_rating(self) -> list[Field]:
        loose = self.named(names.LOOSE["rating"])
        numeric = [
            each for each in loose if values.are_numbers(each.values) and not values.are_flags(each.values)
        ]
        return Chooser.propose(self, "rating") or numeric[:1]

    def _find_event(self) -> list[Field]:
        groups = self.ranked("event")
        declared = set(map(plain, self.roles.declared_events))
        if declared:
            candidates = [*(each for group in groups for each in group), *self.named(".+")]
            if found := [each for each in candidates if declared & set(map(plain, set(each.values)))]:
                return found[:1]
        # A column that always says "track" or "interaction" tells nothing.
        for group in groups:
            if telling := [
                f for f in group if len(set(f.values)) > 1 or values.share_of_known_events(f.values)
            ]:
                return (
                    telling[:1] if is_named(telling[0].name, names.STATUS) else self.settle("event", telling)
                )
        loose = [
            each
            for each in self.named(names.LOOSE["event"])
            if values.share_of_known_events(each.values) >= 0.5
        ]
        return (loose or (groups[0] if groups else []))[:1]

    def _find_quantity(self) -> list[Field]:
        return Chooser.propose(self, "quantity")

    def _may_be_visitor(self, each: Field) -> bool:
        return "user" in self.choice.cells

    def _may_be_order(self, each: Field) -> bool:
        return not each.is_partition

    def _may_be_weight(self, each: Field) -> bool:
        rank = self.roles.rank("weight", each.name)
        if rank == 0:  # On a shop's order lines, it is the parcel's.
            is_parcel = plain(each.name) == "weight" and any(
                is_named(f.name, names.SHOP_COLUMN) for f in self.fields
            )
            return not is_parcel and values.are_numbers(each.values)
        if rank == 1:
            return values.are_flags(each.values)
        # An item's own count of views is the same in all its rows, and says nothing about the person.
        item = (
            next(f for f in self._used if f.name in self.choice.names["item"].split(" + "))
            if "item" in self.choice.names
            else each
        )
        return values.are_numbers(each.values) and not _follows(each, item)

    def _unnamed(self, role: str) -> list[Field]:
        """Shopify calls an order's number its name."""
        has_lines = any(plain(each.name).startswith("lineitem") for each in self.fields)
        fitting = re.compile(r"\D{0,12}\d+\S{0,6}" if has_lines else r"#\d+").fullmatch
        return [
            each for each in self.named("name") if role == "order" and values.mostly(each.values, fitting)
        ][:1]

    def _add_undone(self) -> None:
        """Some shops mark a line as returned or cancelled in a column of its own."""
        found, cases = [], []
        for each in self.named(names.UNDONE):
            cell = self.sql(each)
            if re.search("qty|quantity", plain(each.name)):
                test = f"abs(number({cell})) >= greatest(number({self.choice.cells.get('quantity', '1')}::varchar), 1e-9)"
            elif not each.values or values.are_flags(each.values) or values.are_times(each.values):
                test = f"not is_blank({cell}) and is_shown({cell}) is not false"
            else:
                continue
            found.append(each)
            is_whole_order = "cancel" in plain(each.name) and "abs(" not in test
            cases.append(f"when {test} then '{'cancelled' if is_whole_order else 'returned'}'")
        if found:
            self.assign("undone", found, f"case {' '.join(cases)} end")

    def _has_no_customer(self) -> bool:
        """A customer's column would keep its value within an order, and none of the others does."""
        orders = [each for each in self._used if each.name == self.choice.names["order"]]
        others = [
            each
            for each in self.named(".+")
            if not each.is_partition and each.name not in self.choice.names["item"]
        ]
        return not any(not orders or _follows(each, orders[0], by_default=True) for each in others)


def _follows(each: Field, key: Field, by_default: bool = False) -> bool:
    """Whether rows with one key have one value. `by_default` answers where no key repeats."""
    pairs = [(str(k), str(value)) for k, value in zip(key.cells, each.cells, strict=False) if k and value]
    keys = len({k for k, _ in pairs})
    return by_default if len(pairs) - keys < (1 if by_default else 5) else len(set(pairs)) == keys
