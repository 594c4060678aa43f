"""Takes a site's events, and merges and deletes people."""

import logging
import time
from asyncio import Future
from typing import Annotated

from fastapi import Response
from pydantic import BaseModel, Field

from sagerec_index.live.events.rows import rows_of
from sagerec_index.schema.base import Strict
from sagerec_index.schema.events import LoggedId, NewEvents, Receipt
from sagerec_service.access import Access
from sagerec_service.routes.common import EXAMPLE_ITEMS, State, path_example
from sagerec_service.routing import FastRequest, Router, json_body
from sagerec_service.state import EVENTS_INTERVAL

log = logging.getLogger("sagerec.service")

router = Router("Events")

UserId = Annotated[LoggedId, path_example("example-user")]
_CLICK = {"user_id": "example-session", "item_id": EXAMPLE_ITEMS[0], "event": "view"}


class MergeRequest(Strict):
    source: LoggedId = Field(alias="from", examples=["example-session"])
    """The id whose events become this user's."""


class Moved(BaseModel):
    moved: int
    """How many events the log held for that id."""


@router.fast(
    "POST",
    "/events",
    Access.EVENTS,
    {"events": json_body(NewEvents, click={"events": [_CLICK]})},
    errors=(413, 422, 503),
    response_model=Receipt,
)
def add_events(request: FastRequest) -> Future[bytes]:
    """Stores up to 1,000 events, all or none. They are on disk before the answer, and count at once."""
    return request.state.event_writer.add(rows_of(request.parse_body(NewEvents).events))


@router.post("/users/{user_id:id}/merge", Access.ADMIN, errors=(400, 413, 422, 503))
def merge_user(user_id: UserId, merge: MergeRequest, state: State) -> Moved:
    """At a login: the events of a session so far become this user's."""
    return Moved(moved=state.store.events.merge(merge.source, user_id))


@router.delete(
    "/users/{user_id:id}",
    Access.ADMIN,
    errors=(422, 503),
    status_code=202,
    response_class=Response,
    responses={
        202: {"description": "Versions may still hold the person."},
        204: {"description": "None does."},
    },
)
def delete_user(user_id: UserId, state: State) -> Response:
    """Deletes a person's events, and stops answers from using their history.

    The next training or `sagerec erase` rewrites the versions.
    """
    known = (r.version.interactions.ids.row(user_id) is not None for r in state.watcher.recommenders)
    erased = state.store.events.erase(user_id, is_served=any(known))
    deadline = time.monotonic() + 3 * EVENTS_INTERVAL
    log.info("Deleted a person")
    state.watcher.refresh_events()
    time.sleep(max(0, deadline - time.monotonic()))  # by then the other workers have heard of it
    return Response(status_code=202 if erased.is_pending else 204)
