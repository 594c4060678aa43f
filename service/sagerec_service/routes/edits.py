"""Changes the catalogue without retraining.

By the time an edit is acknowledged, it is on disk and in this worker's answers.
"""

import asyncio
import logging
from itertools import chain, islice
from typing import Annotated

from fastapi import Body, Query
from pydantic import BaseModel, Field

from sagerec_index.schema.answers import Item
from sagerec_index.schema.base import Strict
from sagerec_index.schema.edits import ChangeReceipt, Edit, ItemChanges, ItemFields
from sagerec_index.schema.requests import Id
from sagerec_service.access import Access
from sagerec_service.problems import Refusal
from sagerec_service.routes.common import CurrentRecommender, EditedItemId, State
from sagerec_service.routing import Router

log = logging.getLogger("sagerec.service")

router = Router("Edits")

_NEW_ITEM = {"title": "An example item"}
_CHANGES = {"items": [{"id": "example-item", "available": False}]}


class EditPage(Strict):
    limit: int | None = Field(None, ge=1, le=100_000)
    """How many edits to return. The default is all of them."""
    after: Id | None = None
    """The `next` of the previous page."""


class EditList(BaseModel):
    edits: list[Edit]
    next: str | None = Field(None, exclude_if=lambda id: id is None)


@router.patch("/items", Access.ADMIN, errors=(400, 413, 422, 503))
async def change_items(
    changes: Annotated[ItemChanges, Body(examples=[_CHANGES])], state: State, recommender: CurrentRecommender
) -> ChangeReceipt:
    """Changes or adds up to 1,000 items, all of them or none. What is left out keeps its value."""
    # A plain handler would take six more turns of the loop, each behind every waiting query.
    receipt = await asyncio.to_thread(state.store.edits.patch, changes.items, recommender.items)
    log.info("Changed items", extra={"updated": receipt.updated, "unknown": len(receipt.unknown)})
    return receipt


@router.put("/items/{id:id}", Access.ADMIN, errors=(400, 404, 413, 422, 503))
def put_item(
    id: EditedItemId,
    fields: Annotated[ItemFields, Body(examples=[_NEW_ITEM])],
    state: State,
    recommender: CurrentRecommender,
) -> Item:
    """Adds, changes or un-hides an item. A new one is placed by its title, genres, tags and description."""
    edit = state.store.edits.put(id, fields, recommender.items)
    log.info("Put an item", extra={"item": id})
    if (row := recommender.catalogue.any_row(id)) is not None:
        return recommender.catalogue.item(row)
    # Only another version has the item, as during a rollback.
    return Item(id=id, title=edit.title or "", year=edit.year, genres=[], available=False)


@router.delete("/items/{id:id}", Access.ADMIN, errors=(404, 422, 503), status_code=204)
def hide_item(id: EditedItemId, state: State, recommender: CurrentRecommender) -> None:
    """Hides an item from all answers, until it is put again or its edit is dropped."""
    state.store.edits.hide(id, recommender.items)
    log.info("Hid an item", extra={"item": id})


@router.get("/edits", Access.ADMIN, errors=(422, 503))
def edits(page: Annotated[EditPage, Query()], state: State) -> EditList:
    """The live edits, by id. Where `limit` has cut the list short, `next` says where to go on."""
    found = chain.from_iterable(state.store.edits.pages(page.after))
    listed = list(islice(found, page.limit))
    after = listed[-1].id if next(found, None) else None
    return EditList(edits=sorted(listed, key=lambda edit: edit.id), next=after)


@router.delete("/edits/{id:id}", Access.ADMIN, errors=(404, 422, 503), status_code=204)
def drop_edit(id: EditedItemId, state: State) -> None:
    """Drops an edit, so that the trained catalogue applies again."""
    if not state.store.edits.drop(id):
        raise Refusal(404, f"no edit has the id {id!r}")
    log.info("Dropped an edit", extra={"item": id})
