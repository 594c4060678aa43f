"""The roles that columns have in each kind of table, and how well a name fits one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from sagerec_index.version.event_types import plain
from sagerec_training.data.reading import names as usual
from sagerec_training.data.reading.errors import ReadingError, private
from sagerec_training.data.reading.report import shortened
from sagerec_training.data.reading.settings import DataSettings

EXPORTED_EVENTS = ("user_id", "item_id", "timestamp", "event", "rating", "quantity", "order_id")
WRITTEN_EVENTS = ("user_id", "item_id", "timestamp", "weight", "order_id")
WRITTEN_ITEMS = ("item_id", "title", "genres", "tags", "description", "year", "available")


class NoColumnError(ReadingError):
    """No one column could be told to have a role that is needed."""


@dataclass(frozen=True)
class ColumnRoles:
    holds: str
    usual: Mapping[str, tuple[str, ...]]
    required: tuple[str, ...]
    unnamed: tuple[str, ...]
    """The columns of a MovieLens file, which has no header."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The column that an option gives for a role."""
    attributes: Sequence[str] = ()
    """The columns of the roles attribute0, attribute1 and so on."""
    declared_events: Sequence[str] = ()
    query: str | None = None

    @classmethod
    def of_interactions(cls, settings: DataSettings) -> "ColumnRoles":
        roles = {"item": usual.ITEM, "user": usual.USER, **usual.EVENTS, **usual.INLINE_FACTS}
        unnamed, chosen = ("user", "item", "rating", "timestamp"), _chosen(settings, roles)
        columns = [attribute.column for attribute in settings.wanted_attributes]
        declared = [*settings.event_weights, *settings.event_meanings]
        return cls(
            "interactions", roles, ("user", "item"), unnamed, chosen, columns, declared, settings.query
        )

    @classmethod
    def of_items(cls, settings: DataSettings, key: str) -> "ColumnRoles":
        """`key` is what the interactions call their item column."""
        roles = {"item": _keys(settings, key), **usual.FACTS}
        chosen = _chosen(settings, [*usual.FACTS, "available"])
        if settings.catalogue_id_column:
            chosen["item"] = settings.catalogue_id_column
        columns = [attribute.column for attribute in settings.wanted_attributes]
        return cls(
            "items", roles, ("item",), ("item", "title", "genres"), chosen, columns, (), settings.items_query
        )

    @classmethod
    def of_tags(cls, settings: DataSettings, key: str) -> "ColumnRoles":
        roles = {"item": _keys(settings, key), "tag": ("tags?|keywords?",)}
        return cls("tags", roles, ("item", "tag"), ("user", "item", "tag", "timestamp"))

    @classmethod
    def of_vectors(cls, settings: DataSettings, key: str) -> "ColumnRoles":
        roles = {"item": _keys(settings, key), "vector": (".*(vector|embedding)s?",)}
        return cls("vectors", roles, ("item",), ())

    @property
    def by_position(self) -> bool:
        """Whether the options give columns by number, as for a file with no header."""
        return all(re.fullmatch(r"[1-9]\d?", self.chosen.get(role, "")) for role in self.required)

    def fit(self, names: Sequence[str]) -> tuple[bool, int]:
        """How much `names` look like a header: whether the required roles are there, and how many are."""
        words = [name for name in names if not name[:1].isdigit() or name in self.chosen.values()]
        found = {role for role in self.usual if any(self.rank(role, name) is not None for name in words)}
        return all(role in found or self.chosen.get(role) == "" for role in self.required), len(found)

    def rank(self, role: str, name: str, by_last_part: bool = True) -> int | None:
        """The lower, the better the name fits the role. None if it doesn't."""
        if (chosen := self.chosen.get(role)) is not None:
            return 0 if name == chosen else rank_of(name, ("", re.escape(plain(chosen))), by_last_part)
        return rank_of(name, self.usual[role], by_last_part)

    def own_columns(self, names: Sequence[str]) -> Sequence[str]:
        """If sagerec wrote this header, its fixed columns. Such a file needs no guessing."""
        if self.holds == "items":
            return WRITTEN_ITEMS if tuple(names[: len(WRITTEN_ITEMS)]) == WRITTEN_ITEMS else ()
        return names if tuple(names) in (EXPORTED_EVENTS, WRITTEN_EVENTS) else ()

    def option(self, role: str) -> str:
        return (
            "--catalogue-id-column" if role == "item" and self.holds != "interactions" else f"--{role}-column"
        )

    def listed(self, names: Sequence[str], over_numbers: bool = False) -> str:
        """For a message. A file may lack a header, and then its first row is some person's."""
        text = shortened(", ".join(filter(None, names)), 1000)
        is_header = (over_numbers or self.fit(names)[1]) and not re.search(r"@|\d\d\d|(^|, )\d", text)
        return text if is_header or self.by_position else private(text)


@lru_cache(1 << 16)
def rank_of(name: str, patterns: tuple[str, ...], by_last_part: bool = True) -> int | None:
    """The first pattern that fits. "items.id:token" counts as itemsid, itemid and, if allowed, id."""
    parts = [plain(part) for part in re.sub(r":(token|float)(_seq)?$", "", name[:200]).split(".")]
    keys = {"".join(parts)}
    if len(parts) > 1 and by_last_part:
        keys |= {parts[-2].removesuffix("s") + parts[-1], parts[-1]}
    keys.discard("")
    return next(
        (at for at, pattern in enumerate(patterns) if any(re.fullmatch(pattern, key) for key in keys)), None
    )


def is_named(name: str, pattern: str) -> bool:
    return rank_of(name, (pattern,)) is not None


def looks_like_id(name: str) -> bool:
    return is_named(name, usual.ID)


def _chosen(settings: DataSettings, roles: Sequence[str] | Mapping[str, object]) -> dict[str, str]:
    options = {role: getattr(settings, f"{role}_column") for role in roles}
    return {role: name for role, name in options.items() if name is not None}


def _keys(settings: DataSettings, key: str) -> tuple[str, ...]:
    return (plain(settings.catalogue_id_column or ""), plain(key), *usual.CATALOGUE_KEY)
