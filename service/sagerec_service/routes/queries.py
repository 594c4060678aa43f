"""Describes the queries for OpenAPI. `Front` answers them, and validates with the same models."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel

from sagerec_index.schema.answers import Answer
from sagerec_index.schema.requests import ContextQuery, Options, RecommendQuery
from sagerec_service.metrics.tally import TIERS
from sagerec_service.problems import Problem, documented
from sagerec_service.queries.parsing import Batch
from sagerec_service.routes.common import PathId

_CACHE_HEADER = {"description": "Where the answer came from.", "schema": {"type": "string", "enum": TIERS}}
_LONG_URL = {400: {"description": "The URL is over 64 KB.", "content": {"text/plain": {}}}}

router = APIRouter(
    tags=["Queries"], responses={200: {"headers": {"X-Cache": _CACHE_HEADER}}, **documented(401, 422, 503)}
)


class Failure(Problem):
    status: int
    """What the query would have got on its own."""


class Answers(BaseModel):
    answers: list[Answer | Failure]


def _examples(**bodies: dict[str, Any]) -> Any:
    return Body(openapi_examples={name: {"value": body} for name, body in bodies.items()})


@router.get("/similar/{movie_id:id}", response_model=Answer, responses=documented(404) | _LONG_URL)
def similar(movie_id: PathId, options: Annotated[Options, Query()]) -> None:
    """Items like this one. With `genre`, it is the context query for those genres."""


@router.post("/context-query", response_model=Answer, responses=documented(404, 413))
def context_query(
    query: Annotated[
        ContextQuery,
        _examples(
            names={"movie_id": "2571", "genre_mask": ["Horror"]},
            weights={"movie_id": "2571", "genre_mask": {"Horror": 2, "Comedy": 1}, "strict": False},
            vector={"movie_id": "2571", "genre_mask": [0, 1, 0, 1], "k": 5},
        ),
    ],
) -> None:
    """Items like this one, seen through a genre mask."""


@router.post("/recommend", response_model=Answer, responses=documented(403, 413))
def recommend(
    query: Annotated[
        RecommendQuery,
        _examples(
            likes={"like": ["1", "2571"], "unlike": ["296"], "explain": True},
            history={"history": ["260", "1196"]},
            user={"user_id": "42", "genre": ["Comedy"]},
        ),
    ],
) -> None:
    """Items for a person, never ones that they are known to have seen. `user_id` needs a key."""


@router.post("/batch", response_model=Answers, responses=documented(403, 413))
def batch(
    batch: Annotated[
        Batch,
        _examples(
            mixed={
                "queries": [{"movie_id": "1"}, {"movie_id": "1", "genre_mask": ["Drama"]}, {"like": ["1"]}]
            }
        ),
    ],
) -> None:
    """Many queries, answered in order from one version. An unknown item or genre fails only its own."""
