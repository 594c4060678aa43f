"""Chooses the columns of a table of interactions."""

import re

from sagerec_index.version.event_types import plain
from sagerec_training.data.reading import names, values
from sagerec_training.data.reading.catalogue_columns import CatalogueChooser
from sagerec_training.data.reading.choosing import Chooser
from sagerec_training.data.reading.columns import is_named, looks_like_id
from sagerec_training.data.reading.fields import Field


class LogChooser(CatalogueChooser):
    def propose(self, role: str) -> list[Field]:
        if self.choice.is_exact:
            return Chooser.propose(self, role)
        if role in names.INLINE_FACTS:
            self.free = [each for each in self.free if not self._is_part_of_date(each)]
            return super().propose(role)
        finders = {
            "item": self._find_item,
            "visitor": self._find_visitor,
            "time": self._find_time,
            "rating": self._find_rating,
            "event": self._find_event,
            "order": self._find_order,
            "weight": self._find_weight,
        }
        return finders[role]() if role in finders else Chooser.propose(self, role)

    def add_extras(self) -> None:
        cells, chosen = self.choice.cells, self.choice.names
        # Spreadsheets often keep "Order date" and "Order time" apart.
        date = plain(chosen.get("time", ""))
        if date.endswith("date") and (clock := self.named(date.removesuffix("date") + "time")):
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
            return [max(unnamed, key=_fitness_as_time)]
        parts = [self.named(name)[:1] for name in ("year", "month", "day(ofmonth)?", "hour")]
        if parts[0] and parts[1]:
            year, month, day, hour = (self.sql(part[0]) if part else None for part in parts)
            stamp = f"{year} || '-' || {month} || '-' || {day or 1} || ' ' || {hour or 0} || ':00'"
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
            candidates = [*self._candidates("event"), *self.named(".+")]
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

    def _find_visitor(self) -> list[Field]:
        return self._candidates("visitor")[:1] if "user" in self.assigned else []

    def _find_order(self) -> list[Field]:
        if found := [each for each in self._candidates("order") if not each.is_partition]:
            return found[:1]
        # Shopify calls an order's number its name.
        has_lines = any(plain(each.name).startswith("lineitem") for each in self.fields)
        is_number = re.compile(r"\D{0,12}\d+\S{0,6}" if has_lines else r"#\d+").fullmatch
        return [each for each in self.named("name") if values.mostly(each.values, is_number)][:1]

    def _find_weight(self) -> list[Field]:
        return list(filter(self._holds_weights, self._candidates("weight")))[:1]

    def _holds_weights(self, each: Field) -> bool:
        if is_named(each.name, names.LABEL):
            return values.are_flags(each.values)
        if plain(each.name) == "weight" and any(is_named(f.name, names.SHOP_COLUMN) for f in self.fields):
            return False  # On a shop's order lines, it is the parcel's.
        # An item's own count of views is the same in all its rows, and says nothing about the person.
        is_the_items = any(_follows(each, item) for item in self.assigned.get("item", ()))
        return values.are_numbers(each.values) and not (is_the_items and is_named(each.name, names.AMOUNT))

    def _candidates(self, role: str) -> list[Field]:
        return [each for group in self.ranked(role) for each in group]

    def _add_undone(self) -> None:
        """Some shops mark a line as returned or cancelled in a column of its own."""
        found, cases = [], []
        for each in self.named(names.UNDONE):
            cell = self.sql(each)
            if re.search("qty|quantity", plain(each.name)):
                ordered = self.choice.cells.get("quantity", "1")
                test = f"abs(number({cell})) >= greatest(number({ordered}::varchar), 1e-9)"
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
        orders = self.assigned.get("order")
        others = [
            each
            for each in self.named(".+")
            if not each.is_partition and each.name not in self.choice.names["item"]
        ]
        return not any(not orders or _follows(each, orders[0], by_default=True) for each in others)


def _fitness_as_time(each: Field) -> tuple[bool, int, bool]:
    return not each.is_partition, len(each.values), is_named(each.name, ".*(order|creat|add).*")


def _follows(each: Field, key: Field, by_default: bool = False) -> bool:
    """Whether rows with one key have one value. `by_default` answers where no key repeats."""
    pairs = [(str(k), str(value)) for k, value in zip(key.cells, each.cells, strict=False) if k and value]
    keys = len({k for k, _ in pairs})
    if len(pairs) - keys < (1 if by_default else 5):
        return by_default
    return len(set(pairs)) == keys and (by_default or len({value for _, value in pairs}) > 1)
