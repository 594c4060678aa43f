"""Finds which column holds what, from the options and from usual names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.report import printable, shortened
from sagerec_training.data.reading.settings import DataSettings

_ID = "(id|uuid|no|nr|number|code|key)"
_USER = "(user|customer|cust|client|member|visitor|buyer|shopper|reviewer|reader)"
_ITEM = "(item|product|movie|film|article|book|track|song|video|content|game|anime)"
_ACT = "(event|action|interaction|order|purchase|invoice|transaction|review|rating|visit|view|watch)?"
_GENRES = f"{_ITEM}?(genres?|categor(y|ies)(name)?)"

# For each role, patterns over names in lower case with only their letters and digits. An earlier pattern
# wins over a later one, and two columns that fit the same pattern are ambiguous.
USER = (f"{_USER}{_ID}|uid", _USER, f"(account|profile|person){_ID}?", f"{_USER}?email|username", "sessionid")
ITEM = (
    f"{_ITEM}{_ID}|(lineitem|item|product)?sku{_ID}?|stockcode|iid|asin",
    "variant(id|sku)|isbn|ean|upc|gtin",
    _ITEM,
)
EVENTS = {
    "time": (
        f"{_ACT}(timestamp|datetime|ts)(ms|utc)?|unix(review)?time(stamp)?|epoch",
        "(created|occurred|ordered|purchased|viewed|watched|rated)(at|on)",
        f"{_ACT}date(utc)?",
        f"{_ACT}time(ms|utc)?|day|when",
    ),
    "rating": (f"({_ITEM}|user|star|review)?rating|stars", "(review)?score|overall|liked"),
    "event": ("(event|action|interaction|behaviou?r)(type|name)?", "(order|financial)?status", "type"),
    "quantity": ("(lineitem)?(quantity|qty)",),
    "order": (f"order{_ID}", f"(invoice|basket|receipt|transaction){_ID}", "order|invoice|basket|receipt"),
}
# Beside a user, a bare "name" is likelier a person's than an item's.
INLINE_FACTS = {
    "title": (f"({_ITEM}|lineitem)(title|name)", "title"),
    "genres": (_GENRES, f"{_ITEM}type|categorycode"),
    "tags": (f"{_ITEM}?(tags|keywords)",),
    "description": (f"{_ITEM}?description", "overview|plot|synopsis"),
    "year": ("(release|publication)year|yearofpublication", "year"),
}
FACTS = INLINE_FACTS | {
    "title": ("title", f"{_ITEM}(title|name)", "name"),
    "genres": (*INLINE_FACTS["genres"], "type|department"),
    "description": (*INLINE_FACTS["description"], "summary"),
}


@dataclass(frozen=True)
class ColumnRoles:
    """The roles that columns have in one kind of table."""

    holds: str
    usual: Mapping[str, Sequence[str]]
    required: tuple[str, ...]
    unnamed: tuple[str, ...]
    """The columns of a MovieLens file, which has no header."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    item_option: str = "--catalogue-id-column"

    @classmethod
    def of_interactions(cls, settings: DataSettings) -> "ColumnRoles":
        usual = {"user": USER, "item": ITEM, **EVENTS, **INLINE_FACTS}
        unnamed = ("user", "item", "rating", "timestamp")
        chosen = _chosen(settings, usual)
        return cls("interactions", usual, ("user", "item"), unnamed, chosen, "--item-column")

    @classmethod
    def of_items(cls, settings: DataSettings, key: str) -> "ColumnRoles":
        """`key` is what the interactions call their item column."""
        usual = {"item": _item_names(settings, key), **FACTS}
        chosen = _chosen(settings, FACTS)
        if settings.catalogue_id_column:
            chosen["item"] = settings.catalogue_id_column
        return cls("items", usual, ("item",), ("item", "title", "genres"), chosen)

    @classmethod
    def of_tags(cls, settings: DataSettings, key: str) -> "ColumnRoles":
        usual = {"item": _item_names(settings, key), "tag": ("tags?|keywords?",)}
        return cls("tags", usual, ("item", "tag"), ("user", "item", "tag", "timestamp"))

    @classmethod
    def of_vectors(cls, settings: DataSettings, key: str) -> "ColumnRoles":
        usual = {"item": _item_names(settings, key), "vector": (".*(vector|embedding)s?",)}
        return cls("vectors", usual, ("item",), ())

    @property
    def by_position(self) -> bool:
        """Whether the options give columns by number, as for a file with no header."""
        return all(re.fullmatch(r"[1-9]\d?", self.chosen.get(role, "")) for role in self.required)

    def fit(self, names: Sequence[str]) -> tuple[bool, int]:
        """How much `names` look like a header: whether the required roles are there, and how many are."""
        found = {role for role in self.usual if self._candidates(role, names)}
        return found.issuperset(self.required), len(found)

    def match(self, names: Sequence[str], source: str) -> dict[str, int]:
        """For each role that is there, the position of its column."""
        positions: dict[str, int] = {}
        for role in sorted(self.usual, key=lambda role: role not in self.chosen):
            taken = () if role in self.chosen else positions.values()
            found = self._candidates(role, ["" if at in taken else name for at, name in enumerate(names)])
            if len(found) > 1:
                rivals = " and ".join(repr(names[at]) for at in found)
                raise self._error(f"{source} has more than one {role} column: {rivals}", role, names)
            if found:
                positions[role] = found[0]
            elif self.chosen.get(role) and role not in FACTS:
                raise self._error(f"{source} has no column {self.chosen[role]!r}", role, names)
            elif role in self.required:
                raise self._error(f"{source} has no {role} column with a usual name", role, names)
        if "time" in positions and (clock := _clock_beside(names[positions["time"]], names)):
            positions["clock"] = clock[0]
        return positions

    def _candidates(self, role: str, names: Sequence[str]) -> list[int]:
        patterns = self.usual[role]
        if (chosen := self.chosen.get(role)) is not None:
            if chosen and chosen in names:
                return [at for at, name in enumerate(names) if name == chosen]
            patterns = [plain(chosen)]
        keys = [plain(name) for name in names]
        for pattern in patterns:
            if found := [at for at, key in enumerate(keys) if key and re.fullmatch(pattern, key)]:
                return found
        return []

    def _error(self, problem: str, role: str, names: Sequence[str]) -> DataError:
        option = self.item_option if role == "item" else f"--{role}-column"
        advice = f"Pass {option} with the one to use" if role not in ("tag", "vector") else "Rename one"
        if role in EVENTS or role in FACTS:
            advice += ', or with "" to use none'
        listed = shortened(", ".join(filter(None, names)), 1000)
        return DataError(printable(f"{problem}. Its columns are: {listed}. {advice}."))


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def speaks_of_item(name: str) -> bool:
    """True of "Product name", but not of "Title"."""
    return bool(re.match(f"(line)?{_ITEM}", plain(name)))


def _chosen(settings: DataSettings, roles: Mapping[str, object]) -> dict[str, str]:
    options = {role: getattr(settings, f"{role}_column") for role in roles}
    return {role: name for role, name in options.items() if name is not None}


def _item_names(settings: DataSettings, key: str) -> tuple[str, ...]:
    return (plain(settings.catalogue_id_column or ""), plain(key), *ITEM[:2], "id", ITEM[2])


def _clock_beside(date: str, names: Sequence[str]) -> list[int]:
    """Spreadsheets often keep "Order date" and "Order time" apart."""
    wanted = re.sub("date$", "time", plain(date))
    return [at for at, name in enumerate(names) if plain(name) == wanted != plain(date)]
