"""Turns every error into a status and a JSON body, the same way for all endpoints."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, get_args

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from sagerec_index.schema.errors import NoDatabaseError, QueryError, StoreError, UnknownItemError
from sagerec_index.schema.requests import MASK_FORMS

log = logging.getLogger("sagerec.service")

_MAX_FAULTS, _MAX_LISTED = 10, 200
_MAX_NAME_LENGTH = 100
_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}
_MEANINGS = {
    400: "The body can't be read.",
    401: "The key is missing or wrong.",
    403: "The key doesn't allow this, or the service has no key that would.",
    404: "Unknown or hidden.",
    413: "The body is too large.",
    422: "An option is unknown or wrong.",
    503: "There is no model yet, the store can't be reached, or too many requests are waiting.",
}


class Fault(BaseModel):
    loc: list[str | int]
    msg: str
    type: str


class Problem(BaseModel):
    """A sentence, or with status 422 a list of what is wrong and where."""

    detail: str | list[Fault]


class Refusal(Exception):
    def __init__(
        self, status: int, detail: str | list[dict[str, Any]], headers: Iterable[tuple[bytes, bytes]] = ()
    ) -> None:
        self.status = status
        self.detail = detail
        self.headers = [*headers, *_HEADERS.get(status, ())]

    @property
    def body(self) -> bytes:
        return orjson.dumps({"detail": self.detail})


def busy(cause: str) -> Refusal:
    return Refusal(503, f"{cause}; try again soon")


def abandoned() -> Refusal:
    return Refusal(499, "the client hung up")  # nginx's status for this; only the metrics see it


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


def refusal_of(error: BaseException) -> Refusal:
    match error:
        case Refusal():
            return error
        case UnknownItemError():
            return Refusal(404, str(error))
        case QueryError():
            return Refusal(422, [{"loc": [error.option], "msg": error.message, "type": "value_error"}])
        case NoDatabaseError():
            return Refusal(403, str(error))
        case StoreError():
            log.error("The store failed a request: %s", error)
            return Refusal(503, "the store can't be reached; the service's log has the cause")
    log.error("A request failed", exc_info=error)
    return Refusal(500, "internal error; the service's log has the cause")


def invalid(error: ValidationError | RequestValidationError, *models: Any) -> Refusal:
    """Pydantic's errors in validating one of `models`, without the input, which may be large or personal."""
    if isinstance(error, ValidationError) and error.error_count() > _MAX_LISTED:  # listing them takes long
        message = (
            f"There are {error.error_count()} faults. The options are: {', '.join(_fields_at([], models))}"
        )
        return Refusal(422, [{"loc": [], "msg": message, "type": "value_error"}])
    errors = (
        error.errors(include_url=False, include_context=False, include_input=False)
        if isinstance(error, ValidationError)
        else error.errors()
    )
    faults = {str(fault["loc"]): fault for fault in (_fault(e, models) for e in islice(errors, _MAX_FAULTS))}
    return Refusal(422, list(faults.values()))


def _fault(error: Mapping[str, Any], models: Sequence[Any]) -> dict[str, Any]:
    place = [part[:_MAX_NAME_LENGTH] if isinstance(part, str) else part for part in error["loc"]]
    message = error["msg"]
    if error["type"] == "extra_forbidden":
        message = f"Unknown option. The options are: {', '.join(_fields_at(place[:-1], models))}"
    elif "genre_mask" in place[:-1]:
        place, message = place[: place.index("genre_mask") + 1], MASK_FORMS
    return {"loc": place, "msg": message, "type": error["type"]}


def _fields_at(place: Sequence[str | int], kinds: Iterable[Any]) -> Iterable[str]:
    """The names that are valid at this place in a request."""
    fields = {name: field for model in _models_in(kinds) for name, field in model.model_fields.items()}
    for depth, part in enumerate(place):
        if part in fields:
            return _fields_at(place[depth + 1 :], [fields[str(part)].annotation])
    return [field.alias or name for name, field in fields.items()]


def _models_in(kinds: Iterable[Any]) -> Iterator[type[BaseModel]]:
    for kind in kinds:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield kind
        else:
            yield from _models_in(get_args(kind))
