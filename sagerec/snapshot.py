"""Asks a store's live version for lists, without a service."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal, TypedDict, TypeVar, Unpack

from pydantic import ValidationError

from sagerec.settings import Settings
from sagerec_index.schema.answers import Answer, Attribute, Item
from sagerec_index.schema.base import Strict
from sagerec_index.schema.edits import MAX_CHANGED_ITEMS, ChangeReceipt, ItemChange, ItemChanges, ItemFields
from sagerec_index.schema.errors import QueryError, UnknownItemError
from sagerec_index.schema.requests import ContextQuery, Options, RecommendQuery, SimilarQuery, TrendingQuery
from sagerec_index.store.settings import StoreSettings
from sagerec_index.store.store import Store
from sagerec_index.version.titles import name_of

Id = str | int
Mask = Sequence[str] | Mapping[str, float] | Sequence[int]
AnyQuery = TypeVar("AnyQuery", bound=Options)
Request = TypeVar("Request", bound=Strict)


class BoostOption(TypedDict):
    filter: str
    factor: float


class QueryOptions(TypedDict, total=False):
    """`requests.Options`, as keyword arguments."""

    k: int
    offset: int
    genre: Sequence[str]
    match: Literal["any", "all"]
    not_genre: Sequence[str]
    year_from: int | None
    year_to: int | None
    strict: bool
    exclude: Sequence[Id]
    among: Sequence[Id] | None
    filter: str | None
    boost: Sequence[BoostOption]
    pin: Sequence[Id]
    max_per: Mapping[str, int]
    likeness: float
    diversity: float
    explain: bool
    ranker: bool
    model: str | None
    visitor_id: Id | None


class Snapshot:
    """The live version and the edits, as they were when the store was opened. Threads may share it.

    A person's live events are read whenever a query names them.
    An edit that is made through it applies to it at once, together with all that were stored before.
    """

    def __init__(self, store: Store) -> None:
        from sagerec_index.experiments.defaults import OptionDefaults  # slow to import, as FAISS is
        from sagerec_index.experiments.lifecycle import Experiments, promoted_options

        self._edits, self._watcher = store.edits, store.watch()
        assert self._watcher.current
        self.recommender = self._watcher.current
        self.manifest = self.recommender.manifest
        self._defaults = OptionDefaults(self.recommender, promoted_options(Experiments(store).records()))

    @property
    def genres(self) -> list[str]:
        return self.recommender.genres

    def query(self, kind: type[AnyQuery], **values: object) -> AnyQuery:
        """Checked, and with the defaults that the service would give it."""
        return self._defaults.applied(validated(kind, **values))

    def similar(self, item: Id, **options: Unpack[QueryOptions]) -> Answer:
        return self.recommender.answer(self.query(SimilarQuery, item_id=item, **options))

    def context(self, item: Id, genre_mask: Mask, **options: Unpack[QueryOptions]) -> Answer:
        """The mask is a list of names, a mapping of name to weight, or 0s and 1s in the order of `genres`."""
        query = self.query(ContextQuery, item_id=item, genre_mask=genre_mask, **options)
        return self.recommender.answer(query)

    def recommend(
        self,
        user_id: Id | None = None,
        *,
        history: Sequence[Id] = (),
        like: Sequence[Id] = (),
        unlike: Sequence[Id] = (),
        basket: Sequence[Id] = (),
        seen: Literal["exclude", "allow", "only"] = "exclude",
        genre_mask: Mask | None = None,
        **options: Unpack[QueryOptions],
    ) -> Answer:
        person = {"user_id": user_id, "history": history, "like": like, "unlike": unlike, "basket": basket}
        query = self.query(RecommendQuery, seen=seen, genre_mask=genre_mask, **person, **options)
        return self.recommender.answer(query)

    def trending(self, **options: Unpack[QueryOptions]) -> Answer:
        return self.recommender.answer(self.query(TrendingQuery, **options))

    def search(self, text: str, count: int = 10) -> list[Item]:
        return self.recommender.search(text, count)

    def find(self, id_or_title: Id) -> Item:
        """The item with this id, or else the best match among the titles."""
        text, catalogue = str(id_or_title), self.recommender.catalogue
        if catalogue.row(text) is not None:
            return self.recommender.item(text)
        if catalogue.trained.ids.row(text) is not None:
            raise UnknownItemError(f"the item {text!r} is hidden")
        for item in self.recommender.search(text, 1, titles_only=True) if text.strip() else []:
            # A number is more likely a wrong id than a part of a title, unless it is all of one.
            if not text.isdecimal() or name_of(item.title).words == (text,):
                return item
        raise UnknownItemError(f"no item has the id or title {text!r}")

    def attributes(self) -> list[Attribute]:
        """What a filter can read, with types and ranges or common values."""
        return self.recommender.items.attributes()

    def update_items(self, items: Iterable[Mapping[str, object]]) -> ChangeReceipt:
        """As `PATCH /items`, for any number of items. Each thousand is stored whole or not at all."""
        rest, updated, unknown = iter(items), 0, []
        while part := list(islice(rest, MAX_CHANGED_ITEMS)):
            receipt = self._edits.patch(validated(ItemChanges, items=part).items, self.recommender.items)
            updated += receipt.updated
            unknown += receipt.unknown
            self.recommender.advance()  # nothing else would let newly admitted items into remembered lists
        return ChangeReceipt(updated=updated, unknown=unknown)

    def put_item(self, item: Id, **fields: object) -> None:
        """As `PUT /items/{id}`: adds, changes or un-hides an item."""
        self._edits.put(_spelled(item), validated(ItemFields, **fields), self.recommender.items)
        self.recommender.advance()

    def hide_item(self, item: Id) -> None:
        self._edits.hide(_spelled(item), self.recommender.items)

    def drop_edit(self, item: Id) -> bool:
        """Lets the trained catalogue apply again. Returns whether the item had an edit."""
        return self._edits.drop(_spelled(item))

    def export_vectors(self, file: str | Path) -> int:
        """Writes each item's embedding to a .parquet or .csv file, and returns the number of rows."""
        from sagerec import export  # needs training's libraries

        return export.vectors(self.recommender, Path(file))

    def export_neighbours(
        self, file: str | Path, *, progress: bool = False, **options: Unpack[QueryOptions]
    ) -> int:
        """Writes each item's `similar` list to a .parquet or .csv file, and returns the number of rows."""
        from sagerec import export

        checked = validated(Options, **options).unless_set(
            **self._defaults.of(SimilarQuery) | {"explain": False}
        )
        return export.neighbours(self.recommender, Path(file), checked, progress)

    def export_recommendations(
        self,
        file: str | Path,
        *,
        seen: Literal["exclude", "allow", "only"] = "exclude",
        progress: bool = False,
        **options: Unpack[QueryOptions],
    ) -> int:
        """Writes each known user's list to a .parquet or .csv file, and returns the number of rows."""
        from sagerec import export

        query = self.query(RecommendQuery, **{"user_id": "any", "seen": seen, "explain": False, **options})
        return export.recommendations(self.recommender, Path(file), query, progress)


def open_store(store: str | Path | None = None, *, settings: Settings | None = None) -> Snapshot:
    """Open it again to see later versions and edits."""
    return Snapshot(store_at(settings or Settings.load(), store))


def store_at(settings: Settings, location: str | Path | None = None) -> Store:
    chosen = settings if location is None else settings.model_copy(update={"store": location})
    return Store(chosen.part(StoreSettings))


def _spelled(item: Id) -> str:
    return validated(ItemChange, id=item).id


def validated(kind: type[Request], **values: object) -> Request:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise QueryError.of(error) from None
