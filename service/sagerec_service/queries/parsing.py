"""Reads a request into one of the request models."""

from typing import Annotated, Any, Self
from urllib.parse import parse_qsl

from pydantic import Discriminator, Field, Tag, ValidationError, model_validator

from sagerec_index.schema.base import Strict
from sagerec_index.schema.requests import ContextQuery, Options, Query, RecommendQuery, SimilarQuery
from sagerec_service.problems import invalid
from sagerec_service.routing import FastRequest

MAX_BATCH_QUERIES = 1000
MAX_BATCH_RESULTS = 20_000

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


class BatchRequest(Strict):
    queries: list[_AnyQuery] = Field(max_length=MAX_BATCH_QUERIES, fail_fast=True)
    """Each is a body of /context-query or /recommend, or the options of /similar with a `movie_id`."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if sum(query.k + query.offset for query in self.queries) > MAX_BATCH_RESULTS:
            raise ValueError(f"k and offset of all queries must add up to at most {MAX_BATCH_RESULTS}")
        return self


def parse_url(request: FastRequest, kind: type[Query]) -> Query:
    given = {name: [value] for name, value in request.path_params.items()}
    for name, value in parse_qsl(request.query_string.decode(errors="replace"), keep_blank_values=True):
        given.setdefault(name, []).append(value)
    # A single option that is given twice stays a list, which the model refuses.
    fields = {name: said if name in _LISTS or len(said) > 1 else said[0] for name, said in given.items()}
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise invalid(error, Options) from None
