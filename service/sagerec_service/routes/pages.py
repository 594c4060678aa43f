"""Serves the explorer and the API's docs, neither of which needs another site."""

from itertools import cycle
from pathlib import Path

import orjson
from fastapi import Request
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles

from sagerec_index.query.recommender import Recommender
from sagerec_service.access import Access
from sagerec_service.routes.common import EXAMPLE_GENRE, EXAMPLE_ITEMS, State
from sagerec_service.routing import Router

_FOLDER = Path(__file__).parents[1] / "explorer"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # or a browser could mix the files of two releases
}

_EXPLORER_FILES = StaticFiles(directory=_FOLDER)
_DOCS_FILES = StaticFiles(packages=[("fastapi_offline", "static")])

router = Router("Pages")


@router.get("/", Access.PUBLIC, include_in_schema=False)
async def explorer() -> Response:
    return FileResponse(_FOLDER / "index.html", headers=_HEADERS)


@router.get("/explorer/{file:path}", Access.PUBLIC, include_in_schema=False)
async def explorer_file(file: str, request: Request) -> Response:
    response = await _EXPLORER_FILES.get_response(file, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.get("/openapi.json", Access.PUBLIC, include_in_schema=False)
def openapi(request: Request, state: State) -> Response:
    """The examples name items of this store, unless the caller couldn't look those up."""
    recommender = state.watcher.current
    may_read = state.keys.allow(Access.READER, request.headers.get("authorization", "").encode("latin-1"))
    document = orjson.dumps(request.app.openapi())
    for placeholder, value in _example_values(recommender if may_read else None):
        document = document.replace(orjson.dumps(placeholder), orjson.dumps(value))
    return Response(document, media_type="application/json")


@router.get("/docs/{file:path}", Access.PUBLIC, include_in_schema=False)
async def docs_file(file: str, request: Request) -> Response:
    return await _DOCS_FILES.get_response(file, request.scope)


@router.get("/docs", Access.PUBLIC, include_in_schema=False)
async def docs() -> Response:
    return get_swagger_ui_html(
        title="sagerec API",
        openapi_url="openapi.json",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="explorer/logo.svg",
        swagger_ui_parameters={"validatorUrl": None},  # or the page could send its address to swagger.io
    )


def _example_values(recommender: Recommender | None) -> list[tuple[str, str]]:
    items = recommender.search("", len(EXAMPLE_ITEMS)) if recommender else []
    ids = [item.id for item in items] or ["ITEM_ID"]
    genres = [genre for item in items for genre in item.genres] or (recommender and recommender.genres)
    return [*zip(EXAMPLE_ITEMS, cycle(ids)), (EXAMPLE_GENRE, genres[0] if genres else "GENRE")]
