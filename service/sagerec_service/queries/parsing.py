"""Reads a request into one of the request models."""

from typing import Annotated, Any, Self
from urllib.parse import parse_qsl

from pydantic import Discriminator, Field, Tag, ValidationError, model_validator
from starlette.types import Scope

from sagerec_index.schema.base import Strict
from sagerec_index.schema.requests import ContextQuery, Options, Query, RecommendQuery, SimilarQuery
from sagerec_service.problems import invalid

MAX_BATCH_QUERIES = 1000
MAX_BATCH_RESULTS = 20_000

_OPTIONS = tuple(Options.model_fields)
_LISTS = {name for name, field in Options.model_fields.items() if "tuple" in str(field.annotation)}


def _kind(query: Any) -> str:
    if isinstance(query, dict) and "movie_id" in query:
        return "context" if "genre_mask" in query else "similar"
    return "recommend"


_AnyQuery = Annotated[
    Annotated[SimilarQuery, Tag("similar")]
    | Annotated[ContextQuery, Tag("context")]
    | Annotated[RecommendQuery, Tag("recommend")],
    Discriminator(_kind),
]


class Batch(Strict):
    queries: list[_AnyQuery] = Field(max_length=MAX_BATCH_QUERIES, fail_fast=True)
    """Each is a body of /context-query or /recommend, or the options of /similar with a `movie_id`."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if sum(query.k + query.offset for query in self.queries) > MAX_BATCH_RESULTS:
            raise ValueError(f"k and offset of all queries must add up to at most {MAX_BATCH_RESULTS}")
        return self


POSTED: dict[str, type[ContextQuery | RecommendQuery | Batch]] = {
    "/context-query": ContextQuery,
    "/recommend": RecommendQuery,
    "/batch": Batch,
}
_BATCH_OPTIONS = ("queries, and in each of them movie_id", *RecommendQuery.model_fields)


def parse(scope: Scope, body: bytes) -> Query | Batch:
    path, parameters = scope["path"], scope["query_string"]
    if path not in POSTED:
        return _similar(path.removeprefix("/similar/"), parameters)
    if parameters:
        fault = {"loc": ["query"], "msg": "Give the options in the JSON body", "type": "value_error"}
        raise invalid([fault], ())
    model = POSTED[path]
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise invalid(_errors(error), _BATCH_OPTIONS if model is Batch else model.model_fields) from None


def _similar(id: str, parameters: bytes) -> SimilarQuery:
    given: dict[str, list[str]] = {"movie_id": [id]}
    for name, value in parse_qsl(parameters.decode(errors="replace"), keep_blank_values=True):
        given.setdefault(name, []).append(value)
    # A single option that is given twice stays a list, which the model refuses.
    fields = {name: said if name in _LISTS or len(said) > 1 else said[0] for name, said in given.items()}
    try:
        return SimilarQuery.model_validate(fields)
    except ValidationError as error:
        raise invalid(_errors(error), _OPTIONS) from None


def _errors(error: ValidationError) -> list[Any]:
    return error.errors(include_url=False, include_context=False, include_input=False)
