"""Reads the catalogue."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from sagerec_index.schema.answers import Item, ItemMap
from sagerec_index.schema.base import Strict
from sagerec_index.schema.requests import MAX_RESULTS
from sagerec_service.problems import documented
from sagerec_service.routes.common import Current, PathId

router = APIRouter(tags=["Catalogue"], responses=documented(401, 503))


class Search(Strict):
    q: str = Field("", max_length=200, examples=["toy sto"])
    """The beginnings of a title's words."""
    k: int = Field(10, ge=1, le=MAX_RESULTS)
    """How many items to return."""


class Items(BaseModel):
    items: list[Item]


class Genres(BaseModel):
    genres: list[str]


@router.get("/items", responses=documented(422))
def search(search: Annotated[Search, Query()], recommender: Current) -> Items:
    """Searches the titles: exact matches first, then the most taken. Without `q`, the most taken of all."""
    return Items(items=recommender.search(search.q, search.k))


@router.get("/items/{id:id}", responses=documented(404, 422))
async def item(id: PathId, recommender: Current) -> Item:
    """One item."""
    return recommender.item(id)


@router.get("/genres")
async def genres(recommender: Current) -> Genres:
    """The genres, in the order of a 0/1 mask. Within a store, the list only ever grows at its end."""
    return Genres(genres=recommender.genres)


@router.get("/map")
def item_map(recommender: Current) -> ItemMap:
    """Items placed on a plane by their embeddings. Of a large catalogue, a sample."""
    return recommender.map()
