"""Asks for lists."""

from collections.abc import Awaitable
from functools import partial

from pydantic import BaseModel

from sagerec_index.schema.answers import Answer
from sagerec_index.schema.requests import ContextQuery, RecommendQuery, SimilarQuery, TrendingQuery
from sagerec_service.access import Access
from sagerec_service.metrics.counters import TIERS
from sagerec_service.problems import Problem
from sagerec_service.queries.parsing import BatchRequest, UrlOptions
from sagerec_service.routes.common import EXAMPLE_GENRE, EXAMPLE_ITEMS, ServedItemId
from sagerec_service.routing import FastRequest, Router, json_body, query_string

_ITEM, _SECOND, _THIRD = EXAMPLE_ITEMS
_CACHE_HEADER = {"description": "Where the answer came from.", "schema": {"type": "string", "enum": TIERS}}
_ARM_HEADER = {
    "description": "During an experiment, its arm.",
    "schema": {"type": "string", "enum": ["a", "b"]},
}

router = Router("Queries")
_query = partial(
    router.fast,
    response_model=Answer,
    errors=(400, 404, 413, 422, 503),
    responses={200: {"headers": {"X-Cache": _CACHE_HEADER, "X-Arm": _ARM_HEADER}}},
)


class FailedQuery(Problem):
    status: int
    """What the query would have got on its own."""


class BatchAnswer(BaseModel):
    answers: list[Answer | FailedQuery]


@_query(
    "GET",
    "/similar/{item_id:id}",
    Access.READER,
    {"item_id": ServedItemId, "options": query_string(UrlOptions)},
)
def similar(request: FastRequest) -> bytes | Awaitable[bytes]:
    """Items like this one. With `genre`, it is the context query for those genres."""
    return request.state.queries.answer(request, SimilarQuery, in_url=True)


_SIMILAR = json_body(
    SimilarQuery,
    plain={"item_id": _ITEM, "k": 5},
    rules={"item_id": _ITEM, "pin": [_SECOND], "boost": [{"filter": "year >= 2000", "factor": 2}]},
)


@_query("POST", "/similar", Access.READER, {"query": _SIMILAR})
def similar_with_body(request: FastRequest) -> bytes | Awaitable[bytes]:
    """The same as GET /similar/{item_id}, for options that are too long or too awkward for a URL."""
    return request.state.queries.answer(request, SimilarQuery)


@_query("GET", "/trending", Access.READER, {"options": query_string(UrlOptions)})
def trending(request: FastRequest) -> bytes | Awaitable[bytes]:
    """What people are taking now."""
    return request.state.queries.answer(request, TrendingQuery, in_url=True)


_CONTEXT = json_body(
    ContextQuery,
    names={"item_id": _ITEM, "genre_mask": [EXAMPLE_GENRE]},
    weights={"item_id": _ITEM, "genre_mask": {EXAMPLE_GENRE: 2}, "strict": False},
)


@_query("POST", "/context-query", Access.READER, {"query": _CONTEXT})
def context_query(request: FastRequest) -> bytes | Awaitable[bytes]:
    """Items like this one, seen through a genre mask."""
    return request.state.queries.answer(request, ContextQuery)


_RECOMMEND = json_body(
    RecommendQuery,
    likes={"like": [_ITEM, _SECOND], "unlike": [_THIRD], "explain": True},
    history={"history": [_ITEM, _SECOND]},
    cart={"basket": [_ITEM, _SECOND]},
    user={"user_id": "example-user", "genre": [EXAMPLE_GENRE]},
)


@_query("POST", "/recommend", Access.READER, {"query": _RECOMMEND})
def recommend(request: FastRequest) -> bytes | Awaitable[bytes]:
    """Items for a person or a cart. By default, what they have seen is left out. `user_id` needs a key."""
    return request.state.queries.answer(request, RecommendQuery)


_BATCH = json_body(
    BatchRequest,
    mixed={
        "queries": [
            {"item_id": _ITEM},
            {"item_id": _ITEM, "genre_mask": [EXAMPLE_GENRE]},
            {"like": [_ITEM]},
        ]
    },
)


@_query("POST", "/batch", Access.READER, {"batch": _BATCH}, response_model=BatchAnswer)
async def batch(request: FastRequest) -> bytes:
    """Many queries, answered in order. An unknown item or genre fails only its own."""
    return await request.state.queries.answer_batch(request)
