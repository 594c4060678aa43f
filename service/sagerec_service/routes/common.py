"""The parameters that ordinary handlers have in common."""

from typing import Annotated, Any

from fastapi import Depends, Path, Request

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import Id
from sagerec_service.state import AppState

# In an example, these stand for items and genres of the store being served. /openapi.json fills them in.
EXAMPLE_ITEMS = ("{item 1}", "{item 2}", "{item 3}")
EXAMPLE_GENRE = "{genre}"


def path_example(value: str) -> Any:
    """Swagger UI fills a field in from this form of example only."""
    return Path(openapi_examples={"example": {"value": value}})


async def _state(request: Request) -> AppState:
    state: AppState = request.app.state.app_state
    return state


async def _recommender(request: Request) -> Recommender:
    return (await _state(request)).recommender()


State = Annotated[AppState, Depends(_state)]
CurrentRecommender = Annotated[Recommender, Depends(_recommender)]
"""Gives 503 while there is no model."""
ServedItemId = Annotated[Id, path_example(EXAMPLE_ITEMS[0])]
EditedItemId = Annotated[Id, path_example("example-item")]
"""Its example is no real item, so that trying a route out changes none."""
