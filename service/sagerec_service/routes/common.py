"""What the routes have in common."""

from typing import Annotated

from fastapi import Depends, Path, Request
from starlette.convertors import PathConvertor, register_url_convertor

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import Id
from sagerec_service.live import Live


class _IdConvertor(PathConvertor):
    regex = "(?s:.+)"  # an id may hold slashes, and even line breaks


register_url_convertor("id", _IdConvertor())


async def _live(request: Request) -> Live:
    live: Live = request.app.state.live
    return live


async def _recommender(request: Request) -> Recommender:
    return (await _live(request)).require().recommender


LiveState = Annotated[Live, Depends(_live)]
Current = Annotated[Recommender, Depends(_recommender)]
PathId = Annotated[Id, Path(examples=["1"])]
