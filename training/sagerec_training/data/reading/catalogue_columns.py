"""Chooses the columns that describe items."""

from sagerec_index.version.event_types import plain
from sagerec_training.data.reading import names, values
from sagerec_training.data.reading.choosing import Chooser
from sagerec_training.data.reading.columns import is_named
from sagerec_training.data.reading.fields import Field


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
                # A variant may name its parent by the key that the interactions don't use.
                if other_key := self.named("id|sku"):
                    self.assign("alias", other_key[:1])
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
        may_count = is_named(each.name, ".*(stock|available)")
        words = [value for value in each.values if not (may_count and values.are_numbers([value]))]
        return not words or values.are_flags(words) or values.are_availabilities(words)
