"""Reads the catalogue."""

from typing import Annotated

from fastapi import Body, Query
from pydantic import BaseModel, Field

from sagerec_index.schema.answers import Attribute, Item, ItemMap
from sagerec_index.schema.base import Strict
from sagerec_index.schema.requests import MAX_RESULTS, IdList
from sagerec_service.access import Access
from sagerec_service.routes.common import EXAMPLE_ITEMS, CurrentRecommender, ServedItemId
from sagerec_service.routing import Router

router = Router("Catalogue")


class TitleQuery(Strict):
    q: str = Field("", max_length=200)
    """Words of a title or their beginnings, or a part of an id. Typos are forgiven."""
    k: int = Field(10, ge=1, le=MAX_RESULTS)
    """How many items to return."""


class MapRequest(Strict):
    ids: IdList
    """The items to place. Unknown and hidden ones are left out."""


class Items(BaseModel):
    items: list[Item]


class Attributes(BaseModel):
    attributes: list[Attribute]


class Genres(BaseModel):
    genres: list[str]


@router.get("/items", Access.READER, errors=(422, 503))
def search(search: Annotated[TitleQuery, Query()], recommender: CurrentRecommender) -> Items:
    """Searches titles and ids: exact matches first, then the most taken. Without `q`, the most taken."""
    return Items(items=recommender.search(search.q, search.k))


@router.get("/items/{id:id}", Access.READER, errors=(404, 422, 503))
async def item(id: ServedItemId, recommender: CurrentRecommender) -> Item:
    """One item."""
    return recommender.item(id)


@router.get("/attributes", Access.READER, errors=(503,))
def attributes(recommender: CurrentRecommender) -> Attributes:
    """The attributes that a filter can read, each with its type and its range or common values."""
    return Attributes(attributes=recommender.items.attributes())


@router.get("/genres", Access.READER, errors=(503,))
async def genres(recommender: CurrentRecommender) -> Genres:
    """The genres, in the order of a 0/1 mask. Within a store, the list only ever grows at its end."""
    return Genres(genres=recommender.genres)


@router.get("/map", Access.READER, errors=(503,))
def item_map(recommender: CurrentRecommender) -> ItemMap:
    """Items placed on a plane by their embeddings. Of a large catalogue, a sample."""
    return recommender.map()


@router.post("/map", Access.READER, errors=(400, 413, 422, 503))
def place_on_map(
    wanted: Annotated[MapRequest, Body(openapi_examples={"items": {"value": {"ids": EXAMPLE_ITEMS}}})],
    recommender: CurrentRecommender,
) -> ItemMap:
    """These items' places on the map. One that its sample lacks lies beside the most similar that it has."""
    return recommender.map(wanted.ids)
