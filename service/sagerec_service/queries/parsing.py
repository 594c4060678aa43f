"""Reads a request into one of the request models."""

from collections.abc import Hashable
from typing import Annotated, Any, Self
from urllib.parse import parse_qsl, unquote_plus

from pydantic import Discriminator, Field, Tag, ValidationError, model_validator

from sagerec_index.schema.base import Strict
from sagerec_index.schema.requests import (
    MAX_ID_LENGTH,
    ContextQuery,
    Options,
    Query,
    RecommendQuery,
    SimilarQuery,
)
from sagerec_index.schema.spelling import options_from, text_help
from sagerec_service.problems import invalid
from sagerec_service.routing import FastRequest

MAX_BATCH_QUERIES = 1000
MAX_BATCH_RESULTS = 20_000


class UrlOptions(Options):
    """Describes the query parameters to OpenAPI."""

    boost: tuple[str, ...] = Field((), description=text_help("boost"))  # type: ignore[assignment]
    max_per: tuple[str, ...] = Field((), description=text_help("max_per"))  # type: ignore[assignment]


def _kind(query: Any) -> str:
    if isinstance(query, dict) and ("item_id" in query or "movie_id" in query):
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
    """Each is a body of /similar, /context-query or /recommend."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if sum(query.k + query.offset for query in self.queries) > MAX_BATCH_RESULTS:
            raise ValueError(f"k and offset of all queries must add up to at most {MAX_BATCH_RESULTS}")
        return self


def split_visitor(query_string: bytes) -> tuple[Hashable, str | None]:
    """The other parameters, which all visitors' requests have in common, and a valid `visitor_id` if any."""
    before, name, after = query_string.partition(b"visitor_id=")
    if not name or before[-1:] not in b"&":
        return query_string, None
    value, _, rest = after.partition(b"&")
    visitor = value.decode(errors="replace")
    if "%" in visitor or "+" in visitor:
        visitor = unquote_plus(visitor)
    return ((before, rest), visitor) if 0 < len(visitor) <= MAX_ID_LENGTH else (query_string, None)


def parse_url(request: FastRequest, kind: type[Query]) -> Query:
    pairs = parse_qsl(request.query_string.decode(errors="replace"), keep_blank_values=True)
    fields = options_from([*request.path_params.items(), *pairs])
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise invalid(error, Options) from None
