"""Reads the catalogue."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from sagerec_index.schema.answers import Item, ItemMap
from sagerec_index.schema.base import Strict
from sagerec_index.schema.requests import MAX_RESULTS
from sagerec_service.access import Access
from sagerec_service.routes.common import CurrentRecommender, ServedItemId
from sagerec_service.routing import Router

router = Router("Catalogue")


class Search(Strict):
    q: str = Field("", max_length=200, examples=["toy sto"])
    """The beginnings of a title's words."""
    k: int = Field(10, ge=1, le=MAX_RESULTS)
    """How many items to return."""


class Items(BaseModel):
    items: list[Item]


class Genres(BaseModel):
    genres: list[str]


@router.get("/items", Access.READER, errors=(422, 503))
def search(search: Annotated[Search, Query()], recommender: CurrentRecommender) -> Items:
    """Searches the titles: exact matches first, then the most taken. Without `q`, the most taken of all."""
    return Items(items=recommender.search(search.q, search.k))


@router.get("/items/{id:id}", Access.READER, errors=(404, 422, 503))
async def item(id: ServedItemId, recommender: CurrentRecommender) -> Item:
    """One item."""
    return recommender.item(id)


@router.get("/genres", Access.READER, errors=(503,))
async def genres(recommender: CurrentRecommender) -> Genres:
    """The genres, in the order of a 0/1 mask. Within a store, the list only ever grows at its end."""
    return Genres(genres=recommender.genres)


@router.get("/map", Access.READER, errors=(503,))
def item_map(recommender: CurrentRecommender) -> ItemMap:
    """Items placed on a plane by their embeddings. Of a large catalogue, a sample."""
    return recommender.map()
