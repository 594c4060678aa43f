"""Changes the catalogue without retraining.

By the time an edit is acknowledged, it is on disk and in this worker's answers.
"""

import logging

from pydantic import BaseModel

from sagerec_index.schema.answers import Item
from sagerec_index.schema.edits import Edit, ItemFields
from sagerec_service.access import Access
from sagerec_service.problems import Refusal
from sagerec_service.routes.common import CurrentRecommender, EditedItemId, State
from sagerec_service.routing import Router

log = logging.getLogger("sagerec.service")

router = Router("Edits")


class Edits(BaseModel):
    edits: list[Edit]


@router.put("/items/{id:id}", Access.ADMIN, errors=(400, 413, 422, 503))
def put_item(id: EditedItemId, fields: ItemFields, state: State, before: CurrentRecommender) -> Item:
    """Adds, changes or un-hides an item. A new one is placed by its title and genres."""
    state.store.edits.put(id, fields)
    log.info("Put an item", extra={"item": id})
    state.watcher.refresh_edits()
    return (state.watcher.current or before).item(id)


@router.delete("/items/{id:id}", Access.ADMIN, errors=(404, 422, 503), status_code=204)
def hide_item(id: EditedItemId, state: State, before: CurrentRecommender) -> None:
    """Hides an item from all answers, until it is put again or its edit is dropped."""
    is_trained = before.catalogue.trained.ids.row(id) is not None
    if not is_trained and all(edit.id != id for edit in state.store.edits.list()):
        raise Refusal(404, f"no item has the id {id!r}")
    state.store.edits.hide(id)
    log.info("Hid an item", extra={"item": id})
    state.watcher.refresh_edits()


@router.get("/edits", Access.ADMIN, errors=(503,))
def edits(state: State) -> Edits:
    """The live edits, by id."""
    return Edits(edits=state.store.edits.list())


@router.delete("/edits/{id:id}", Access.ADMIN, errors=(404, 422, 503), status_code=204)
def drop_edit(id: EditedItemId, state: State) -> None:
    """Drops an edit, so that the trained catalogue applies again."""
    if not state.store.edits.drop(id):
        raise Refusal(404, f"no edit has the id {id!r}")
    log.info("Dropped an edit", extra={"item": id})
    state.watcher.refresh_edits()
