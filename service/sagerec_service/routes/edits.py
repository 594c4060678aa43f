"""Changes the catalogue without retraining.

By the time an edit is acknowledged, it is on disk and in this worker's answers.
"""

import logging

from fastapi import APIRouter
from pydantic import BaseModel

from sagerec_index.schema.answers import Item
from sagerec_index.schema.edits import Edit, ItemFields
from sagerec_service.problems import Refusal, documented
from sagerec_service.routes.common import Current, LiveState, PathId

log = logging.getLogger("sagerec.service")

router = APIRouter(tags=["Edits"], responses=documented(401, 403, 503))


class Edits(BaseModel):
    edits: list[Edit]


@router.put("/items/{id:id}", responses=documented(400, 413, 422))
def put_item(id: PathId, fields: ItemFields, live: LiveState, before: Current) -> Item:
    """Adds, changes or un-hides an item. A new one is placed by its title and genres."""
    live.store.edits.put(id, fields)
    log.info("Put an item", extra={"item": id})
    live.follower.refresh_edits()
    return (live.follower.current or before).item(id)


@router.delete("/items/{id:id}", status_code=204, responses=documented(404, 422))
def hide_item(id: PathId, live: LiveState, before: Current) -> None:
    """Hides an item from all answers, until it is put again or its edit is dropped."""
    is_trained = before.catalogue.trained.ids.row(id) is not None
    if not is_trained and all(edit.id != id for edit in live.store.edits.list()):
        raise Refusal(404, f"no item has the id {id!r}")
    live.store.edits.hide(id)
    log.info("Hid an item", extra={"item": id})
    live.follower.refresh_edits()


@router.get("/edits")
def edits(live: LiveState) -> Edits:
    """The live edits, by id."""
    return Edits(edits=live.store.edits.list())


@router.delete("/edits/{id:id}", status_code=204, responses=documented(404, 422))
def drop_edit(id: PathId, live: LiveState) -> None:
    """Drops an edit, so that the trained catalogue applies again."""
    if not live.store.edits.drop(id):
        raise Refusal(404, f"no edit has the id {id!r}")
    log.info("Dropped an edit", extra={"item": id})
    live.follower.refresh_edits()
