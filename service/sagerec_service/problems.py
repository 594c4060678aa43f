"""Turns every error into a status and a JSON body, the same way for all endpoints."""

import logging
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

import orjson
from pydantic import BaseModel

from sagerec_index.schema.errors import EditsRefusedError, QueryError, StoreError, UnknownItemError

log = logging.getLogger("sagerec.service")

_MAX_FAULTS = 10
_MAX_NAME_LENGTH = 100
_MASK_FORMS = (
    "Give a list of genre names, an object of name to weight (0 to 1e6), "
    "or a 0/1 vector in the order of /genres, with at most 10000 entries"
)
_MEANINGS = {
    400: "The body can't be read.",
    401: "The key is missing or wrong.",
    403: "The key doesn't allow this, or the service has no key that would.",
    404: "Unknown or hidden.",
    413: "The body is too large.",
    422: "An option is unknown or wrong.",
    503: "There is no model yet, or the store can't be reached.",
}


class Fault(BaseModel):
    loc: list[str | int]
    msg: str
    type: str


class Problem(BaseModel):
    """A sentence, or with status 422 a list of what is wrong and where."""

    detail: str | list[Fault]


class Refusal(Exception):
    def __init__(self, status: int, detail: str | list[dict[str, Any]]) -> None:
        self.status = status
        self.detail = detail

    @property
    def body(self) -> bytes:
        return orjson.dumps({"detail": self.detail})


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


def refusal_of(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case UnknownItemError():
            return Refusal(404, str(error))
        case QueryError():
            return Refusal(422, [{"loc": [error.option], "msg": error.message, "type": "value_error"}])
        case EditsRefusedError():
            return Refusal(403, str(error))
        case StoreError():
            log.error("The store failed a request: %s", error)
            return Refusal(503, "the store can't be reached; the service's log has the cause")
    log.error("A request failed", exc_info=error)
    return Refusal(500, "internal error; the service's log has the cause")


def invalid(errors: Iterable[Mapping[str, Any]], options: Collection[str]) -> Refusal:
    """Pydantic's errors, without the input, which may be large or personal."""
    faults = {str(fault["loc"]): fault for fault in (_fault(e, options) for e in islice(errors, _MAX_FAULTS))}
    return Refusal(422, list(faults.values()))


def _fault(error: Mapping[str, Any], options: Collection[str]) -> dict[str, Any]:
    place = [part[:_MAX_NAME_LENGTH] if isinstance(part, str) else part for part in error["loc"]]
    message = error["msg"]
    if error["type"] == "extra_forbidden":
        message = f"Unknown option. The options are: {', '.join(options)}"
    elif "genre_mask" in place[:-1]:  # there is an error for each form that the mask might have had
        place, message = place[: place.index("genre_mask") + 1], _MASK_FORMS
    return {"loc": place, "msg": message, "type": error["type"]}
